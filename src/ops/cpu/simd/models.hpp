// Rows of weights against one vector of f32, and the blend of attention's values. Blocks are
// widened in registers. The vector is not quantized, so the products are as exact as those of
// floats.
#pragma once

#include "ops/cpu/model_loops.hpp"
#include "ops/cpu/simd/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::ops::cpu::HWY_NAMESPACE {

/// The lanes past `left` are zero.
template <class T>
HWY_INLINE Vec<float> widen_up_to(const T* from, Index left) {
  if (HWY_LIKELY(left >= kLanes<float>)) return widen(Tag<float>(), from);
  T rest[kLanes<float>] = {};
  std::memcpy(static_cast<void*>(rest), from, left * sizeof(T));
  return widen(Tag<float>(), rest);
}

// Each of these three is a format of weights. `add` adds the products of one unit of a row, which
// has kWeights in kUnitBytes, to two sums.

template <class T>
struct FloatUnits {
  using Element = T;
  static constexpr Index kWeights = 2 * kLanes<float>, kUnitBytes = kWeights * kBytes<T>;

  static HWY_INLINE void add(const std::byte* unit, const float* x, Vec<float> (&sums)[2]) {
    const Tag<float> tag;
    PLAIT_UNROLL for (int way = 0; way < 2; ++way) {
      const Index at = way * kLanes<float>;
      sums[way] = hn::MulAdd(widen(tag, as<T>(unit) + at), hn::LoadU(tag, x + at), sums[way]);
    }
  }
};

HWY_INLINE Vec<float> scale_of_block(const std::byte* block) {
  U16 bits = 0;
  std::memcpy(&bits, block, sizeof bits);
  const auto copies = hn::Set(hn::Rebind<U16, Tag<float>>(), bits);
  return hn::PromoteTo(Tag<float>(), hn::BitCast(hn::Rebind<F16, Tag<float>>(), copies));
}

struct Q8Units {
  using Element = void;
  static constexpr Index kWeights = 32, kUnitBytes = 34;

  static HWY_INLINE void add(const std::byte* unit, const float* x, Vec<float> (&sums)[2]) {
    const Tag<float> tag;
    Vec<float> own = hn::Mul(widen(tag, as<I8>(unit + 2)), hn::LoadU(tag, x));
    PLAIT_UNROLL for (Index at = kLanes<float>; at < kWeights; at += kLanes<float>) {
      own = hn::MulAdd(widen(tag, as<I8>(unit + 2) + at), hn::LoadU(tag, x + at), own);
    }
    sums[0] = hn::MulAdd(own, scale_of_block(unit), sums[0]);
  }
};

struct Q4Units {
  using Element = void;
  static constexpr Index kWeights = 32, kUnitBytes = 18;

  /// Of the low four bits of each lane.
  static HWY_INLINE Vec<float> levels(Vec<I32> bits) {
#if HWY_TARGET == HWY_AVX3
    // A permutation ignores the other bits, and needs no conversion.
    return {_mm512_maskz_permutexvar_ps(0xffff, bits.raw, hn::Iota(Tag<float>(), -8).raw)};
#else
    const Tag<I32> tag;
    return hn::ConvertTo(Tag<float>(), hn::Sub(hn::And(bits, hn::Set(tag, 15)), hn::Set(tag, 8)));
#endif
  }

  static HWY_INLINE void add(const std::byte* unit, const float* x, Vec<float> (&sums)[2]) {
    const Tag<float> tag;
    Vec<float> own = hn::Zero(tag);
    PLAIT_UNROLL for (Index at = 0; at < kWeights / 2; at += kLanes<float>) {
      const Vec<I32> bytes = widen(Tag<I32>(), as<U8>(unit + 2) + at);
      const Vec<float> low = levels(bytes), first = hn::LoadU(tag, x + at);
      own = at == 0 ? hn::Mul(low, first) : hn::MulAdd(low, first, own);
      own =
          hn::MulAdd(levels(hn::ShiftRight<4>(bytes)), hn::LoadU(tag, x + at + kWeights / 2), own);
    }
    sums[0] = hn::MulAdd(own, scale_of_block(unit), sums[0]);
  }
};

