// Element-wise operations. Inputs broadcast to the output's shape by NumPy's rules, and the output
// may be the very same view as an input.
//
// Views hold any integer or floating type or bool, and may differ. An operation computes in f64 if
// any view is f64, and in f32 if any is floating. Otherwise it is exact, and its result wraps into
// the output's type. Only casts and comparisons take floating inputs to an integer output.
//
// A number counts as an integer if it is whole and fits i32, or beside a view of u32, i64 or u64 if
// it fits 64 bits. Any other is rounded to the type that the operation computes in. In a cast, a
// number outside i32 saturates.
//
// Integers keep their digits beside floats. Comparisons are exact, and so are sums and differences
// of 64-bit integers, until their one rounding into a floating output. Any other operation with a
// 64-bit integer, or that would show the rounding of a 32-bit one, computes in f64. A device
// without f64 rounds the integer to f32 instead, except for a 32-bit one in add and subtract.
//
// On Vulkan and WebGPU, divide is accurate only while the divisor and its reciprocal are normal
// numbers.
#pragma once

#include <cstdint>
#include <type_traits>

#include <plait/api.hpp>
#include <plait/buffer.hpp>
#include <plait/commands.hpp>

namespace plait::ops {

/// A view, or a number that stands for all its elements. It refers to the view without holding it.
class Operand {
 public:
  Operand(const AnyBuffer& view) : view_(&view) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Operand(T number) : number_(static_cast<double>(number)), is_integer_(std::is_integral_v<T>) {
    if constexpr (std::is_integral_v<T>) bits_ = static_cast<std::uint64_t>(+number);
  }
  Operand(f16 number) : number_(number) {}
  Operand(bf16 number) : number_(number) {}

  bool is_view() const { return view_ != nullptr; }
  const AnyBuffer& view() const { return *view_; }
  /// An integer past 2^53 is rounded here, but not in `bits`.
  double number() const { return number_; }
  /// Whether it was made of an integer type.
  bool is_integer() const { return is_integer_; }
  /// Of such an integer, in two's complement.
  std::uint64_t bits() const { return bits_; }

 private:
  const AnyBuffer* view_ = nullptr;
  double number_ = 0;
  std::uint64_t bits_ = 0;
  bool is_integer_ = false;
};

/// The bits of any type. Unlike Commands::copy it broadcasts, and is fast for a transposed view.
PLAIT_API void copy(Commands& list, const AnyBuffer& x, const AnyBuffer& out);
/// From any type to any other. What becomes a float is rounded once, to nearest even. A float
/// becomes an integer by dropping its fraction, saturating, and NaN becomes 0. An integer wraps.
PLAIT_API void cast(Commands& list, const Operand& x, const AnyBuffer& out);

PLAIT_API void add(Commands& list, const Operand& a, const Operand& b, const AnyBuffer& out);
PLAIT_API void subtract(Commands& list, const Operand& a, const Operand& b, const AnyBuffer& out);
PLAIT_API void multiply(Commands& list, const Operand& a, const Operand& b, const AnyBuffer& out);
/// Integers round towards zero, and give 0 if `b` is 0.
PLAIT_API void divide(Commands& list, const Operand& a, const Operand& b, const AnyBuffer& out);
/// a * b + c, which may be rounded once or twice.
PLAIT_API void multiply_add(Commands& list, const Operand& a, const Operand& b, const Operand& c,
                            const AnyBuffer& out);
PLAIT_API void negate(Commands& list, const Operand& x, const AnyBuffer& out);
PLAIT_API void abs(Commands& list, const Operand& x, const AnyBuffer& out);
PLAIT_API void sign(Commands& list, const Operand& x, const AnyBuffer& out);
PLAIT_API void floor(Commands& list, const Operand& x, const AnyBuffer& out);
PLAIT_API void ceil(Commands& list, const Operand& x, const AnyBuffer& out);
/// Ties go to even.
PLAIT_API void round(Commands& list, const Operand& x, const AnyBuffer& out);

// These give NaN if any input is NaN.
PLAIT_API void minimum(Commands& list, const Operand& a, const Operand& b, const AnyBuffer& out);
PLAIT_API void maximum(Commands& list, const Operand& a, const Operand& b, const AnyBuffer& out);
PLAIT_API void clamp(Commands& list, const Operand& x, const Operand& low, const Operand& high,
                     const AnyBuffer& out);
PLAIT_API void relu(Commands& list, const Operand& x, const AnyBuffer& out);

// These give 0 or 1 in any type. Whatever is not zero is true, and NaN is unequal to everything.
PLAIT_API void equal(Commands& list, const Operand& a, const Operand& b, const AnyBuffer& out);
PLAIT_API void not_equal(Commands& list, const Operand& a, const Operand& b, const AnyBuffer& out);
PLAIT_API void less(Commands& list, const Operand& a, const Operand& b, const AnyBuffer& out);
PLAIT_API void less_equal(Commands& list, const Operand& a, const Operand& b, const AnyBuffer& out);
PLAIT_API void greater(Commands& list, const Operand& a, const Operand& b, const AnyBuffer& out);
PLAIT_API void greater_equal(Commands& list, const Operand& a, const Operand& b,
                             const AnyBuffer& out);
PLAIT_API void logical_and(Commands& list, const Operand& a, const Operand& b,
                           const AnyBuffer& out);
PLAIT_API void logical_or(Commands& list, const Operand& a, const Operand& b, const AnyBuffer& out);
PLAIT_API void logical_not(Commands& list, const Operand& x, const AnyBuffer& out);
PLAIT_API void is_nan(Commands& list, const Operand& x, const AnyBuffer& out);

/// `a` where the condition is true, and `b` elsewhere.
PLAIT_API void select(Commands& list, const Operand& condition, const Operand& a, const Operand& b,
                      const AnyBuffer& out);

/// Into an integer output, a negative power rounds towards zero, and is 0 if `a` is 0.
PLAIT_API void power(Commands& list, const Operand& a, const Operand& b, const AnyBuffer& out);

// These need a floating output.
PLAIT_API void sqrt(Commands& list, const Operand& x, const AnyBuffer& out);
PLAIT_API void rsqrt(Commands& list, const Operand& x, const AnyBuffer& out);
PLAIT_API void exp(Commands& list, const Operand& x, const AnyBuffer& out);
PLAIT_API void log(Commands& list, const Operand& x, const AnyBuffer& out);
PLAIT_API void sin(Commands& list, const Operand& x, const AnyBuffer& out);
PLAIT_API void cos(Commands& list, const Operand& x, const AnyBuffer& out);
PLAIT_API void tan(Commands& list, const Operand& x, const AnyBuffer& out);
PLAIT_API void tanh(Commands& list, const Operand& x, const AnyBuffer& out);
PLAIT_API void erf(Commands& list, const Operand& x, const AnyBuffer& out);
PLAIT_API void sigmoid(Commands& list, const Operand& x, const AnyBuffer& out);
PLAIT_API void silu(Commands& list, const Operand& x, const AnyBuffer& out);
PLAIT_API void gelu(Commands& list, const Operand& x, const AnyBuffer& out);
/// The approximation of GELU through tanh.
PLAIT_API void gelu_tanh(Commands& list, const Operand& x, const AnyBuffer& out);

}  // namespace plait::ops
