#include "os/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "os/system.hpp"

namespace plait {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Each of these returns 0 or an errno.

// Until `bytes` holds `size`, or the file ends.
int read_up_to(int file, std::size_t size, std::string& bytes) {
  std::size_t used = bytes.size();
  bytes.resize(size);
  for (ssize_t got = -1; got != 0 && used < size;) {
    got = read(file, bytes.data() + used, std::min(size - used, kMostBytesPerCall));
    if (got < 0 && errno != EINTR) return errno;
    if (got > 0) used += static_cast<std::size_t>(got);
  }
  bytes.resize(used);
  return 0;
}

int read_into(const std::string& path, SizeLimit limit, std::string& bytes) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return errno;
  const auto claimed = static_cast<std::size_t>(status.st_size);  // Zero for a pipe.
  for (std::size_t wanted = 4096;;) {
    if (const int cause = read_up_to(file.get(), wanted, bytes); cause != 0) return cause;
    if (bytes.size() < wanted) return 0;
    const std::size_t most = limit != nullptr ? limit(bytes) : kMostFileBytes;
    if (std::max(claimed, wanted) > most) return EFBIG;
    wanted = std::min(wanted <= claimed ? claimed : 2 * wanted, most) + 1;
  }
}

int write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t put = write(file, bytes.data(), std::min(bytes.size(), kMostBytesPerCall));
    if (put < 0 && errno != EINTR) return errno;
    if (put > 0) bytes.remove_prefix(static_cast<std::size_t>(put));
  }
  return 0;
}

void make_private_folders(const fs::path& path) {
  if (mkdir(path.c_str(), S_IRWXU) == 0 || errno != ENOENT || !path.has_relative_path()) return;
  make_private_folders(path.parent_path());
  mkdir(path.c_str(), S_IRWXU);
}

// In a sticky folder such as /tmp, others can add entries, but not replace those that are there.
bool is_trusted_folder(const fs::path& path, bool may_be_sticky) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return false;
  const bool closed = (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 ||
                      (may_be_sticky && (status.st_mode & S_ISVTX) != 0);
  if (closed && (status.st_uid == geteuid() || status.st_uid == 0)) return true;
  if (static std::atomic<bool> warned = false; !warned.exchange(true)) {
    std::fprintf(stderr, "plait: kernels are not cached, since other users can write to '%s'\n",
                 path.c_str());
  }
  return false;
}

std::string cache_root() {
  if (std::string chosen = variable("PLAIT_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const std::string xdg = variable("XDG_CACHE_HOME"); xdg.starts_with('/')) {
    return xdg + "/plait";
  }
  const std::string home = variable("HOME");
#if defined(__APPLE__)
  return home.empty() ? home : home + "/Library/Caches/plait";
#else
  return home.empty() ? home : home + "/.cache/plait";
#endif
}

}  // namespace

std::string read_file(const std::string& path, SizeLimit limit) {
  std::string bytes;
  const int cause = read_into(path, limit, bytes);
  if (cause == EFBIG) {
    fail(Errc::io, "cannot read '{}': it is larger than the limit of {} MiB", path,
         (limit != nullptr ? limit(bytes) : kMostFileBytes) >> 20);
  }
  if (cause != 0) fail(Errc::io, "cannot read '{}': {}", path, std::strerror(cause));
  return bytes;
}

std::optional<std::string> try_read_file(const std::string& path) {
  std::string bytes;
  if (read_into(path, nullptr, bytes) != 0) return std::nullopt;
  return bytes;
}

void write_file_atomically(const std::string& path, std::string_view bytes) {
  static std::atomic<unsigned> serial = 0;
  std::string draft;
  int file = -1;
  do {
    draft = fs::path(path).replace_filename(text(".plait-{}-{}.tmp", getpid(), serial++));
    file = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
  } while (file < 0 && errno == EEXIST);

  int cause = file < 0 ? errno : write_all(file, bytes);
  if (file >= 0 && close(file) != 0 && cause == 0) cause = errno;
  if (cause == 0 && rename(draft.c_str(), path.c_str()) != 0) cause = errno;
  if (cause == 0) return;
  if (file >= 0) unlink(draft.c_str());
  fail(Errc::io, "cannot write '{}': {}", path, std::strerror(cause));
}

std::string file_stamp(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
#if defined(__APPLE__)
  const timespec changed = status.st_mtimespec;
#else
  const timespec changed = status.st_mtim;
#endif
  return text("{} {}.{}", status.st_size, changed.tv_sec, changed.tv_nsec);
}

std::string cache_folder(std::string_view name) {
  const std::string root = cache_root();
  if (root.empty()) return {};
  std::error_code error;
  const fs::path folder = fs::absolute(root, error) / name;
  if (error) return {};
  make_private_folders(folder);
  const bool trusted =
      is_trusted_folder(folder.parent_path(), true) && is_trusted_folder(folder, false);
  return trusted ? folder.string() : std::string();
}

TemporaryFolder::TemporaryFolder() {
  const std::string chosen = variable("TMPDIR");
  for (const std::string& parent : {chosen, std::string("/tmp")}) {
    path_ = parent + "/plait-XXXXXX";
    if (parent.starts_with('/') && mkdtemp(path_.data()) != nullptr) return;
  }
  fail(Errc::io, "cannot make a temporary folder in /tmp: {}; set TMPDIR", std::strerror(errno));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

void trim_cache(std::string_view folder, std::uint64_t bytes) {
  struct Entry {
    fs::path path;
    std::time_t used;
    std::uint64_t size;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(cache_folder(folder), error); file != fs::directory_iterator();
       file.increment(error)) {
    // PLAIT_CACHE_DIR may be a folder that has other uses, so only Plait's own names count.
    const std::string name = file->path().filename();
    const bool ours =
        name.size() == 32 && name.find_first_not_of("0123456789abcdef") == std::string::npos;
    struct stat status{};
    const bool draft = name.starts_with(".plait-") && name.ends_with(".tmp");
    if (!(ours || draft) || stat(file->path().c_str(), &status) != 0) continue;
    if (draft) {
      // Writing one takes moments, so the process that left this one has died.
      constexpr std::time_t kHour = 3600;
      if (status.st_mtime + kHour < std::time(nullptr)) unlink(file->path().c_str());
      continue;
    }
    entries.push_back({file->path(), std::max(status.st_atime, status.st_mtime),
                       static_cast<std::uint64_t>(status.st_size)});
  }
  std::sort(entries.begin(), entries.end(),
            [](const Entry& a, const Entry& b) { return a.used > b.used; });
  std::uint64_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.size;
    if (total > bytes) fs::remove(entry.path, error);
  }
}

}  // namespace plait
