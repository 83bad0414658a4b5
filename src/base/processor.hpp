// The processor, and the hints that it takes, which each compiler spells in its own way.
#pragma once

#include <cstdint>

#if defined(__x86_64__) || defined(_M_X64)
#define PLAIT_X86_64
#endif

#if defined(_MSC_VER)
#include <intrin.h>
#endif

namespace plait {

/// Tells the processor that this is a spin loop.
inline void relax() {
#if defined(_MSC_VER)
  _mm_pause();
#elif defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

enum class CacheLevel : std::uint8_t { first, second };

/// Starts to fetch the cache line at `address`, which need not be valid.
template <CacheLevel kLevel = CacheLevel::first, bool kToWrite = false>
[[gnu::always_inline]] inline void prefetch_line(const void* address) {
#if defined(_MSC_VER)
  _mm_prefetch(static_cast<const char*>(address),
               kLevel == CacheLevel::first ? _MM_HINT_T0 : _MM_HINT_T1);
#else
  __builtin_prefetch(address, kToWrite ? 1 : 0, kLevel == CacheLevel::first ? 3 : 2);
#endif
}

}  // namespace plait
