#include "outputs.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <random>

#include "cli/os/calls.hpp"
#include "error.hpp"

namespace plait::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(const fs::path& path, std::error_code error) {
  refuse("cannot write {}: {}", path.string(), error.message());
}
[[noreturn]] void cannot_write(const fs::path& path, int error) {
  cannot_write(path, std::error_code(error, std::generic_category()));
}

fs::file_status status_of(const fs::path& path) {
  std::error_code absent;
  return fs::status(path, absent);
}

std::atomic<int> signal_put_off = 0;

void put_off(int signal) { signal_put_off = signal; }

void heed_signals() {
  os::replace_ending_handlers(put_off, SIG_DFL);
  if (const int signal = signal_put_off.exchange(0)) std::raise(signal);
}

/// Closes `file`. Returns the first error, or zero.
int write_and_close(int file, std::initializer_list<std::span<const std::byte>> parts, bool sync) {
  constexpr std::size_t kStep = 16 << 20;  // Between looks for a signal.
  int error = 0;
  for (std::span<const std::byte> part : parts) {
    while (error == 0 && !part.empty()) {
      if (signal_put_off != 0) {
        error = EINTR;
        break;
      }
      const std::ptrdiff_t written = os::write(file, part.first(std::min(part.size(), kStep)));
      if (written >= 0) {
        part = part.subspan(written);
      } else if (errno != EINTR) {
        error = errno;
      }
    }
  }
  if (error == 0 && sync && !os::flush(file)) error = errno;
  if (!os::close(file) && error == 0) error = errno;
  return error;
}

}  // namespace

fs::path destination_of(const fs::path& path) {
  if (fs::is_other(status_of(path))) return path;
  std::error_code error;
  fs::path destination = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) cannot_write(path, error);
  if (!fs::is_symlink(destination)) return destination;
  return destination_of(destination.parent_path() / fs::read_symlink(destination));
}

void check_writable(const fs::path& path) {
  const fs::file_status status = status_of(path);
  if (path.empty()) refuse("an output file needs a name");
  if (fs::is_directory(status)) cannot_write(path, EISDIR);
  if (fs::exists(status) && !os::may_write(path)) cannot_write(path, errno);
  if (fs::is_other(status)) return;
  if (!os::may_write(destination_of(path).parent_path() / "")) {
    cannot_write(path, errno);
  }
}

Outputs::~Outputs() {
  std::error_code ignored;
  for (const Pending& file : pending_) fs::remove(file.temporary, ignored);
  heed_signals();
}

void Outputs::write(const fs::path& path, std::initializer_list<std::span<const std::byte>> parts) {
  const fs::file_status status = status_of(path);
  const bool replace = !fs::is_other(status);
  Pending names{destination_of(path), destination_of(path)};
  if (replace) {
    os::replace_ending_handlers(SIG_DFL, put_off);
    names.temporary.replace_filename(fmt::format(".plait-{:08x}.tmp", std::random_device()()));
  }
  const int file = os::open_to_write(names.temporary, replace);
  if (file < 0) cannot_write(path, errno);
  if (replace) pending_.push_back(names);
  if (fs::is_regular_file(status)) {
    std::error_code unsupported;  // Some file systems have no permissions to keep.
    fs::permissions(names.temporary, status.permissions(), unsupported);
  }
  if (const int error = write_and_close(file, parts, replace)) cannot_write(path, error);
}

void Outputs::commit() {
  if (signal_put_off != 0) refuse("interrupted");
  for (const Pending& file : pending_) {
    std::error_code error;
    fs::rename(file.temporary, file.destination, error);
    if (error) cannot_write(file.destination, error);
  }
  pending_.clear();
  heed_signals();
}

}  // namespace plait::cli
