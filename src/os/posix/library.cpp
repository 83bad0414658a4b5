#include "os/library.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>

#if !defined(__APPLE__)
#include <link.h>
#endif

#include "base/error.hpp"
#include "os/files.hpp"
#include "os/macos.hpp"

namespace plait {
namespace {

#if defined(__APPLE__)

std::vector<std::string> spellings_of(const std::string& name) {
  return macos::library_names(name);
}

// The loader takes only real files. The code stays mapped once the file is gone.
void* open_image(std::span<const std::byte> image) try {
  const TemporaryFolder folder;
  const std::string path = folder / "kernel.dylib";
  write_file_atomically(path, {reinterpret_cast<const char*>(image.data()), image.size()});
  return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
} catch (const Error& error) {
  fail(Errc::compile_failed, "cannot hold a kernel's code in a file: {}", error.what());
}

#else

std::vector<std::string> spellings_of(const std::string& name) { return {name}; }

// The loader knows a library by its path, and descriptor numbers come back. So each object gets a
// spelling of its own: a serial number in binary, as "./" and "/" steps.
std::string unique_path(int descriptor) {
  static std::atomic<std::uint64_t> serial = 1;
  std::string path = "/proc/self/fd/";
  for (std::uint64_t bits = serial++; bits != 0; bits >>= 1) path += (bits & 1) != 0 ? "./" : "/";
  return path + std::to_string(descriptor);
}

void* open_image(std::span<const std::byte> image) {
  const Descriptor file(memfd_create("plait-kernel", MFD_CLOEXEC));
  if (!file || write(file.get(), image.data(), image.size()) != std::ssize(image)) {
    fail(Errc::compile_failed, "cannot hold a kernel's code in memory: {}", std::strerror(errno));
  }
  return dlopen(unique_path(file.get()).c_str(), RTLD_NOW | RTLD_LOCAL);
}

#endif

}  // namespace

SharedLibrary::SharedLibrary(const std::string& what, const std::vector<std::string>& names)
    : what_(what) {
  std::string reason;
  for (const std::string& name : names) {
    if (name.empty()) continue;
    for (const std::string& spelling : spellings_of(name)) {
      handle_ = dlopen(spelling.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      const char* error = dlerror();
      if (reason.empty()) reason = error;
    }
  }
  fail(Errc::backend_unavailable, "{} could not be loaded ({})", what, reason);
}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

std::string library_file(const std::string& path) { return spellings_of(path).front(); }

std::vector<std::string> runtime_library_files() {
  std::vector<std::string> files;
#if !defined(__APPLE__)
  for (const char* name : {"libm.so.6", "libc.so.6", "libgcc_s.so.1"}) {
    void* const handle = dlopen(name, RTLD_LAZY);
    if (handle == nullptr) continue;
    if (link_map* map = nullptr; dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0) {
      files.emplace_back(map->l_name);
    }
    dlclose(handle);
  }
#endif
  return files;
}

std::shared_ptr<void> load_object(std::span<const std::byte> image) {
  void* handle = open_image(image);
  if (handle == nullptr) fail(Errc::compile_failed, "cannot load a kernel's code: {}", dlerror());
  return {handle, dlclose};
}

void* find_symbol(const std::shared_ptr<void>& object, const char* symbol) {
  return dlsym(object.get(), symbol);
}

}  // namespace plait
