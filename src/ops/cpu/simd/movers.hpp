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

  static HWY_INLINE void step(const From* from, To* to) {
    const Tag<Wide> wide;
    const hn::Rebind<std::conditional_t<std::is_same_v<To, bool>, U8, To>, Tag<Wide>> tag;
    if constexpr (std::is_same_v<To, bool> && std::is_same_v<From, double>) {
      const auto truth =
          hn::IfThenZeroElse(hn::Eq(widen(wide, from), hn::Zero(wide)), hn::Set(wide, 1));
      hn::StoreU(hn::DemoteTo(tag, hn::DemoteTo(hn::Rebind<I32, Tag<Wide>>(), truth)), tag,
                 as<U8>(to));
    } else if constexpr (std::is_same_v<To, bool>) {
      const auto zero = hn::RebindMask(Tag<U32>(), hn::Eq(widen(wide, from), hn::Zero(wide)));
      const auto truth = hn::IfThenZeroElse(zero, hn::Set(Tag<U32>(), 1));
      hn::StoreU(hn::TruncateTo(tag, truth), tag, as<U8>(to));
    } else if constexpr (std::is_same_v<From, float> && std::is_integral_v<To>) {
      const auto x = widen(Tag<float>(), from);
      const auto whole = hn::ConvertTo(Tag<I32>(), hn::IfThenZeroElse(hn::IsNaN(x), x));
      if constexpr (sizeof(To) == 4) {
        hn::StoreU(whole, tag, to);
      } else {
        hn::StoreU(hn::DemoteTo(tag, whole), tag, to);
      }
    } else if constexpr (sizeof(From) <= sizeof(To)) {
      hn::StoreU(widen(tag, from), tag, to);
    } else if constexpr (std::is_integral_v<To>) {
      const hn::RebindToUnsigned<decltype(tag)> bits;
      hn::StoreU(hn::BitCast(tag, hn::TruncateTo(bits, widen(Tag<U32>(), from))), tag, to);
    } else if constexpr (std::is_same_v<From, double> && sizeof(To) == 2) {
      const hn::Rebind<float, Tag<Wide>> floats;
      const auto bits = rounded_to_odd<38>(widen(Tag<std::uint64_t>(), from));
      hn::StoreU(hn::DemoteTo(tag, hn::DemoteTo(floats, hn::BitCast(wide, bits))), tag, to);
    } else if constexpr (std::is_same_v<From, I32> && std::is_same_v<To, Bf16>) {
      const auto x = widen(wide, from);
      const auto fits = hn::Eq(hn::ShiftRight<24>(x), hn::ShiftRight<31>(x));
      const auto exact = hn::ConvertTo(Tag<float>(), hn::IfThenElse(fits, x, rounded_to_odd<8>(x)));
      hn::StoreU(hn::DemoteTo(tag, exact), tag, to);
    } else {
      using Floating = std::conditional_t<sizeof(From) == 8, double, float>;
      hn::StoreU(hn::DemoteTo(tag, widen(Tag<Floating>(), from)), tag, to);
    }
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
      PLAIT_UNROLL for (int bit = 0; bit < __builtin_ctz(kSide); ++bit) {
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
  add_conversions<I8, I32, float, double>(movers);
  add_conversions<U8, I32, float, double>(movers);
  add_conversions<I16, I32, float, double>(movers);
  add_conversions<U16, I32, float, double>(movers);
  add_conversions<F16, float, double>(movers);
  add_conversions<Bf16, float, double>(movers);
  add_conversions<I32, bool, I8, U8, I16, U16, F16, Bf16, float, double>(movers);
  add_conversions<float, bool, I8, U8, I16, U16, I32, F16, Bf16, double>(movers);
  add_conversions<double, bool, F16, Bf16, float>(movers);
  const auto row = [&](DType type) -> auto& { return movers.convert[static_cast<int>(type)]; };
  row(DType::boolean) = row(DType::u8);
  return movers;
}

}  // namespace plait::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
