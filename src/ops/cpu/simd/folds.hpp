// The passes over a dense run that reductions and norms are made of.
#pragma once

#include "ops/cpu/simd/functions.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::ops::cpu::HWY_NAMESPACE {

/// The lanes past `left` are those of `rest`.
template <class T>
HWY_INLINE Vec<T> load_up_to(const T* from, Index left, Vec<T> rest) {
  if (HWY_LIKELY(left >= kLanes<T>)) return hn::LoadU(Tag<T>(), from);
  return hn::LoadNOr(rest, Tag<T>(), from, left);
}

template <class T>
HWY_INLINE void store_up_to(Vec<T> values, T* to, Index left) {
  if (HWY_LIKELY(left >= kLanes<T>)) return hn::StoreU(values, Tag<T>(), to);
  hn::StoreN(values, Tag<T>(), to, left);
}

/// What a run of T is folded to.
template <class T>
using TotalOf = std::conditional_t<std::is_integral_v<T> && sizeof(T) == 8, U64, double>;

template <class T>
Index find(const std::byte* run, Index count, TotalOf<T> value) {
  const Tag<T> tag;
  const Vec<T> wanted = hn::Set(tag, static_cast<T>(value));
  for (Index at = 0;; at += kLanes<T>) {
    const Vec<T> x = load_up_to(as<T>(run) + at, count - at, wanted);
    const Index lane = hn::FindFirstTrue(tag, hn::Or(hn::Eq(x, wanted), is_nan_in(x)));
    if (lane >= 0) return at + lane;
  }
}

template <class T, Fold kFold>
class Folds {
 public:
  static constexpr FoldLoops loops() {
    FoldLoops loops = {.each = each, .across = across};
    if constexpr (kFold != Fold::sum) loops.across_with_positions = across_with_positions;
    if constexpr (std::is_same_v<TotalOf<T>, U64>) {
      loops.along_long = along;
    } else {
      loops.along = along;
    }
    return loops;
  }

 private:
  using V = Vec<T>;
  using D = Tag<T>;
  static constexpr bool kMost = kFold == Fold::max;

  static HWY_INLINE V fold(V x, V so_far) {
    return kFold == Fold::sum ? hn::Add(x, so_far) : extreme<kMost>(x, so_far);
  }

  static HWY_INLINE T total_of(const std::byte* run, Index count) {
    constexpr int kWays = 4;
    const T* x = as<T>(run);
    const V start = kFold == Fold::sum ? hn::Zero(D()) : hn::Set(D(), x[0]);
    V parts[kWays] = {start, start, start, start};
    Index at = 0;
    for (; at + kWays * kLanes<T> <= count; at += kWays * kLanes<T>) {
      PLAIT_UNROLL for (int way = 0; way < kWays; ++way) {
        parts[way] = fold(hn::LoadU(D(), x + at + way * kLanes<T>), parts[way]);
      }
    }
    for (; at < count; at += kLanes<T>)
      parts[0] = fold(load_up_to(x + at, count - at, start), parts[0]);
    const V whole = fold(fold(parts[0], parts[1]), fold(parts[2], parts[3]));
    if constexpr (kFold == Fold::sum) return hn::ReduceSum(D(), whole);
    if constexpr (std::is_floating_point_v<T>) {
      if (!hn::AllFalse(D(), is_nan_in(whole))) return NAN;
    }
    return kMost ? hn::ReduceMax(D(), whole) : hn::ReduceMin(D(), whole);
  }

  static TotalOf<T> along(const std::byte* run, Index count) { return total_of(run, count); }

  static void each(const std::byte* run, Index step, Index rows, Index count, std::byte* results,
                   U32* positions) {
    for (Index row = 0; row < rows; ++row, run += step) {
      const T total = as<T>(results)[row] = total_of(run, count);
      if (kFold == Fold::sum || positions == nullptr) continue;
      positions[row] = static_cast<U32>(find<T>(run, count, total));
    }
  }

  static void across(const std::byte* line, Index count, std::byte* so_far) {
    for (Index at = 0; at < count; at += kLanes<T>) {
      const V x = load_up_to(as<T>(line) + at, count - at, hn::Zero(D()));
      hn::Store(fold(x, hn::Load(D(), as<T>(so_far) + at)), D(), as<T>(so_far) + at);
    }
  }

