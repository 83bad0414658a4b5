// An entry on disk is one file, named after its key, that starts with a digest of the key and the
// contents. It appears by a rename, so processes need no lock, and damage only makes it a miss.
#include "compiler/cache.hpp"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/error.hpp"
#include "compiler/serial.hpp"
#include "compiler_version.hpp"
#include "os/files.hpp"
#include "os/location.hpp"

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
  if (key.low % kWritesPerTrim == 0) trim_cache(kFolder, kMostBytes);
}

std::string through_cache(Digest key, const std::function<std::string()>& make) {
  if (auto bytes = read_cache(key)) return std::move(*bytes);
  std::string bytes = make();
  write_cache(key, bytes);
  return bytes;
}

}  // namespace plait::compiler
