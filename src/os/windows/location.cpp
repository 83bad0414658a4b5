#include "os/location.hpp"

#include "os/paths.hpp"
#include "os/windows/api.hpp"
#include "os/windows/names.hpp"

namespace plait {
namespace {

std::string parent(const std::string& path) { return path.substr(0, path.rfind('/')); }

// Plait's threads are never joined, so their code is pinned in memory, whoever frees the library.
const HMODULE own_module = [] {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     reinterpret_cast<const wchar_t*>(&parent), &module);
  return module;
}();

// An installation has the library in bin/. A program may have a copy beside it, with libexec/.
const std::string& root_folder() {
  static const auto* const folder = [] {
    const std::string& own = windows::own_folder();
    return new std::string(file_stamp(own + "/libexec/plait").empty() ? parent(own) : own);
  }();
  return *folder;
}

}  // namespace

const std::string& windows::own_folder() {
  static const auto* const folder = new std::string(parent(to_text(
      filled([](wchar_t* to, DWORD room) { return GetModuleFileNameW(own_module, to, room); }))));
  return *folder;
}

std::string support_file(std::string_view name) {
  return root_folder() + "/libexec/plait/" + windows::native_name(name);
}

std::string file_beside_python_package(std::string_view name) {
  if (file_stamp(root_folder() + "/__init__.py").empty()) return {};
  std::string file = windows::native_name(name);
  if (const std::size_t at = file.find("/lib/"); file.starts_with("nvidia/") && at < file.size()) {
    file.replace(at, 5, "/bin/x86_64/");
  }
  return parent(root_folder()) + "/" + file;
}

}  // namespace plait
