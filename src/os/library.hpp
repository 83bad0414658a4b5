// Drivers and compilers are loaded at run time, so that one binary starts on any machine.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace plait {

/// A shared library that stays loaded until the process ends: drivers do not survive unloading.
class SharedLibrary {
 public:
  /// The first of `names` that loads; empty names are skipped. Throws backend_unavailable with the
  /// loader's reason, calling the library `what`. Linux's names serve on macOS and Windows too.
  SharedLibrary(const std::string& what, const std::vector<std::string>& names);

  void* find(const char* symbol) const;  ///< Null if it is missing.
  /// Throws backend_unavailable if it is missing.
  template <class Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(require(symbol));
  }

 private:
  void* require(const char* symbol) const;

  std::string what_;
  void* handle_ = nullptr;
};

/// This system's name for the library that Linux has at `path`, in the same folder.
std::string library_file(const std::string& path);

/// The files from which this process has its C, maths and compiler run-time libraries. A linker can
/// take them on a machine that has no development packages. Empty on macOS.
std::vector<std::string> runtime_library_files();

/// Loads a shared object from memory. It is unloaded with the pointer's last copy. Throws
/// compile_failed.
std::shared_ptr<void> load_object(std::span<const std::byte> image);
void* find_symbol(const std::shared_ptr<void>& object,
                  const char* symbol);  ///< Null if it is missing.

}  // namespace plait
