// Memory and files as the operating system hands them out.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "os/files.hpp"

namespace plait {

/// The host's memory, or the container's share of it.
std::size_t usable_memory();

/// Page-aligned, on huge pages where that pays. Null when the memory has run out.
std::shared_ptr<std::byte> allocate_pages(std::size_t bytes);

/// A regular file, open for reading. Failures are Errc::io.
class InputFile {
 public:
  explicit InputFile(std::string path);

  std::size_t size() const { return size_; }
  /// Thread-safe.
  void read(std::size_t offset, std::span<std::byte> to) const;
  /// The byte at `offset`, mapped read-only for as long as the pointer lives. `bytes` is not zero.
  std::shared_ptr<std::byte> map(std::size_t offset, std::size_t bytes) const;

 private:
  std::string path_;
  Descriptor file_;
  std::size_t size_ = 0;
};

}  // namespace plait
