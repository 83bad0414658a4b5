// The heart of a matrix product: a tile of sums that stays in registers. Its rows of `a` stay in
// the first cache, and `b` streams from the second.
#pragma once

#include "ops/cpu/simd/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::ops::cpu::HWY_NAMESPACE {

/// `Out` is an integer while the sums are floats where the inputs were bytes: a block's sums are
/// then below 2^24, and so exact.
template <class Way, class Element, class Out = typename Way::Sum>
class Tiles {
 public:
  static constexpr BlockLoop loop() {
    return {kDType<Element>, kDType<Out>, kRows, kColumns, 48, kUnits, run};
  }

 private:
  using Sum = typename Way::Sum;
  using V = Vec<Sum>;
  using D = Tag<Sum>;
  static constexpr int kRows = HWY_REGISTERS == 32 ? 12 : 6, kVectors = 2;
  static constexpr Index kColumns = kVectors * kLanes<Sum>, kUnits = 256;
  static constexpr Index kRowStep = kUnits + kLineBytes / kBytes<Sum>;

  static void run(const Block& given) {
    Block block = given;
    const Index tiles =
        (block.rows + kRows - 1) / kRows * ((block.columns + kColumns - 1) / kColumns);
    const Index lines = block.upcoming.rows * (block.upcoming.bytes / kLineBytes + 1) / tiles + 1;
    for (Index row = 0; row < block.rows; row += kRows) {
      const Sum* a = as<Sum>(block.a) + row * kRowStep;
      Sum start[kRows] = {};
      if constexpr (Way::kBiased) {
        for (int i = 0; i < kRows; ++i) start[i] = -bias(a + i * kRowStep, block.units);
      }
      const std::byte* b = block.b;
      for (Index column = 0; column < block.columns; column += kColumns, b += block.b_step) {
        block.upcoming.prefetch(HWY_MIN(lines, 32));
        multiply(block, a, as<Sum>(b), start, block.c + row * block.c_step + column * kBytes<Out>);
      }
    }
  }

  static HWY_INLINE Sum bias(const Sum* row, Index units) {
    V sum = hn::Zero(D());
    for (Index at = 0; at < units; at += kLanes<Sum>) {
      sum = Way::mul_add(hn::Zero(D()), hn::Load(D(), row + at), sum);
    }
    return hn::ReduceSum(D(), sum);
  }

  static HWY_NOINLINE void multiply(const Block& block, const Sum* a, const Sum* b,
                                    const Sum* start, std::byte* c) {
    const Index c_step = block.c_step;
    V sums[kRows][kVectors];
    PLAIT_UNROLL for (int i = 0; i < kRows; ++i) {
      PLAIT_UNROLL for (int j = 0; j < kVectors; ++j) {
        sums[i][j] = Way::kBiased ? hn::Set(D(), start[i]) : hn::Zero(D());
        prefetch_line<CacheLevel::second, true>(c + i * c_step + j * HWY_MAX_BYTES);
      }
    }
    for (const Sum* const end = a + block.units; a != end; ++a, b += kColumns) {
      V columns[kVectors];
      PLAIT_UNROLL for (int j = 0; j < kVectors; ++j) {
        columns[j] = hn::Load(D(), b + j * kLanes<Sum>);
        if (j * HWY_MAX_BYTES % kLineBytes == 0) prefetch_line(b + 8 * kColumns + j * kLanes<Sum>);
      }
      PLAIT_UNROLL for (int i = 0; i < kRows; ++i) {
        const V row = hn::Set(D(), a[i * kRowStep]);
        PLAIT_UNROLL for (int j = 0; j < kVectors; ++j) {
          sums[i][j] = Way::mul_add(columns[j], row, sums[i][j]);
        }
      }
    }
    const bool first = block.first;
    PLAIT_UNROLL for (int i = 0; i < kRows; ++i) {
      PLAIT_UNROLL for (int j = 0; j < kVectors; ++j) {
        Out* to = as<Out>(c + i * c_step) + j * kLanes<Out>;
        const Vec<Out> before = first ? hn::Zero(Tag<Out>()) : hn::Load(Tag<Out>(), to);
        if constexpr (std::is_same_v<Out, Sum>) {
          hn::Store(hn::Add(before, sums[i][j]), D(), to);
        } else {
          hn::Store(hn::Add(before, hn::ConvertInRangeTo(Tag<Out>(), sums[i][j])), Tag<Out>(), to);
        }
      }
    }
  }
};

}  // namespace plait::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
