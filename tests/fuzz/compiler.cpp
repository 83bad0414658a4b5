// What the compiler reads: bundles and its cache.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <plait/capabilities.hpp>

#include "compiler/bundle.hpp"
#include "compiler/bundle/format.hpp"
#include "compiler/cache.hpp"
#include "compiler/protocol.hpp"
#include "fuzz.hpp"

namespace fuzz {
namespace {

using namespace plait;
using namespace plait::compiler;

// With the right size and checksum, or nothing would get past them.
std::string mended(std::string_view input) {
  constexpr std::size_t kSizeAt = 12, kWord = sizeof(std::uint64_t);
  std::string bytes(input);
  if (bytes.size() < kSizeAt + 2 * kWord) return bytes;
  bytes.replace(kSizeAt, kWord, encode(std::uint64_t{bytes.size()}));
  bytes.resize(bytes.size() - kWord);
  return bytes + encode(std::uint64_t{XXH3_64bits(bytes.data(), bytes.size())});
}

void bundle(std::string_view input) {
  const std::string bytes = mended(input);
  std::shared_ptr<const Module> module;
  if (!accepts<Error>([&] { module = open_bundle(bytes, "in"); })) return;
  accepts<Error>([&] { module->names(); });
  for (const BundleEntry& entry : read_bundle(bytes, "in")) {
    accepts<Error>(
        [&] { module->compile({entry.kernel.name, entry.kernel.constants, {}, entry.target}); });
  }
}

template <class T>
void round_trip(std::string_view input) {
  std::string once;
  if (!accepts<Error>([&] { once = encode(decode<T>(input)); })) return;
  require(encode(decode<T>(once)) == once);
}

// The contents of an entry, as if its seal matched. Replies of the compiler's process are the same.
void cache(std::string_view input) {
  input.remove_prefix(std::min(input.size(), sizeof(Digest)));
  round_trip<Survey>(input);
  round_trip<Translation>(input);
  round_trip<hal::Artifact>(input);
  round_trip<CudaCode>(input);
}

void capabilities(std::string_view input) {
  Capabilities set;
  if (!accepts<Error>([&] { set = Capabilities::parse(input); })) return;
  require(Capabilities::parse(to_string(set)) == set);
}

}  // namespace

Targets targets() { return {{"bundle", bundle}, {"cache", cache}, {"capabilities", capabilities}}; }

}  // namespace fuzz
