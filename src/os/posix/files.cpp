#include "os/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/error.hpp"
#include "os/environment.hpp"
#include "os/native_files.hpp"
#include "os/system.hpp"

namespace plait {
namespace native {
namespace {

int write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t put = write(file, bytes.data(), std::min(bytes.size(), kMostBytesPerCall));
    if (put < 0 && errno != EINTR) return errno;
    if (put > 0) bytes.remove_prefix(static_cast<std::size_t>(put));
  }
  return 0;
}

std::chrono::nanoseconds since_1970(timespec time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

std::string describe(int cause) { return std::strerror(cause); }

std::optional<FileStatus> status_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  const auto size = static_cast<std::uint64_t>(status.st_size);
#if defined(__APPLE__)
  return FileStatus{size, since_1970(status.st_mtimespec), since_1970(status.st_atimespec)};
#else
  return FileStatus{size, since_1970(status.st_mtim), since_1970(status.st_atim)};
#endif
}

int open_to_read(const std::string& path, Descriptor& file, std::size_t& size) {
  file = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return errno;
  size = static_cast<std::size_t>(status.st_size);
  return 0;
}

int read_some(const Descriptor& file, std::span<char> to, std::size_t& got) {
  for (;;) {
    const ssize_t count = read(file.get(), to.data(), std::min(to.size(), kMostBytesPerCall));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return errno;
    got = static_cast<std::size_t>(count);
    return 0;
  }
}

int create_file(const std::string& path, std::string_view bytes) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
  if (file < 0) return errno;
  int cause = write_all(file, bytes);
  if (close(file) != 0 && cause == 0) cause = errno;
  if (cause != 0) unlink(path.c_str());
  return cause;
}

int replace_file(const std::string& from, const std::string& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? 0 : errno;
}

bool means_exists(int cause) { return cause == EEXIST; }

std::uint32_t process_id() { return static_cast<std::uint32_t>(getpid()); }

std::string usual_cache_root() {
  if (const std::string xdg = environment_variable("XDG_CACHE_HOME"); xdg.starts_with('/')) {
    return xdg + "/plait";
  }
  const std::string home = environment_variable("HOME");
#if defined(__APPLE__)
  return home.empty() ? home : home + "/Library/Caches/plait";
#else
  return home.empty() ? home : home + "/.cache/plait";
#endif
}

bool make_private_folder(const std::string& path) { return mkdir(path.c_str(), S_IRWXU) == 0; }

bool others_can(Change change, const std::string& folder) {
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0) return true;
  const bool closed = (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 ||
                      (change == Change::replace_entries && (status.st_mode & S_ISVTX) != 0);
  return !closed || (status.st_uid != geteuid() && status.st_uid != 0);
}

}  // namespace native

TemporaryFolder::TemporaryFolder() {
  for (const std::string& parent : {environment_variable("TMPDIR"), std::string("/tmp")}) {
    path_ = parent + "/plait-XXXXXX";
    if (parent.starts_with('/') && mkdtemp(path_.data()) != nullptr) return;
  }
  fail(Errc::io, "cannot make a temporary folder in /tmp: {}; set TMPDIR", std::strerror(errno));
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

}  // namespace plait
