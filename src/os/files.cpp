#include "os/files.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <filesystem>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "os/environment.hpp"
#include "os/native_files.hpp"
#include "os/paths.hpp"

namespace plait {
namespace {

namespace fs = std::filesystem;

// The next two return a cause, which may be this one.
constexpr int kPastLimit = -1;

// Until `bytes` holds `size`, or the file ends.
int read_up_to(const Descriptor& file, std::size_t size, std::string& bytes) {
  std::size_t used = bytes.size();
  bytes.resize(size);
  for (std::size_t got = 1; got != 0 && used < size; used += got) {
    const int cause = native::read_some(file, std::span(bytes).subspan(used), got);
    if (cause != 0) return cause;
  }
  bytes.resize(used);
  return 0;
}

int read_into(const std::string& path, SizeLimit limit, std::string& bytes) {
  Descriptor file;
  std::size_t claimed = 0;
  if (const int cause = native::open_to_read(path, file, claimed); cause != 0) return cause;
  for (std::size_t wanted = 4096;;) {
    if (const int cause = read_up_to(file, wanted, bytes); cause != 0) return cause;
    if (bytes.size() < wanted) return 0;
    const std::size_t most = limit != nullptr ? limit(bytes) : kMostFileBytes;
    if (std::max(claimed, wanted) > most) return kPastLimit;
    wanted = std::min(wanted <= claimed ? claimed : 2 * wanted, most) + 1;
  }
}

void make_private_folders(const fs::path& path) {
  if (std::error_code ignored; fs::exists(path, ignored) || !path.has_relative_path()) return;
  make_private_folders(path.parent_path());
  native::make_private_folder(to_text(path));
}

bool is_trusted_folder(const fs::path& path, native::Change forbidden) {
  if (std::error_code ignored; !fs::is_directory(path, ignored)) return false;
  if (!native::others_can(forbidden, to_text(path))) return true;
  if (static std::atomic<bool> warned = false; !warned.exchange(true)) {
    std::fprintf(stderr, "plait: kernels are not cached, since other users can write to '%s'\n",
                 to_text(path).c_str());
  }
  return false;
}

}  // namespace

std::string read_file(const std::string& path, SizeLimit limit) {
  std::string bytes;
  const int cause = read_into(path, limit, bytes);
  if (cause == kPastLimit) {
    fail(Errc::io, "cannot read '{}': it is larger than the limit of {} MiB", path,
         (limit != nullptr ? limit(bytes) : kMostFileBytes) >> 20);
  }
  if (cause != 0) fail(Errc::io, "cannot read '{}': {}", path, native::describe(cause));
  return bytes;
}

std::optional<std::string> try_read_file(const std::string& path) {
  std::string bytes;
  if (read_into(path, nullptr, bytes) != 0) return std::nullopt;
  return bytes;
}

void write_file_atomically(const std::string& path, std::string_view bytes) {
  static std::atomic<unsigned> serial = 0;
  fs::path draft = to_path(path);
  int cause = 0;
  do {
    draft.replace_filename(text(".plait-{}-{}.tmp", native::process_id(), serial++));
    cause = native::create_file(to_text(draft), bytes);
  } while (native::means_exists(cause));
  if (cause == 0) {
    cause = native::replace_file(to_text(draft), path);
    if (cause == 0) return;
    std::error_code ignored;
    fs::remove(draft, ignored);
  }
  fail(Errc::io, "cannot write '{}': {}", path, native::describe(cause));
}

std::string file_stamp(const std::string& path) {
  const std::optional<native::FileStatus> status = native::status_of(path);
  return status ? text("{} {}", status->size, status->changed.count()) : "";
}

std::string cache_folder(std::string_view name) {
  std::string root = environment_variable("PLAIT_CACHE_DIR");
  if (root.empty()) root = native::usual_cache_root();
  if (root.empty()) return {};
  std::error_code error;
  const fs::path folder = fs::absolute(to_path(root), error) / name;
  if (error) return {};
  make_private_folders(folder);
  // In a folder such as /tmp, others can add entries, but not replace those that are there.
  const bool trusted = is_trusted_folder(folder.parent_path(), native::Change::replace_entries) &&
                       is_trusted_folder(folder, native::Change::add_entries);
  return trusted ? to_text(folder) : std::string();
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(to_path(path_), ignored);
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

void trim_cache(std::string_view folder, std::uint64_t bytes) {
  struct Entry {
    fs::path path;
    std::chrono::nanoseconds used;
    std::uint64_t size;
  };
  std::vector<Entry> entries;
  std::error_code error, ignored;
  for (fs::directory_iterator file(to_path(cache_folder(folder)), error);
       file != fs::directory_iterator(); file.increment(error)) {
    // PLAIT_CACHE_DIR may be a folder that has other uses, so only Plait's own names count.
    const std::string name = to_text(file->path().filename());
    const bool ours =
        name.size() == 32 && name.find_first_not_of("0123456789abcdef") == std::string::npos;
    const bool draft = name.starts_with(".plait-") && name.ends_with(".tmp");
    const auto status = ours || draft ? native::status_of(to_text(file->path())) : std::nullopt;
    if (!status) continue;
    if (draft) {
      // Writing one takes moments, so the process that left this one has died.
      const auto age = std::chrono::system_clock::now().time_since_epoch() - status->changed;
      if (age > std::chrono::hours(1)) fs::remove(file->path(), ignored);
      continue;
    }
    entries.push_back({file->path(), std::max(status->read, status->changed), status->size});
  }
  std::sort(entries.begin(), entries.end(),
            [](const Entry& a, const Entry& b) { return a.used > b.used; });
  std::uint64_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.size;
    if (total > bytes) fs::remove(entry.path, ignored);
  }
}

}  // namespace plait
