#pragma once

#include <cstddef>
#include <span>

#include <plait/hal/batch.hpp>

namespace plait {

using hal::Digest;

/// XXH3, chained onto `before`.
Digest digest_bytes(std::span<const std::byte> bytes, Digest before = {});

/// For contiguous ranges of types without padding.
template <class Range>
Digest digest_of(const Range& values, Digest before = {}) {
  return digest_bytes(std::as_bytes(std::span(values)), before);
}

}  // namespace plait
