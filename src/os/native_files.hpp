// The calls of the system that files.cpp is made of. A `cause` is zero, or the system's number for
// an error.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "os/files.hpp"

namespace plait::native {

std::string describe(int cause);

struct FileStatus {
  std::uint64_t size;
  std::chrono::nanoseconds changed, read;  ///< Since 1970.
};
std::optional<FileStatus> status_of(const std::string& path);

/// These four return a cause. `size` is zero for a pipe.
int open_to_read(const std::string& path, Descriptor& file, std::size_t& size);
/// `got` is zero at the file's end.
int read_some(const Descriptor& file, std::span<char> to, std::size_t& got);
/// It must be new. One that cannot be filled is removed.
int create_file(const std::string& path, std::string_view bytes);
int replace_file(const std::string& from, const std::string& to);
bool means_exists(int cause);

std::uint32_t process_id();

/// The user's own folder for Plait's cache. Empty if there is none.
std::string usual_cache_root();
/// One that only this user may enter, in a folder that exists. False if it was not made.
bool make_private_folder(const std::string& path);

enum class Change : std::uint8_t { add_entries, replace_entries };
/// Whether someone who is neither this user nor an administrator can do that to the folder.
bool others_can(Change change, const std::string& folder);

}  // namespace plait::native
