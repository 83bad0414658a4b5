// Conversion, transposition and interleaving of dense memory.
#pragma once

#include "ops/cpu/simd/lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::ops::cpu::HWY_NAMESPACE {

// Replaces the low bits by one above them that says whether any was set. A float holds what is
// left, and rounds to f16 or bf16 as the whole would.
template <int kDropped, class V>
HWY_INLINE V rounded_to_odd(V bits) {
  const V low = hn::Set(hn::DFromV<V>(), (hn::TFromV<V>{1} << kDropped) - 1);
  return hn::AndNot(low, hn::Or(bits, hn::Add(hn::And(bits, low), low)));
}

// Floats round to nearest even, and saturate as integers, where NaN is 0. Integers wrap.
template <class From, class To>
struct Conversion {
  using Wide = std::conditional_t<(sizeof(From) > sizeof(To)), From, To>;
  static constexpr Index kStep = kLanes<Wide>;

  using Stored = std::conditional_t<std::is_same_v<To, bool>, U8, To>;
  using Real = std::conditional_t<sizeof(Wide) == 8, double, float>;
  using D = hn::Rebind<Stored, Tag<Wide>>;

  static HWY_INLINE hn::Vec<D> integers_of(Vec<Real> given) {
    const Vec<Real> x = hn::IfThenZeroElse(hn::IsNaN(given), given);
    if constexpr (sizeof(To) == sizeof(Real)) {
      return hn::ConvertTo(D(), x);
    } else if constexpr (sizeof(Real) == 4) {
      return hn::DemoteTo(D(), hn::ConvertTo(Tag<I32>(), x));
    } else if constexpr (sizeof(To) == 4) {
      return hn::DemoteTo(D(), x);
    } else {
      return hn::DemoteTo(D(), hn::DemoteTo(hn::Rebind<I32, D>(), x));
    }
  }

  static HWY_INLINE hn::Vec<D> floats_of(Vec<Real> x) {
    if constexpr (sizeof(To) == sizeof(Real)) {
      return x;
    } else if constexpr (sizeof(To) == 2 && sizeof(Real) == 8) {
      const auto odd = hn::BitCast(Tag<Real>(), rounded_to_odd<38>(hn::BitCast(Tag<U64>(), x)));
      return hn::DemoteTo(D(), hn::DemoteTo(hn::Rebind<float, D>(), odd));
    } else {
      return hn::DemoteTo(D(), x);
    }
  }

  // Where a Real would round an integer a first time, it gets one that is rounded to odd.
  static HWY_INLINE Vec<Real> real_of(Vec<From> x) {
    constexpr int kDropped = sizeof(Real) == 8 ? 11 : 8, kKept = 8 * sizeof(Real) - kDropped;
    if constexpr (sizeof(To) == sizeof(Real)) return hn::ConvertTo(Tag<Real>(), x);
    auto sign = hn::Zero(Tag<From>());
    if constexpr (std::is_signed_v<From>) sign = hn::BroadcastSignBit(x);
    const auto fits = hn::Eq(hn::ShiftRight<kKept>(x), sign);
    return hn::ConvertTo(Tag<Real>(), hn::IfThenElse(fits, x, rounded_to_odd<kDropped>(x)));
  }

  static HWY_INLINE hn::Vec<D> converted(const From* from) {
    const Tag<Wide> wide;
    const hn::RebindToUnsigned<Tag<Wide>> bits;
    constexpr bool kFromInteger = std::is_integral_v<From>, kToInteger = std::is_integral_v<To>;
    if constexpr (std::is_same_v<To, bool>) {
      const auto zero = hn::RebindMask(bits, hn::Eq(widen(wide, from), hn::Zero(wide)));
      return hn::TruncateTo(D(), hn::IfThenZeroElse(zero, hn::Set(bits, 1)));
    } else if constexpr (!kFromInteger && kToInteger) {
      return integers_of(widen(Tag<Real>(), from));
    } else if constexpr (kFromInteger && !kToInteger && sizeof(From) >= sizeof(To)) {
      return floats_of(real_of(hn::LoadU(Tag<From>(), from)));
    } else if constexpr (sizeof(From) <= sizeof(To)) {
      return widen(D(), from);
    } else if constexpr (kToInteger) {
      return hn::BitCast(D(), hn::TruncateTo(hn::RebindToUnsigned<D>(), widen(bits, from)));
    } else {
      return floats_of(hn::LoadU(wide, from));
    }
  }

  static HWY_INLINE void step(const From* from, To* to) {
    hn::StoreU(converted(from), D(), as<Stored>(to));
  }

  static void run(const std::byte* from, std::byte* to, Index count) {
    if (count < kStep) {
      std::byte in[kStep * sizeof(From)] = {}, out[kStep * sizeof(To)];
      std::memcpy(in, from, count * sizeof(From));
      step(as<From>(in), as<To>(out));
      std::memcpy(to, out, count * sizeof(To));
      return;
    }
    const Index last = count - kStep;
    for (Index at = 0; at < last; at += kStep) step(as<From>(from) + at, as<To>(to) + at);
    step(as<From>(from) + last, as<To>(to) + last);
  }
};

