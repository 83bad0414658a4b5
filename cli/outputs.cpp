#include "outputs.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <random>

#include "error.hpp"

namespace plait::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(const fs::path& path, int error) {
  refuse("cannot write {}: {}", path.string(), std::strerror(error));
}

fs::file_status status_of(const fs::path& path) {
  std::error_code absent;
  return fs::status(path, absent);
}

/// Closes `file`. Returns the first error, or zero.
int write_and_close(int file, std::initializer_list<std::span<const std::byte>> parts, bool sync) {
  int error = 0;
  for (std::span<const std::byte> part : parts) {
    while (error == 0 && !part.empty()) {
      const ssize_t written = ::write(file, part.data(), part.size());
      if (written >= 0) {
        part = part.subspan(written);
      } else if (errno != EINTR) {
        error = errno;
      }
    }
  }
  if (error == 0 && sync && fsync(file) != 0) error = errno;
  if (close(file) != 0 && error == 0) error = errno;
  return error;
}

}  // namespace

fs::path destination_of(const fs::path& path) {
  if (fs::is_other(status_of(path))) return path;
  std::error_code error;
  fs::path destination = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) cannot_write(path, error.value());
  if (!fs::is_symlink(destination)) return destination;
  return destination_of(destination.parent_path() / fs::read_symlink(destination));
}

void check_writable(const fs::path& path) {
  const fs::file_status status = status_of(path);
  if (path.empty()) refuse("an output file needs a name");
  if (fs::is_directory(status)) cannot_write(path, EISDIR);
  if (fs::exists(status) && access(path.c_str(), W_OK) != 0) cannot_write(path, errno);
  if (fs::is_other(status)) return;
  if (access((destination_of(path).parent_path() / "").c_str(), W_OK) != 0) {
    cannot_write(path, errno);
  }
}

Outputs::~Outputs() {
  for (const Pending& file : pending_) unlink(file.temporary.c_str());
}

void Outputs::write(const fs::path& path, std::initializer_list<std::span<const std::byte>> parts) {
  const fs::file_status status = status_of(path);
  const bool replace = !fs::is_other(status);
  Pending names{destination_of(path), destination_of(path)};
  if (replace) {
    names.temporary.replace_filename(fmt::format(".plait-{:08x}.tmp", std::random_device()()));
  }
  const int flags = O_WRONLY | O_CLOEXEC | (replace ? O_CREAT | O_EXCL : 0);
  const int file = open(names.temporary.c_str(), flags, 0666);
  if (file < 0) cannot_write(path, errno);
  if (replace) pending_.push_back(names);
  if (fs::is_regular_file(status)) {
    std::error_code unsupported;  // Some file systems have no permissions to keep.
    fs::permissions(names.temporary, status.permissions(), unsupported);
  }
  if (const int error = write_and_close(file, parts, replace)) cannot_write(path, error);
}

void Outputs::commit() {
  for (const Pending& file : pending_) {
    if (rename(file.temporary.c_str(), file.destination.c_str()) != 0) {
      cannot_write(file.destination, errno);
    }
  }
  pending_.clear();
}

}  // namespace plait::cli
