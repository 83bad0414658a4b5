#include "compiler/bundle/format.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <utility>

#include "base/error.hpp"
#include "base/sizes.hpp"
#include "compiler/bundle.hpp"
#include "compiler/serial.hpp"

namespace plait::compiler {
namespace {

// The first byte begins no UTF-8 character, and a transfer as text alters the last two.
constexpr std::string_view kMagic = "\x89PLAIT\r\n";
// Version 1 differs only in that no kernel has a report, for which its readers would leave no room.
constexpr std::uint32_t kVersion = 2;
constexpr std::size_t kHeaderBytes = kMagic.size() + sizeof kVersion + sizeof(std::uint64_t);
constexpr std::size_t kChecksumBytes = sizeof(std::uint64_t);

constexpr std::string_view kCodeTag = "CODE", kRefusalTag = "NONE";
constexpr std::uint32_t kRequired = 1;  ///< A reader that does not know the section must stop.

std::uint64_t checksum(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

/// Checks the header and the checksum, and returns what lies between them.
std::string_view sections_of(std::string_view bytes) {
  if (!bytes.starts_with(kMagic.substr(0, bytes.size()))) {
    fail(Errc::io, "it does not begin as a bundle does");
  }
  if (bytes.size() < kHeaderBytes + kChecksumBytes) {
    fail(Errc::io, "it is cut short at {} bytes", bytes.size());
  }
  std::uint32_t version = 0;
  std::uint64_t size = 0;
  Reader(bytes.substr(kMagic.size()))(version, size);
  if (version == 0 || version > kVersion) {
    fail(Errc::unsupported, "it has format version {}, and Plait {} reads versions 1 to {}",
         version, plait::version(), kVersion);
  }
  if (bytes.size() < size) fail(Errc::io, "it is cut short at {} of {} bytes", bytes.size(), size);
  const std::string_view covered = bytes.substr(0, bytes.size() - kChecksumBytes);
  if (bytes.size() > size ||
      checksum(covered) != decode<std::uint64_t>(bytes.substr(covered.size()))) {
    fail(Errc::io, "it is damaged: the checksum does not match");
  }
  return covered.substr(kHeaderBytes);
}

std::vector<BundleEntry> read_sections(std::string_view sections) {
  std::vector<BundleEntry> entries;
  for (Reader reader(sections); !reader.rest().empty();) {
    const std::string_view tag = reader.take(kCodeTag.size());
    std::uint32_t flags = 0;
    std::uint64_t size = 0;
    reader(flags, size);
    Reader payload(reader.take(to_size(size)));
    if (tag == kCodeTag || tag == kRefusalTag) {
      BundleEntry& entry = entries.emplace_back();
      std::uint8_t format = 0;
      payload(entry.kernel.name, entry.kernel.constants, format, entry.target.arch, entry.variants);
      entry.target.format = static_cast<hal::Format>(format);
      entry.refused = tag == kRefusalTag;
      entry.body = payload.rest();
    } else if ((flags & kRequired) != 0) {
      fail(Errc::unsupported, "it needs a section {:?}, which Plait {} does not know", tag,
           plait::version());
    }
  }
  return entries;
}

}  // namespace

bool is_bundle(std::string_view bytes) {
  return bytes.starts_with(kMagic.substr(0, kMagic.find('\r')));
}

std::string spell(const Specialisation& kernel) {
  std::string result = kernel.name;
  char separator = ':';
  for (const Constant& constant : kernel.constants) {
    const auto number = [](auto value) { return text("{}", value); };
    result +=
        std::exchange(separator, ',') + constant.name + "=" + std::visit(number, constant.value);
  }
  return result;
}

std::string write_bundle(const std::vector<BundleEntry>& entries) {
  std::string sections;
  for (const BundleEntry& entry : entries) {
    const std::string key =
        encode(entry.kernel.name, entry.kernel.constants,
               static_cast<std::uint8_t>(entry.target.format), entry.target.arch, entry.variants);
    sections += entry.refused ? kRefusalTag : kCodeTag;
    sections += encode(std::uint32_t{0}, std::uint64_t{key.size() + entry.body.size()});
    sections += key + entry.body;
  }
  const std::uint64_t size = kHeaderBytes + sections.size() + kChecksumBytes;
  const std::string covered = std::string(kMagic) + encode(kVersion, size) + sections;
  return covered + encode(checksum(covered));
}

std::vector<BundleEntry> read_bundle(std::string_view bytes, const std::string& name) {
  try {
    return read_sections(sections_of(bytes));
  } catch (const Error& error) {
    fail(error.code(), "cannot load {}: {}; make it again with `plait compile`", name,
         error.what());
  }
}

}  // namespace plait::compiler
