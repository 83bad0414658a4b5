#include "base/library.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>

#include "base/error.hpp"

namespace plait {
namespace {

// The loader knows a library by its path, and descriptor numbers come back. So each object gets a
// spelling of its own: a serial number in binary, as "./" and "/" steps.
std::string unique_path(int descriptor) {
  static std::atomic<std::uint64_t> serial = 1;
  std::string path = "/proc/self/fd/";
  for (std::uint64_t bits = serial++; bits != 0; bits >>= 1) path += (bits & 1) != 0 ? "./" : "/";
  return path + std::to_string(descriptor);
}

}  // namespace

SharedLibrary::SharedLibrary(const std::string& what, const std::vector<std::string>& names)
    : what_(what) {
  std::string reason;
  for (const std::string& name : names) {
    if (name.empty()) continue;
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    const char* error = dlerror();
    if (reason.empty()) reason = error;
  }
  fail(Errc::backend_unavailable, "{} could not be loaded ({})", what, reason);
}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* SharedLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) {
    fail(Errc::backend_unavailable, "{} lacks {}; it is too old", what_, symbol);
  }
  return address;
}

std::shared_ptr<void> load_object(std::span<const std::byte> image, const char* symbol) {
  const int file = memfd_create("plait-kernel", MFD_CLOEXEC);
  if (file < 0 || write(file, image.data(), image.size()) != static_cast<ssize_t>(image.size())) {
    const int cause = errno;
    if (file >= 0) close(file);
    fail(Errc::compile_failed, "cannot hold a kernel's code in memory: {}", std::strerror(cause));
  }
  void* handle = dlopen(unique_path(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  close(file);
  if (handle == nullptr) fail(Errc::compile_failed, "cannot load a kernel's code: {}", dlerror());
  std::shared_ptr<void> object(handle, dlclose);
  void* address = dlsym(handle, symbol);
  if (address == nullptr) fail(Errc::compile_failed, "a kernel's code lacks '{}'", symbol);
  return {std::move(object), address};
}

}  // namespace plait