// Interleaving the two halves of a square, as often as its side has bits, transposes it.
template <class T>
void transpose(const std::byte* from, Index from_step, std::byte* to, Index to_step, Index rows,
               Index columns) {
  constexpr int kSide = kLanes<T>;
  const Tag<T> tag;
  for (Index row = 0; row < rows; row += kSide) {
    for (Index column = 0; column < columns; column += kSide) {
      Vec<T> square[kSide], next[kSide];
      const std::byte* source = from + row * from_step + column * kBytes<T>;
      PLAIT_UNROLL for (int i = 0; i < kSide; ++i) {
        square[i] = hn::LoadU(tag, as<T>(source + i * from_step));
      }
      PLAIT_UNROLL for (int bit = 0; bit < kLog2<kSide>; ++bit) {
        PLAIT_UNROLL for (int i = 0; i < kSide / 2; ++i) {
          next[2 * i] = hn::InterleaveWholeLower(tag, square[i], square[i + kSide / 2]);
          next[2 * i + 1] = hn::InterleaveWholeUpper(tag, square[i], square[i + kSide / 2]);
        }
        PLAIT_UNROLL for (int i = 0; i < kSide; ++i) square[i] = next[i];
      }
      std::byte* target = to + column * to_step + row * kBytes<T>;
      PLAIT_UNROLL for (int i = 0; i < kSide; ++i) {
        hn::StoreU(square[i], tag, as<T>(target + i * to_step));
      }
    }
  }
}

template <class T>
void interleave(const Interleaving& given) {
  using Unit = std::conditional_t<sizeof(T) == 8, T, U32>;
  const Tag<Unit> tag;
  const Interleaving lines = given;
  std::byte* tile = lines.to;
  for (Index first = 0; first < lines.columns; first += lines.tile_columns, tile += lines.to_step) {
    for (Index column = 0; column < lines.tile_columns; column += kLanes<Unit>) {
      const std::byte* from = lines.from + (first + column) * kBytes<T>;
      auto units = widen(tag, as<T>(from));
      PLAIT_UNROLL for (int part = 1; part < kBytes<Unit> / kBytes<T>; ++part) {
        const auto next = widen(tag, as<T>(from + part * lines.from_step));
        units = hn::Or(units, hn::ShiftLeftSame(next, part * 8 * kBytes<T>));
      }
      hn::StoreU(units, tag, as<Unit>(tile) + column);
    }
  }
}

template <class From, class... To>
constexpr void add_conversions(Movers& movers) {
  auto& row = movers.convert[static_cast<std::size_t>(kDType<From>)];
  ((row[static_cast<std::size_t>(kDType<To>)] = Conversion<From, To>::run), ...);
}

constexpr Movers make_movers() {
  Movers movers = {
      .transpose4 = transpose<U32>,
      .transpose8 = transpose<std::uint64_t>,
      .interleave = {interleave<U8>, interleave<U16>, interleave<U32>, interleave<std::uint64_t>}};
  add_conversions<I8, I32, I64, float, double>(movers);
  add_conversions<U8, I32, I64, float, double>(movers);
  add_conversions<I16, I32, I64, float, double>(movers);
  add_conversions<U16, I32, I64, float, double>(movers);
  add_conversions<U32, I64, float, double>(movers);
  add_conversions<F16, I64, U64, float, double>(movers);
  add_conversions<Bf16, I64, U64, float, double>(movers);
  add_conversions<I32, bool, U8, U16, I64, F16, Bf16, float, double>(movers);
  add_conversions<I64, bool, U8, U16, U32, F16, Bf16, float, double>(movers);
  add_conversions<U64, F16, Bf16, float, double>(movers);
  add_conversions<float, bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, Bf16, double>(movers);
  add_conversions<double, bool, I8, U8, I16, U16, I32, U32, I64, U64, F16, Bf16, float>(movers);
  auto& table = movers.convert;
  const auto at = [](DType type) { return static_cast<std::size_t>(type); };
  // Integers wrap. So the sign of their new type changes no bit, nor that of the old if it is
  // wider.
  for (std::size_t from = at(DType::i8); from <= at(DType::i64); ++from) {
    for (std::size_t to = at(DType::i8); to <= at(DType::i64); to += 2) {
      const Convert either = table[from][to] != nullptr ? table[from][to] : table[from][to + 1];
      table[from][to] = table[from][to + 1] = either;
    }
  }
  for (std::size_t to = at(DType::boolean); to <= at(DType::u32); ++to) {
    table[at(DType::u64)][to] = table[at(DType::i64)][to];
  }
  table[at(DType::boolean)] = table[at(DType::u8)];
  return movers;
}

}  // namespace plait::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
