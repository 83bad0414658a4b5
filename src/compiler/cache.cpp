// An entry on disk is one file, named after its key, that starts with a digest of the key and the
// contents. It appears by a rename, so processes need no lock, and damage only makes it a miss.
#include "compiler/cache.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/location.hpp"
#include "compiler/serial.hpp"
#include "compiler_version.hpp"

namespace plait::compiler {
namespace {

constexpr std::string_view kFolder = "kernels";
constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 30;
constexpr std::uint64_t kWritesPerTrim = 256;

std::string path_of(Digest key) {
  const std::string folder = cache_folder(kFolder);
  return folder.empty() ? folder : text("{}/{:016x}{:016x}", folder, key.high, key.low);
}

std::string seal(Digest key, std::string_view bytes) {
  const Digest digest = digest_of(bytes, key);
  return encode(digest.low, digest.high);
}

}  // namespace

Digest cache_key(std::string_view description) {
  static const Digest kVersions =
      digest_of(kCompilerDigest + file_stamp(support_file(kSlangLibrary)));
  return digest_of(description, kVersions);
}

std::optional<std::string> read_cache(Digest key) {
  const std::optional<std::string> entry = try_read_file(path_of(key));
  if (!entry || entry->size() < sizeof(Digest)) return std::nullopt;
  std::string bytes = entry->substr(sizeof(Digest));
  if (!entry->starts_with(seal(key, bytes))) return std::nullopt;
  return bytes;
}

void write_cache(Digest key, std::string_view bytes) {
  const std::string path = path_of(key);
  if (path.empty()) return;
  try {
    write_file_atomically(path, seal(key, bytes).append(bytes));
  } catch (const Error&) {
    return;  // A full or read-only folder only costs time.
  }
  if (key.low % kWritesPerTrim == 0) trim_cache(kMostBytes);
}

void trim_cache(std::uint64_t bytes) {
  namespace fs = std::filesystem;
  struct Entry {
    fs::path path;
    std::time_t used;
    std::uint64_t size;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(cache_folder(kFolder), error); file != fs::directory_iterator();
       file.increment(error)) {
    // PLAIT_CACHE_DIR may be a folder that has other uses, so only Plait's own names count.
    const std::string name = file->path().filename();
    const bool ours = name.size() == 2 * sizeof(Digest) &&
                      name.find_first_not_of("0123456789abcdef") == std::string::npos;
    struct stat status{};
    if (!ours || stat(file->path().c_str(), &status) != 0) continue;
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

std::string through_cache(Digest key, const std::function<std::string()>& make) {
  if (auto bytes = read_cache(key)) return std::move(*bytes);
  std::string bytes = make();
  write_cache(key, bytes);
  return bytes;
}

}  // namespace plait::compiler
