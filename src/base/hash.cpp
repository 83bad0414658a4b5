#include "base/hash.hpp"

#ifndef XXH_INLINE_ALL
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

#include <array>

namespace plait {

Digest digest_bytes(std::span<const std::byte> bytes, Digest before) {
  const XXH128_hash_t own = XXH3_128bits(bytes.data(), bytes.size());
  const std::array<std::uint64_t, 4> both = {before.low, before.high, own.low64, own.high64};
  const XXH128_hash_t chained = XXH3_128bits(both.data(), sizeof both);
  return {chained.low64, chained.high64};
}

}  // namespace plait
