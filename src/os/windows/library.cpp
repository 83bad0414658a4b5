#include "os/library.hpp"

#include "base/error.hpp"
#include "os/windows/api.hpp"
#include "os/windows/names.hpp"

namespace plait {
namespace {

// Windows would show a dialog for a damaged library.
HMODULE load_quietly(const std::wstring& name, DWORD search) {
  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
  const HMODULE module = LoadLibraryExW(name.c_str(), nullptr, search);
  const DWORD error = GetLastError();
  SetThreadErrorMode(mode, nullptr);
  SetLastError(error);
  return module;
}

}  // namespace

void* windows::load_file(std::string_view path) {
  return load_quietly(system_path(path),
                      LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
}

namespace {

// A bare name is sought beside the program, in the system's folder and on the PATH. Unlike Windows,
// this leaves out the current folder, where anybody may have put a file.
void* load_named(const std::string& name) {
  if (name.find_first_of("/\\") != std::string::npos) return windows::load_file(name);
  if (void* module = load_quietly(windows::widen(name), LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)) {
    return module;
  }
  const DWORD error = GetLastError();
  const std::string path = windows::find_on_path(name);
  SetLastError(error);
  return path.empty() ? nullptr : windows::load_file(path);
}

}  // namespace

SharedLibrary::SharedLibrary(const std::string& what, const std::vector<std::string>& names)
    : what_(what) {
  std::string reason;
  for (const std::string& name : names) {
    if (name.empty()) continue;
    const std::string spelling = windows::native_name(name);
    handle_ = load_named(spelling);
    if (handle_ != nullptr) return;
    if (reason.empty()) reason = text("{}: {}", spelling, windows::error_text());
  }
  fail(Errc::backend_unavailable, "{} could not be loaded ({})", what, reason);
}

std::string library_file(const std::string& path) { return windows::native_name(path); }

void* SharedLibrary::find(const char* symbol) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), symbol));
}

}  // namespace plait
