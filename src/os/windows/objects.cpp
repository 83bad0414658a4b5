// The loader takes only real files, and keeps them from being deleted while they are loaded. So a
// process has one Workspace for its kernels, which the next process removes.
#include <atomic>

#include "base/error.hpp"
#include "os/library.hpp"
#include "os/paths.hpp"
#include "os/process.hpp"
#include "os/windows/api.hpp"

namespace plait {
namespace {

std::string write_object(std::span<const std::byte> image) try {
  static const auto* const folder = new Workspace;
  static std::atomic<std::uint64_t> serial = 0;
  std::string path = *folder / text("plait-kernel-{}.dll", serial++);
  write_file_atomically(path, {reinterpret_cast<const char*>(image.data()), image.size()});
  return path;
} catch (const Error& error) {
  fail(Errc::compile_failed, "cannot hold a kernel's code in a file: {}", error.what());
}

}  // namespace

std::vector<std::string> runtime_library_files() {
  return {to_text(windows::filled(
              [](wchar_t* to, DWORD room) { return GetSystemDirectoryW(to, room); })) +
          "/ucrtbase.dll"};
}

std::shared_ptr<void> load_object(std::span<const std::byte> image) {
  const std::string path = write_object(image);
  const auto unload = [file = windows::system_path(path)](void* module) {
    if (module != nullptr) FreeLibrary(static_cast<HMODULE>(module));
    DeleteFileW(file.c_str());
  };
  void* const module = windows::load_file(path);
  const DWORD error = GetLastError();
  std::shared_ptr<void> object(module, unload);
  if (!object) {
    fail(Errc::compile_failed, "cannot load a kernel's code: {}", windows::error_text(error));
  }
  return object;
}

void* find_symbol(const std::shared_ptr<void>& object, const char* symbol) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(object.get()), symbol));
}

}  // namespace plait