/// Stores the sum of each vector's lanes. Four together take half the instructions.
HWY_INLINE void store_totals(const Vec<float> (&vectors)[4], float* totals) {
  const Tag<float> tag;
  const Tag<double> pairs;
  const auto ab = hn::BitCast(pairs, hn::Add(hn::InterleaveLower(tag, vectors[0], vectors[1]),
                                             hn::InterleaveUpper(tag, vectors[0], vectors[1])));
  const auto cd = hn::BitCast(pairs, hn::Add(hn::InterleaveLower(tag, vectors[2], vectors[3]),
                                             hn::InterleaveUpper(tag, vectors[2], vectors[3])));
  HWY_ALIGN float quads[kLanes<float>];
  hn::Store(hn::Add(hn::BitCast(tag, hn::InterleaveLower(pairs, ab, cd)),
                    hn::BitCast(tag, hn::InterleaveUpper(pairs, ab, cd))),
            tag, quads);
  const hn::FixedTag<float, 4> four;
  auto total = hn::Load(four, quads);
  PLAIT_UNROLL for (Index at = 4; at < kLanes<float>; at += 4) {
    total = hn::Add(total, hn::Load(four, quads + at));
  }
  hn::StoreU(total, four, totals);
}

template <class Units>
void multiply_rows(const ModelRows& given, const float* x, float* totals) {
  constexpr int kRows = 4;
  constexpr Index kAheadBytes = 16
                                << 10;  // What one core needs in flight to stream at its full rate.
  const Tag<float> tag;
  const ModelRows rows = given;
  const Index units = rows.width / Units::kWeights;
  const Index ahead =
      (kAheadBytes / (kRows * units * Units::kUnitBytes + 1) + 1) * kRows * rows.step;
  for (Index first = 0; first < rows.count; first += kRows) {
    const std::byte* starts[kRows];
    Vec<float> sums[kRows][2], merged[kRows];
    PLAIT_UNROLL for (int row = 0; row < kRows; ++row) {
      starts[row] = rows.first + HWY_MIN(first + row, rows.count - 1) * rows.step;
      sums[row][0] = sums[row][1] = hn::Zero(tag);
    }
    for (Index unit = 0; unit < units; ++unit) {
      PLAIT_UNROLL for (int row = 0; row < kRows; ++row) {
        const std::byte* own = starts[row] + unit * Units::kUnitBytes;
        PLAIT_UNROLL for (Index line = 0; line < Units::kUnitBytes; line += kLineBytes) {
          prefetch_line(own + ahead + line);
        }
        Units::add(own, x + unit * Units::kWeights, sums[row]);
      }
    }
    PLAIT_UNROLL for (int row = 0; row < kRows; ++row) {
      merged[row] = hn::Add(sums[row][0], sums[row][1]);
    }
    if constexpr (!std::is_void_v<typename Units::Element>) {
      for (Index at = units * Units::kWeights; at < rows.width; at += kLanes<float>) {
        PLAIT_UNROLL for (int row = 0; row < kRows; ++row) {
          const auto rest =
              widen_up_to(as<typename Units::Element>(starts[row]) + at, rows.width - at);
          merged[row] = hn::MulAdd(rest, hn::LoadU(tag, x + at), merged[row]);
        }
      }
    }
    store_totals(merged, totals + first);
  }
}

template <class T, int kVectors>
HWY_INLINE void blend_columns(const ModelRows& rows, const float* shares, Index at, float* totals) {
  const Tag<float> tag;
  Vec<float> sums[kVectors];
  PLAIT_UNROLL for (Vec<float>& sum : sums) sum = hn::Zero(tag);
  for (Index row = 0; row < rows.count; ++row) {
    const T* own = as<T>(rows.first + row * rows.step) + at;
    const Vec<float> share = hn::Set(tag, shares[row]);
    PLAIT_UNROLL for (int vector = 0; vector < kVectors; ++vector) {
      const Index left = kVectors == 1 ? rows.width - at : kLanes<float>;
      sums[vector] =
          hn::MulAdd(widen_up_to(own + vector * kLanes<float>, left), share, sums[vector]);
    }
  }
  PLAIT_UNROLL for (int vector = 0; vector < kVectors; ++vector) {
    float* const own = totals + at + vector * kLanes<float>;
    hn::StoreU(hn::Add(hn::LoadU(tag, own), sums[vector]), tag, own);
  }
}

template <class T>
void blend_rows(const ModelRows& given, const float* shares, float* totals) {
  constexpr int kVectors = 4;
  const ModelRows rows = given;
  Index at = 0;
  for (; at + kVectors * kLanes<float> <= rows.width; at += kVectors * kLanes<float>) {
    blend_columns<T, kVectors>(rows, shares, at, totals);
  }
  for (; at < rows.width; at += kLanes<float>) blend_columns<T, 1>(rows, shares, at, totals);
}

constexpr ModelLoops make_model_loops() {
  return {{multiply_rows<FloatUnits<F16>>, multiply_rows<FloatUnits<Bf16>>,
           multiply_rows<FloatUnits<float>>, multiply_rows<Q8Units>, multiply_rows<Q4Units>},
          {blend_rows<F16>, blend_rows<Bf16>, blend_rows<float>}};
}

}  // namespace plait::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
