// A command's output files. None is replaced until all are on disk in full. While any is pending, a
// signal that would end the process is put off until they have been committed or discarded.
#pragma once

#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <span>
#include <vector>

namespace plait::cli {

/// The file that writing to `path` replaces: links are followed, so that they survive.
std::filesystem::path destination_of(const std::filesystem::path& path);

/// Throws if `path` plainly cannot be written, so that a command can fail before its work.
void check_writable(const std::filesystem::path& path);

/// One at a time in a process.
class Outputs {
 public:
  Outputs() = default;
  Outputs(const Outputs&) = delete;
  Outputs& operator=(const Outputs&) = delete;
  ~Outputs();  ///< Discards what was not committed.

  /// A pipe or a device cannot be replaced, so it gets its bytes at once.
  void write(const std::filesystem::path& path,
             std::initializer_list<std::span<const std::byte>> parts);
  void commit();

 private:
  struct Pending {
    std::filesystem::path temporary, destination;
  };
  std::vector<Pending> pending_;
};

}  // namespace plait::cli
