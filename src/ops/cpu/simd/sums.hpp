// Sums over many vectors: along each one where it is dense, or across them where they lie side by
// side. Every vector of a call is summed in the same order, so equal vectors give equal results.
#pragma once

#include "ops/cpu/simd/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::ops::cpu::HWY_NAMESPACE {

/// The sums of kRows vectors against one, in kWays independent parts.
template <class Way, Metric kMetric, int kRows, int kWays>
class RowSums {
 public:
  using V = typename Way::V;
  using D = Tag<typename Way::Sum>;

  HWY_INLINE RowSums() {
    PLAIT_UNROLL for (int way = 0; way < kWays; ++way) {
      bb_[way] = b_bias_[way] = hn::Zero(D());
      PLAIT_UNROLL for (int row = 0; row < kRows; ++row) {
        ab_[row][way] = aa_[row][way] = a_bias_[row][way] = hn::Zero(D());
      }
    }
  }

  /// With a mask, only of the lanes that it keeps.
  template <class A, class B, class... Mask>
  HWY_INLINE void add(const A* const (&rows)[kRows], const B* other, Index at, int way,
                      Mask... keep) {
    V b = Way::load(other + at);
    ((b = hn::And(b, keep)), ...);
    if constexpr (kSquares) bb_[way] = Way::mul_add(b, b, bb_[way]);
    if constexpr (Way::kBiased) b_bias_[way] = Way::mul_add(hn::Zero(D()), b, b_bias_[way]);
    PLAIT_UNROLL for (int row = 0; row < kRows; ++row) {
      V a = Way::load(rows[row] + at);
      ((a = hn::And(a, keep)), ...);
      if constexpr (kMetric == Metric::squared_euclidean && !kSquares) {
        ab_[row][way] = Way::mul_add(hn::Sub(a, b), hn::Sub(a, b), ab_[row][way]);
      } else {
        ab_[row][way] = Way::mul_add(a, b, ab_[row][way]);
      }
      if constexpr (kSquares) aa_[row][way] = Way::mul_add(a, a, aa_[row][way]);
      if constexpr (kSquares && Way::kBiased) {
        a_bias_[row][way] = Way::mul_add(hn::Zero(D()), a, a_bias_[row][way]);
      }
    }
  }

  HWY_INLINE void finish(const Vectors& vectors, Index first) const {
    const double bb = kSquares ? total(bb_, b_bias_) : 0;
    PLAIT_UNROLL for (int row = 0; row < kRows; ++row) {
      if (first + row >= vectors.count) break;
      const double ab = total(ab_[row], b_bias_);
      const double aa = kSquares ? total(aa_[row], a_bias_[row]) : 0;
      vectors.ab[first + row] += kSquares && kMetric != Metric::cosine ? aa + bb - 2 * ab : ab;
      if constexpr (kMetric == Metric::cosine) {
        vectors.aa[first + row] += aa;
        vectors.bb[first + row] += bb;
      }
    }
  }

 private:
  // Packed bytes cannot be subtracted, but their sums are exact, so nothing cancels.
  static constexpr bool kSquares =
      kMetric == Metric::cosine ||
      (kMetric == Metric::squared_euclidean && Way::kStep != kLanes<typename Way::Sum>);

  static HWY_INLINE double total(const V (&parts)[kWays], const V (&biases)[kWays]) {
    V sum = parts[0];
    PLAIT_UNROLL for (int way = 0; way < kWays; ++way) {
      if (way != 0) sum = hn::Add(sum, parts[way]);
      if constexpr (Way::kBiased) sum = hn::Sub(sum, biases[way]);
    }
    return hn::ReduceSum(D(), sum);
  }

  V ab_[kRows][kWays], aa_[kRows][kWays], a_bias_[kRows][kWays], bb_[kWays], b_bias_[kWays];
};

// Copies a short vector into a line, which it fills with zeros.
HWY_INLINE const std::byte* padded_to_line(const void* from, Index bytes, std::byte* line) {
  PLAIT_UNROLL for (Index at = 0; at < kLineBytes; at += HWY_MAX_BYTES) {
    const auto part = hn::LoadN(Tag<U8>(), as<U8>(from) + at, HWY_MAX(bytes - at, 0));
    hn::Store(part, Tag<U8>(), as<U8>(line) + at);
  }
  return line;
}

template <class Way, class A, class B, Metric kMetric, bool kPaired>
void sum_along(const Vectors& given) {
  constexpr int kRows = kPaired ? 1 : 4;
  constexpr bool kOneSum = kMetric == Metric::dot || kMetric == Metric::hamming;
  constexpr int kWays = (kPaired ? 2 : 1) * (kOneSum ? 2 : 1);
  constexpr Index kStep = Way::kStep, kStride = kWays * kStep;
  const Tag<typename Way::Sum> tag;
  const Tag<U8> bytes;
  const Vectors vectors = given;
  const Index depth = HWY_MAX(vectors.bytes, kLineBytes) / kBytes<A>;
  const auto every = hn::BitCast(tag, hn::Set(bytes, 0xff));
  // The last step ends with the vector, and leaves out what has been added already.
  const auto seen = hn::FirstN(bytes, (kStep - depth % kStep) * (HWY_MAX_BYTES / kStep));
  const auto unseen = hn::BitCast(tag, hn::VecFromMask(bytes, hn::Not(seen)));

  for (Index first = 0; first < vectors.count; first += kRows) {
    const A* rows[kRows];
    PLAIT_UNROLL for (int row = 0; row < kRows; ++row) {
      rows[row] = as<A>(vectors.a + HWY_MIN(first + row, vectors.count - 1) * vectors.a_step);
    }
    const B* other = as<B>(vectors.b + first * vectors.b_step);
    alignas(kLineBytes) std::byte lines[kRows + 1][kLineBytes];
    if (vectors.bytes < kLineBytes) {
      PLAIT_UNROLL for (int row = 0; row < kRows; ++row) {
        rows[row] = as<A>(padded_to_line(rows[row], vectors.bytes, lines[row]));
      }
      if (kPaired) other = as<B>(padded_to_line(other, vectors.bytes, lines[kRows]));
    }
    RowSums<Way, kMetric, kRows, kWays> sums;
    Index at = 0;
    for (; at + kStride <= depth; at += kStride) {
      PLAIT_UNROLL for (int way = 0; way < kWays; ++way) {
        sums.add(rows, other, at + way * kStep, way);
      }
      if (kPaired || !vectors.far) continue;
      PLAIT_UNROLL for (int row = 0; row < kRows; ++row) {
        PLAIT_UNROLL for (Index line = 0; line < kStride * kBytes<A>; line += kLineBytes) {
          prefetch_line<CacheLevel::second>(as<std::byte>(rows[row] + at) + kRows * vectors.a_step +
                                            line);
        }
      }
    }
    for (; at < depth; at += kStep) {
      const bool whole = at + kStep <= depth;
      sums.add(rows, other, whole ? at : depth - kStep, 0, whole ? every : unseen);
    }
    sums.finish(vectors, first);
  }
}

