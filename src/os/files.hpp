// Files. Paths are plain strings of bytes, UTF-8 on Windows, and never pass through a shell.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace plait {

inline constexpr std::size_t kMostFileBytes = std::size_t{1} << 30;
/// The most bytes that a file may have, given its first few.
using SizeLimit = std::size_t (*)(std::string_view start);

/// Throws io, with the path and the system's reason, or if the file is past its limit. The default
/// limit is kMostFileBytes.
std::string read_file(const std::string& path, SizeLimit limit = nullptr);
std::optional<std::string> try_read_file(const std::string& path);

/// A reader sees the old file or the whole new one. Throws io and leaves the old one.
void write_file_atomically(const std::string& path, std::string_view bytes);

/// Text that changes when the file at `path` does, without reading it. Empty if there is none.
std::string file_stamp(const std::string& path);

/// The folder `name` in Plait's cache, created if need be. The cache is PLAIT_CACHE_DIR, or plait
/// in the user's cache. Empty if there is none, or if another user could plant code in it.
std::string cache_folder(std::string_view name);
/// Removes the least recently used entries of that folder, until the rest take at most `bytes`. An
/// entry is a file whose name is 32 hex digits.
void trim_cache(std::string_view folder, std::uint64_t bytes);

/// A private folder that is removed with everything in it. Throws io.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_;
};

/// Owns a file descriptor, or a handle of Windows, of which only 32 bits count.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.number_) { other.number_ = -1; }
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

}  // namespace plait