  static void across_with_positions(const std::byte* line, Index count, std::byte* so_far,
                                    U32* positions, U32 position) {
    const hn::RebindToUnsigned<D> lanes;
    const hn::Rebind<U32, D> words;
    for (Index at = 0; at < count; at += kLanes<T>) {
      const V x = load_up_to(as<T>(line) + at, count - at, hn::Zero(D()));
      const V best = hn::Load(D(), as<T>(so_far) + at);
      const auto wins = hn::AndNot(is_nan_in(best), beats<kMost>(x, best));
      hn::Store(hn::IfThenElse(wins, x, best), D(), as<T>(so_far) + at);
      const auto after = hn::IfThenElse(hn::RebindMask(lanes, wins), hn::Set(lanes, position),
                                        widen(lanes, positions + at));
      if constexpr (sizeof(T) == 8) {
        hn::StoreU(hn::TruncateTo(words, after), words, positions + at);
      } else {
        hn::Store(after, words, positions + at);
      }
    }
  }
};

template <class T>
constexpr NumberLoops make_number_loops() {
  NumberLoops loops = {.folds = {Folds<T, Fold::sum>::loops(), Folds<T, Fold::min>::loops(),
                                 Folds<T, Fold::max>::loops()}};
  if constexpr (std::is_same_v<TotalOf<T>, U64>) {
    loops.find_long = find<T>;
  } else {
    loops.find = find<T>;
  }
  add_maps<T>(loops.maps);
  return loops;
}

inline double sum_exponentials(const float* x, Index count, float shift, float* each) {
  Floats sum = all(0);
  for (Index at = 0; at < count; at += kLanes<float>) {
    const Floats given = load_up_to(x + at, count - at, hn::Neg(hn::Inf(Tag<float>())));
    const Floats term = exp_up_to_zero(hn::Sub(given, all(shift)));
    hn::Store(term, Tag<float>(), each + at);
    sum = hn::Add(sum, term);
  }
  return hn::ReduceSum(Tag<float>(), sum);
}

inline Moments sum_moments(const float* x, Index count, float shift) {
  constexpr int kWays = 2;
  Floats sums[kWays] = {all(0), all(0)}, squares[kWays] = {all(0), all(0)};
  for (Index at = 0; at < count;) {
    PLAIT_UNROLL for (int way = 0; way < kWays && at < count; ++way, at += kLanes<float>) {
      const Floats term = hn::Sub(load_up_to(x + at, count - at, all(shift)), all(shift));
      sums[way] = hn::Add(sums[way], term);
      squares[way] = hn::MulAdd(term, term, squares[way]);
    }
  }
  return {hn::ReduceSum(Tag<float>(), hn::Add(sums[0], sums[1])),
          hn::ReduceSum(Tag<float>(), hn::Add(squares[0], squares[1]))};
}

inline void rescale(const float* x, Index count, const Rescaling& given, float* out) {
  const Rescaling how = given;
  for (Index at = 0; at < count; at += kLanes<float>) {
    const Index left = count - at;
    Floats y = hn::Sub(load_up_to(x + at, left, all(0)), all(how.shift));
    y = hn::MulAdd(y, all(how.scale), all(how.offset));
    if (how.weights != nullptr) y = hn::Mul(y, load_up_to(how.weights + at, left, y));
    if (how.biases != nullptr) y = hn::Add(y, load_up_to(how.biases + at, left, y));
    store_up_to(y, out + at, left);
  }
}

template <class T>
HWY_INLINE Vec<T> running_sums(const T* from) {
  Vec<T> x = hn::LoadU(Tag<T>(), from);
  PLAIT_UNROLL for (int bit = 0; bit < kLog2<kLanes<T>>; ++bit) {
    x = hn::Add(x, hn::SlideUpLanes(Tag<T>(), x, 1 << bit));
  }
  return x;
}

template <class T>
void scan(std::byte* sums, Index count) {
  const Tag<T> tag;
  Vec<T> carry = hn::Set(tag, as<T>(sums)[-1]);
  for (Index at = 0; at < count; at += kLanes<T>) {
    const Vec<T> x = running_sums(as<T>(sums) + at);
    hn::StoreU(hn::Add(x, carry), tag, as<T>(sums) + at);
    carry = hn::Add(carry, hn::BroadcastLane<kLanes<T> - 1>(x));
  }
}

inline float scan_singles(float* sums, Index count) {
  const Floats before = all(sums[-1]);
  Floats carry = all(0);
  for (Index at = 0; at < count; at += kLanes<float>) {
    const Floats x = running_sums(sums + at);
    hn::StoreU(hn::Add(hn::Add(x, carry), before), Tag<float>(), sums + at);
    carry = hn::Add(carry, hn::BroadcastLane<kLanes<float> - 1>(x));
  }
  return hn::GetLane(carry);
}

constexpr RunLoops make_run_loops() {
  return {make_number_loops<float>(),
          make_number_loops<I32>(),
          make_number_loops<double>(),
          make_number_loops<I64>(),
          make_number_loops<U64>(),
          sum_exponentials,
          sum_moments,
          rescale,
          scan<I32>,
          scan<I64>,
          scan<double>,
          scan_singles};
}

}  // namespace plait::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