template <class A, class Sum, Metric kMetric>
class LineSums {
 public:
  static void run(const Lines& given) {
    constexpr int kLines = 4;
    const Lines lines = given;
    Index line = 0;
    for (; line + kLines <= lines.depth; line += kLines) add<kLines>(lines, line);
    for (; line < lines.depth; ++line) add<1>(lines, line);
  }

 private:
  using V = Vec<Sum>;
  using D = Tag<Sum>;
  static constexpr bool kSquares = kMetric == Metric::cosine;
  struct Pair {
    V ab, aa;
  };

  static HWY_INLINE V add_term(V a, V b, V sum) {
    if constexpr (kMetric == Metric::hamming) {
      const V counts =
          hn::BitCast(D(), hn::PopulationCount(hn::BitCast(Tag<U32>(), hn::Xor(a, b))));
      return hn::Add(sum, counts);
    } else if constexpr (kMetric == Metric::squared_euclidean) {
      return hn::MulAdd(hn::Sub(a, b), hn::Sub(a, b), sum);
    } else {
      return hn::MulAdd(a, b, sum);
    }
  }

  template <int kLines>
  static HWY_INLINE Pair sums_at(const Lines& lines, const std::byte* first, const V (&b)[kLines],
                                 Index at) {
    Pair sums = {hn::LoadU(D(), as<Sum>(lines.ab) + at), hn::Zero(D())};
    if constexpr (kSquares) sums.aa = hn::LoadU(D(), as<Sum>(lines.aa) + at);
    PLAIT_UNROLL for (int line = 0; line < kLines; ++line) {
      const V a = widen(D(), as<A>(first + line * lines.step) + at);
      prefetch_line<CacheLevel::second>(as<A>(first + (line + kLines) * lines.step) + at);
      sums.ab = add_term(a, b[line], sums.ab);
      if constexpr (kSquares) sums.aa = hn::MulAdd(a, a, sums.aa);
    }
    return sums;
  }

  static HWY_INLINE void keep(const Lines& lines, const Pair& sums, Index at) {
    hn::StoreU(sums.ab, D(), as<Sum>(lines.ab) + at);
    if constexpr (kSquares) hn::StoreU(sums.aa, D(), as<Sum>(lines.aa) + at);
  }

  template <int kLines>
  static HWY_INLINE void add(const Lines& lines, Index from) {
    V b[kLines];
    PLAIT_UNROLL for (int line = 0; line < kLines; ++line) {
      b[line] = hn::Set(D(), as<Sum>(lines.b)[from + line]);
    }
    const std::byte* first = lines.a + from * lines.step;
    // The last step may overlap the one before, so it reads first and writes last.
    const Index last = lines.width - kLanes<Sum>;
    const Pair edge = sums_at(lines, first, b, last);
    for (Index at = 0; at < last; at += kLanes<Sum>) keep(lines, sums_at(lines, first, b, at), at);
    keep(lines, edge, last);
  }
};

/// For a vector against one that many share, and for pairs.
template <class Way, class A, Metric kMetric, class Shared = A>
constexpr std::array<AlongLoop, 2> along_loops() {
  constexpr DType kSum = kDType<typename Way::Sum>;
  return {
      {{kDType<A>, kDType<Shared>, kSum, kMetric, false, sum_along<Way, A, Shared, kMetric, false>},
       {kDType<A>, kDType<A>, kSum, kMetric, true, sum_along<Way, A, A, kMetric, true>}}};
}

template <class T, std::size_t... kSizes>
constexpr auto joined(const std::array<T, kSizes>&... parts) {
  std::array<T, (kSizes + ...)> all = {};
  std::size_t at = 0;
  for (const std::span<const T> part : {std::span<const T>(parts)...}) {
    for (const T& item : part) all[at++] = item;
  }
  return all;
}

template <class Way, class A, class Shared = A>
constexpr auto every_metric() {
  return joined(along_loops<Way, A, Metric::dot, Shared>(),
                along_loops<Way, A, Metric::squared_euclidean, Shared>(),
                along_loops<Way, A, Metric::cosine, Shared>());
}

template <class A, class Sum, Metric kMetric>
constexpr AcrossLoop across_loop() {
  return {kDType<A>, kDType<Sum>, kMetric, LineSums<A, Sum, kMetric>::run};
}

}  // namespace plait::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
