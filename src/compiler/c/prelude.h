// What the code of printer.hpp needs on every target. The target defines the rest after it, as
// overloads or templates:
//
//   plait_load<T>(address), plait_store<T>(address, value), and both with "_coherent" after the
//     name. T is a number, an address or a plait_vector, and need only have its lanes' alignment.
//   f32 plait_from_half(u16), u16 plait_to_half(f32)
//   For u16, as halves: plait_half_add, _sub, _mul and _fma. A target without its own can define
//     PLAIT_HALVES_IN_F32 before this text.
//   For f32 and f64: plait_fma, _abs, _min, _max (which ignore a NaN), _fmod, _rint, _trunc,
//   _floor,
//     _ceil, _sqrt, _rsqrt, _pow, _exp, _exp2, _log, _log2, _sin, _cos, _tan, _asin, _acos, _atan,
//     _atan2, _sinh, _cosh, _tanh, _asinh, _acosh and _atanh
//   For u32: plait_count_bits, _reverse_bits, _lowest_bit and _highest_bit. The last two give ~0u
//     for zero.
//   T plait_to_integer<T>(f32 or f64), for any of u8 to u64 and i8 to i64. The value is in range,
//     unless the target's Profile says that it saturates.
//   Atomics, which take a T* and give the old value: plait_atomic_load(p), _store(p, v),
//     _exchange(p, v), _compare_exchange(p, expected, v), _add, _and, _or, _xor, _min and _max.
//     T is u16, u32 or u64; for _min and _max also i16, i32 and i64; and for _add, _min and _max
//     also f32, f64 and plait_half. They are relaxed.
//   plait_fence(), which orders this thread's accesses for the whole device. It comes before and
//     after an atomic that is not relaxed.
//   printf
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef float f32;
typedef double f64;
typedef u8* address;

// A half, where an overload must tell it from an integer.
enum class plait_half : u16 {};

template <class T, int N>
struct plait_vector {
  T at[N];
};

template <class To, class From>
PLAIT_FUNCTION To plait_bits(From from) {
  return __builtin_bit_cast(To, from);
}

// An i8 or an i16 is promoted, and so takes the first.
PLAIT_FUNCTION u32 plait_unsigned(i32 value) { return u32(value); }
PLAIT_FUNCTION u64 plait_unsigned(i64 value) { return u64(value); }

PLAIT_FUNCTION void plait_fence();
template <class T>
PLAIT_FUNCTION T plait_then_fence(T value) {
  plait_fence();
  return value;
}

#ifdef PLAIT_HALVES_IN_F32
PLAIT_FUNCTION f32 plait_from_half(u16 half);
PLAIT_FUNCTION u16 plait_to_half(f32 value);
// An f32 has enough digits that rounding twice gives the nearest half for these three.
PLAIT_FUNCTION u16 plait_half_add(u16 a, u16 b) {
  return plait_to_half(plait_from_half(a) + plait_from_half(b));
}
PLAIT_FUNCTION u16 plait_half_sub(u16 a, u16 b) {
  return plait_to_half(plait_from_half(a) - plait_from_half(b));
}
PLAIT_FUNCTION u16 plait_half_mul(u16 a, u16 b) {
  return plait_to_half(plait_from_half(a) * plait_from_half(b));
}
// The product is exact, and the sum is rounded twice.
PLAIT_FUNCTION u16 plait_half_fma(u16 a, u16 b, u16 c) {
  return plait_to_half(plait_from_half(a) * plait_from_half(b) + plait_from_half(c));
}
#endif
