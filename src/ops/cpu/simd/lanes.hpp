// Highway, for the one target that the including source has chosen, and the ways to multiply lanes.
//
// Sources are compiled without -march, and only the functions between Highway's two macros get the
// target's instructions. So no inline function that they share with the rest can leak any.
#pragma once

#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES
#include <hwy/highway.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "ops/cpu/loops.hpp"

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define PLAIT_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace plait::ops::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using I8 = std::int8_t;
using U8 = std::uint8_t;
using I16 = std::int16_t;
using U16 = std::uint16_t;
using I32 = std::int32_t;
using U32 = std::uint32_t;
using I64 = std::int64_t;
using U64 = std::uint64_t;
using F16 = hwy::float16_t;
using Bf16 = hwy::bfloat16_t;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
template <class T>
inline constexpr Index kLanes = HWY_MAX_BYTES / sizeof(T);
template <class T>
inline constexpr Index kBytes = sizeof(T);
template <Index kPower>
inline constexpr int kLog2 = std::countr_zero(static_cast<std::uint64_t>(kPower));

template <class T>
inline constexpr DType kDType = std::is_same_v<T, F16>    ? DType::f16
                                : std::is_same_v<T, Bf16> ? DType::bf16
                                                          : dtype_of<T>();

template <class T>
HWY_INLINE const T* as(const void* memory) {
  return static_cast<const T*>(memory);
}
template <class T>
HWY_INLINE T* as(void* memory) {
  return static_cast<T*>(memory);
}

/// Converts as many lanes as `tag` has, from a type that is no wider.
template <class D, class From>
HWY_INLINE hn::Vec<D> widen(D tag, const From* from) {
  using To = hn::TFromD<D>;
  if constexpr (std::is_same_v<To, From>) {
    return hn::LoadU(tag, from);
  } else if constexpr (std::is_same_v<To, double> && sizeof(From) < 4) {
    return hn::PromoteTo(tag, widen(hn::Rebind<float, D>(), from));
  } else if constexpr (std::is_same_v<To, float> && std::is_integral_v<From>) {
    return hn::ConvertTo(tag, widen(hn::Rebind<I32, D>(), from));
  } else if constexpr (sizeof(To) == sizeof(From)) {
    return hn::BitCast(tag, hn::LoadU(hn::Rebind<From, D>(), from));
  } else {
    return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<From, D>(), from));
  }
}

// Each struct below is one way to multiply. It says how kStep elements become one vector of the
// sum's type, and how two such vectors are multiplied and added to a third. Zeros must add nothing.

/// One element in each lane.
template <class Wide>
struct Widened {
  using Sum = Wide;
  using V = Vec<Sum>;
  static constexpr Index kStep = kLanes<Sum>;
  static constexpr bool kBiased = false;

  template <class T>
  static HWY_INLINE V load(const T* from) {
    return widen(Tag<Sum>(), from);
  }
  static HWY_INLINE V mul_add(V a, V b, V sum) { return hn::MulAdd(a, b, sum); }
};

/// Two bytes in each lane, as 16-bit integers.
struct BytePairs {
  using Sum = I32;
  using V = Vec<Sum>;
  static constexpr Index kStep = kLanes<U16>;
  static constexpr bool kBiased = false;

  template <class T>
  static HWY_INLINE V load(const T* from) {
    return hn::BitCast(Tag<Sum>(), widen(Tag<I16>(), from));
  }
  static HWY_INLINE V mul_add(V a, V b, V sum) {
    const Tag<I16> pairs;
    return hn::Add(
        sum, hn::WidenMulPairwiseAdd(Tag<Sum>(), hn::BitCast(pairs, a), hn::BitCast(pairs, b)));
  }
};

/// Elements as they lie in memory.
template <class T, class Wide>
struct Packed {
  using Element = T;
  using Sum = Wide;
  using V = Vec<Sum>;
  static constexpr Index kStep = kLanes<T>;
  static constexpr bool kBiased = false;

  static HWY_INLINE V load(const T* from) {
    return hn::BitCast(Tag<Sum>(), hn::LoadU(Tag<U8>(), as<U8>(from)));
  }
};

/// A bf16 is half of a float, so a shift and a mask widen two vectors' worth.
struct Bf16Halves : Packed<Bf16, float> {
  static HWY_INLINE V low(V x) {
    return hn::BitCast(Tag<Sum>(), hn::ShiftLeft<16>(hn::BitCast(Tag<U32>(), x)));
  }
  static HWY_INLINE V high(V x) {
    return hn::And(x, hn::BitCast(Tag<Sum>(), hn::Set(Tag<U32>(), 0xffff0000)));
  }
  static HWY_INLINE V mul_add(V a, V b, V sum) {
    return hn::MulAdd(high(a), high(b), hn::MulAdd(low(a), low(b), sum));
  }
};

struct DifferingBits : Packed<U8, I32> {
  static HWY_INLINE V mul_add(V a, V b, V sum) {
    const auto counts = hn::PopulationCount(hn::BitCast(Tag<U8>(), hn::Xor(a, b)));
    return hn::Add(sum, hn::BitCast(Tag<Sum>(), hn::SumsOf8(counts)));
  }
};

// Highway has the instructions below only in targets that demand many other extensions too, and on
// Arm only with newer compilers. Spelled out, each needs just its own capability.

struct ByteQuads : Packed<I8, I32> {
#if HWY_ARCH_X86
  /// The instruction wants one side unsigned, so this gives (a + 128) * b. Whoever uses it takes
  /// away what mul_add(0, b) gives.
  static constexpr bool kBiased = true;
#endif

  static HWY_INLINE V mul_add(V a, V b, V sum) {
#if HWY_ARCH_X86
    a = hn::Xor(a, hn::BitCast(Tag<Sum>(), hn::Set(Tag<U8>(), 0x80)));
#endif
#if HWY_COMPILER_MSVC && HWY_TARGET == HWY_AVX2
    sum.raw = _mm256_dpbusd_avx_epi32(sum.raw, a.raw, b.raw);
#elif HWY_COMPILER_MSVC
    sum.raw = _mm512_dpbusd_epi32(sum.raw, a.raw, b.raw);
#elif HWY_TARGET == HWY_AVX2
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#elif HWY_ARCH_X86
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
    __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
            : "+w"(sum.raw)
            : "w"(a.raw), "w"(b.raw));
#endif
    return sum;
  }
};

struct Bf16Pairs : Packed<Bf16, float> {
  static HWY_INLINE V mul_add(V a, V b, V sum) {
#if HWY_COMPILER_MSVC && HWY_TARGET == HWY_AVX2
    sum.raw = _mm256_dpbf16_ps(sum.raw, _mm256_castps_si256(a.raw), _mm256_castps_si256(b.raw));
#elif HWY_COMPILER_MSVC
    sum.raw = _mm512_dpbf16_ps(sum.raw, _mm512_castps_si512(a.raw), _mm512_castps_si512(b.raw));
#elif HWY_ARCH_X86
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
    // Not BFDOT, which rounds to odd.
    __asm__(".arch armv8.2-a+bf16\n\tbfmlalb %0.4s, %1.8h, %2.8h\n\tbfmlalt %0.4s, %1.8h, %2.8h"
            : "+&w"(sum.raw)
            : "w"(a.raw), "w"(b.raw));
#endif
    return sum;
  }
};

}  // namespace plait::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
