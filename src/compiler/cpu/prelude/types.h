// The types that Slang's output names, all with the host's C layout. The prelude includes no
// header, because parsing one takes longer than compiling a typical kernel.

#define __device__
#define __host__
#define SLANG_INFINITY __builtin_inff()
#define PLAIT_INLINE inline __attribute__((always_inline))

using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned;
using longlong = long long;
using ulonglong = unsigned long long;
using int32_t = int;
using uint32_t = uint;
using int64_t = longlong;
using uint64_t = ulonglong;
using size_t = __SIZE_TYPE__;

template <class T>
PLAIT_INLINE T plait_load(const void* address) {
  T value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}

template <class To, class From>
PLAIT_INLINE To slang_bit_cast(From value) {
  return plait_load<To>(&value);
}

template <class T>
PLAIT_INLINE T __ldg(const T* address) {
  return *address;
}

// Integer division traps on a zero divisor and on overflow, where a GPU only gives some value. So
// `a / b` arrives as `a / plait_divide / b`, which groups in the same way, and `%` likewise.
constexpr struct PlaitDivide {
} plait_divide;

template <class T>
struct PlaitDividend {
  T value;
};

template <class T>
PLAIT_INLINE PlaitDividend<T> operator/(T a, PlaitDivide) {
  return {a};
}
template <class T>
PLAIT_INLINE PlaitDividend<T> operator%(T a, PlaitDivide) {
  return {a};
}

template <class T>
PLAIT_INLINE T plait_quotient(T a, T b) {
  return a / b;
}
template <class T>
PLAIT_INLINE T plait_remainder(T a, T b) {
  return a % b;
}
PLAIT_INLINE float plait_remainder(float a, float b) { return __builtin_fmodf(a, b); }
PLAIT_INLINE double plait_remainder(double a, double b) { return __builtin_fmod(a, b); }

#define PLAIT_DIVISION(T)                                       \
  PLAIT_INLINE T plait_quotient(T a, T b) {                     \
    return T(-1) < 0 && b == T(-1) ? -a : a / (b == 0 ? 1 : b); \
  }                                                             \
  PLAIT_INLINE T plait_remainder(T a, T b) {                    \
    return b == 0 || (T(-1) < 0 && b == T(-1)) ? 0 : a % b;     \
  }
PLAIT_DIVISION(int)
PLAIT_DIVISION(uint)
PLAIT_DIVISION(longlong)
PLAIT_DIVISION(ulonglong)

template <class T, class U>
PLAIT_INLINE auto operator/(PlaitDividend<T> a, U b) {
  using Common = decltype(a.value + b);
  return plait_quotient(Common(a.value), Common(b));
}
template <class T, class U>
PLAIT_INLINE auto operator%(PlaitDividend<T> a, U b) {
  using Common = decltype(a.value + b);
  return plait_remainder(Common(a.value), Common(b));
}

// An integer of 8 or 16 bits. Slang nests their arithmetic as if C++ did not promote it to int.
template <class T>
struct PlaitNarrow {
  T value;

  PlaitNarrow() = default;
  template <class U, class = decltype(T(U()))>
  PLAIT_INLINE constexpr PlaitNarrow(U from) : value(T(from)) {}
  PLAIT_INLINE constexpr operator T() const { return value; }
  PLAIT_INLINE PlaitNarrow operator-() const { return -value; }
  PLAIT_INLINE PlaitNarrow operator~() const { return ~value; }
};

template <class T>
struct PlaitLiteral {};
template <>
struct PlaitLiteral<int> {
  using Type = int;
};
template <>
struct PlaitLiteral<uint> {
  using Type = uint;
};

// The other operand is of the same type, or is a literal or a shift's count.
#define PLAIT_NARROW_LEFT(op, result)                                     \
  template <class T, class U, class = decltype(int(U()))>                 \
  PLAIT_INLINE PlaitNarrow<T> operator op(PlaitNarrow<T> left, U right) { \
    const int a = left.value, b = right;                                  \
    return result;                                                        \
  }
#define PLAIT_NARROW(op, result)                                          \
  PLAIT_NARROW_LEFT(op, result)                                           \
  template <class T, class U, class = typename PlaitLiteral<U>::Type>     \
  PLAIT_INLINE PlaitNarrow<T> operator op(U left, PlaitNarrow<T> right) { \
    return PlaitNarrow<T>(left) op right;                                 \
  }
PLAIT_NARROW(+, a + b)
PLAIT_NARROW(-, a - b)
PLAIT_NARROW(*, (a * b))
PLAIT_NARROW(/, plait_quotient(a, b))
PLAIT_NARROW(%, plait_remainder(a, b))
PLAIT_NARROW(&, (a & b))
PLAIT_NARROW(|, a | b)
PLAIT_NARROW(^, a ^ b)
PLAIT_NARROW_LEFT(<<, a << b)
PLAIT_NARROW_LEFT(>>, a >> b)

using int8_t = PlaitNarrow<char>;
using uint8_t = PlaitNarrow<uchar>;
using int16_t = PlaitNarrow<short>;
using uint16_t = PlaitNarrow<ushort>;

// The 16-bit floats. Their conversions have no branches and no tables, so they vectorise.

struct PlaitHalfFormat {
  static PLAIT_INLINE float widen(uint bits) {
    const uint rest = (bits & 0x7fff) << 13;
    const uint normal = rest + (rest >= 0x0f800000 ? 0x70000000 : 0x38000000);
    const uint tiny = slang_bit_cast<uint>(float(int(bits & 0x3ff)) * 0x1p-24f);
    return slang_bit_cast<float>((rest < 0x00800000 ? tiny : normal) | (bits & 0x8000) << 16);
  }
  static PLAIT_INLINE ushort narrow(float value) {
    const uint bits = slang_bit_cast<uint>(value);
    const uint rest = bits & 0x7fffffff;
    // Next to one half, a float's last place is worth 2^-24, so the adder does the rounding.
    const uint tiny = slang_bit_cast<uint>(slang_bit_cast<float>(rest) + 0.5f) - 0x3f000000;
    const uint normal = (rest - 0x38000000 + 0xfff + (rest >> 13 & 1)) >> 13;
    const uint finite = rest < 0x38800000 ? tiny : normal;
    const uint huge = rest > 0x7f800000 ? 0x7e00 : 0x7c00;
    return (rest >= 0x47800000 ? huge : finite) | (bits >> 16 & 0x8000);
  }
};

struct PlaitBrainFormat {
  static PLAIT_INLINE float widen(uint bits) { return slang_bit_cast<float>(bits << 16); }
  static PLAIT_INLINE ushort narrow(float value) {
    const uint bits = slang_bit_cast<uint>(value);
    return (value != value ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

// Rounds to odd, after which rounding to fewer bits gives what rounding once would.
PLAIT_INLINE float plait_round_to_odd(double value) {
  const float nearest = float(value);
  const uint inward = __builtin_fabs(nearest) > __builtin_fabs(value);
  return slang_bit_cast<float>((slang_bit_cast<uint>(nearest) - inward) | (nearest != value));
}

template <class Format>
struct PlaitShortFloat {
  using Self = PlaitShortFloat;
  ushort bits;

  PlaitShortFloat() = default;
  PLAIT_INLINE PlaitShortFloat(float value) : bits(Format::narrow(value)) {}
  template <class T>
  PLAIT_INLINE explicit PlaitShortFloat(T value) : Self(plait_round_to_odd(double(value))) {}
  template <class T, class = decltype(T() + 1)>  // Numbers only.
  PLAIT_INLINE explicit operator T() const {
    return T(wide());
  }
  PLAIT_INLINE float wide() const { return Format::widen(bits); }
  PLAIT_INLINE Self operator-() const { return slang_bit_cast<Self>(ushort(bits ^ 0x8000)); }
  PLAIT_INLINE Self operator%(Self b) const { return __builtin_fmodf(wide(), b.wide()); }

#define PLAIT_WIDENED(Result, op) \
  PLAIT_INLINE Result operator op(Self b) const { return wide() op b.wide(); }
  PLAIT_WIDENED(Self, +)
  PLAIT_WIDENED(Self, -)
  PLAIT_WIDENED(Self, *)
  PLAIT_WIDENED(Self, /)
  PLAIT_WIDENED(bool, ==)
  PLAIT_WIDENED(bool, !=)
  PLAIT_WIDENED(bool, <)
  PLAIT_WIDENED(bool, <=)
  PLAIT_WIDENED(bool, >)
  PLAIT_WIDENED(bool, >=)
};

using __half = PlaitShortFloat<PlaitHalfFormat>;
using __nv_bfloat16 = PlaitShortFloat<PlaitBrainFormat>;

PLAIT_INLINE uint16_t __half_as_ushort(__half value) { return value.bits; }
PLAIT_INLINE int16_t __half_as_short(__half value) { return value.bits; }
PLAIT_INLINE __half __ushort_as_half(ushort bits) { return slang_bit_cast<__half>(bits); }
PLAIT_INLINE __half __short_as_half(short bits) { return slang_bit_cast<__half>(bits); }
PLAIT_INLINE float __half2float(__half value) { return value.wide(); }
PLAIT_INLINE __half __float2half(float value) { return value; }

template <class T>
PLAIT_INLINE T plait_printed(T value) {
  return value;
}
template <class T>
PLAIT_INLINE T plait_printed(PlaitNarrow<T> value) {
  return value;
}
template <class Format>
PLAIT_INLINE float plait_printed(PlaitShortFloat<Format> value) {
  return value.wide();
}
template <class... T>
PLAIT_INLINE void printf(const char* format, T... values) {
  __builtin_printf(format, plait_printed(values)...);
}

template <class T, size_t N>
struct FixedArray {
  T m_data[N];
  PLAIT_INLINE T& operator[](size_t index) { return m_data[index]; }
  PLAIT_INLINE const T& operator[](size_t index) const { return m_data[index]; }
};

template <class T, int N>
struct Vector;
template <class T>
struct Vector<T, 1> {
  T x;
};
template <class T>
struct Vector<T, 2> {
  T x, y;
};
template <class T>
struct Vector<T, 3> {
  T x, y, z;
};
template <class T>
struct Vector<T, 4> {
  T x, y, z, w;
};

template <class T, int N>
PLAIT_INLINE T* _slang_vector_get_element_ptr(const Vector<T, N>* vector, int index) {
  return (T*)vector + index;
}
template <class T, int N>
PLAIT_INLINE T _slang_vector_get_element(Vector<T, N> vector, int index) {
  if constexpr (N > 3) vector.x = index == 3 ? vector.w : vector.x;
  if constexpr (N > 2) vector.x = index == 2 ? vector.z : vector.x;
  if constexpr (N > 1) vector.x = index == 1 ? vector.y : vector.x;
  return vector.x;
}

// Returns the Vector<R, N> whose component c is `component(c, ...)`.
#define PLAIT_EACH(R, component, ...)                        \
  Vector<R, N> result;                                       \
  result.x = component(x, __VA_ARGS__);                      \
  if constexpr (N > 1) result.y = component(y, __VA_ARGS__); \
  if constexpr (N > 2) result.z = component(z, __VA_ARGS__); \
  if constexpr (N > 3) result.w = component(w, __VA_ARGS__); \
  return result;
#define PLAIT_SAME(c, value) T(value)
#define PLAIT_PREFIX(c, op) op a.c
#define PLAIT_INFIX(c, op) a.c op b.c
#define PLAIT_CALL(c, function) function(a.c, b.c)
#define PLAIT_CHOICE(c, condition) condition.c ? a.c : b.c

template <class T, int N, class U>
PLAIT_INLINE Vector<T, N> plait_vector(U value) {
  PLAIT_EACH(T, PLAIT_SAME, value)
}
template <class T, int N, class... U>
PLAIT_INLINE Vector<T, N> plait_vector(U... values) {
  return {T(values)...};
}

#define PLAIT_VECTOR(name, T, N)                     \
  using name##N = Vector<T, N>;                      \
  template <class... U>                              \
  PLAIT_INLINE name##N make_##name##N(U... values) { \
    return plait_vector<T, N>(values...);            \
  }
#define PLAIT_VECTORS_OF(name, T) \
  PLAIT_VECTOR(name, T, 1)        \
  PLAIT_VECTOR(name, T, 2) PLAIT_VECTOR(name, T, 3) PLAIT_VECTOR(name, T, 4)
#define PLAIT_VECTORS(T) PLAIT_VECTORS_OF(T, T)
PLAIT_VECTORS(bool)
PLAIT_VECTORS_OF(char, int8_t)
PLAIT_VECTORS_OF(uchar, uint8_t)
PLAIT_VECTORS_OF(short, int16_t)
PLAIT_VECTORS_OF(ushort, uint16_t)
PLAIT_VECTORS(int)
PLAIT_VECTORS(uint)
PLAIT_VECTORS(longlong)
PLAIT_VECTORS(ulonglong)
PLAIT_VECTORS(__half)
PLAIT_VECTORS(__nv_bfloat16)
PLAIT_VECTORS(float)
PLAIT_VECTORS(double)

template <class T, int Rows, int N>
struct Matrix {
  Vector<T, N> rows[Rows];
  PLAIT_INLINE Vector<T, N>& operator[](size_t row) { return rows[row]; }
  PLAIT_INLINE const Vector<T, N>& operator[](size_t row) const { return rows[row]; }
};

// Returns the Matrix<R, Rows, N> whose row i is `row`.
#define PLAIT_EACH_ROW(R, row)                         \
  Matrix<R, Rows, N> result;                           \
  for (int i = 0; i < Rows; ++i) result.rows[i] = row; \
  return result;

// From its rows, from one number, or from all of them.
template <class T, int Rows, int N, class... U>
PLAIT_INLINE Matrix<T, Rows, N> makeMatrix(U... values) {
  if constexpr ((__is_same(U, Vector<T, N>) && ...)) {
    return {values...};
  } else if constexpr (sizeof...(U) == 1) {
    PLAIT_EACH_ROW(T, (plait_vector<T, N>(values...)))
  } else {
    return {T(values)...};
  }
}
template <class T, int Rows, int N, class U, int FromRows, int FromN>
PLAIT_INLINE Matrix<T, Rows, N> makeMatrix(Matrix<U, FromRows, FromN> from) {
  Matrix<T, Rows, N> result = {};
  for (int i = 0; i < Rows && i < FromRows; ++i) {
    for (int j = 0; j < N && j < FromN; ++j) {
      *_slang_vector_get_element_ptr(&result.rows[i], j) = T(_slang_vector_get_element(from[i], j));
    }
  }
  return result;
}

#define PLAIT_UNARY(R, op)                                            \
  template <class T, int N>                                           \
  PLAIT_INLINE Vector<R, N> operator op(Vector<T, N> a) {             \
    PLAIT_EACH(R, PLAIT_PREFIX, op)                                   \
  }                                                                   \
  template <class T, int Rows, int N>                                 \
  PLAIT_INLINE Matrix<R, Rows, N> operator op(Matrix<T, Rows, N> a) { \
    PLAIT_EACH_ROW(R, op a[i])                                        \
  }
#define PLAIT_ELEMENTWISE(R, name, component, ...)                                   \
  template <class T, class U, int N>                                                 \
  PLAIT_INLINE Vector<R, N> name(Vector<T, N> a, Vector<U, N> b) {                   \
    PLAIT_EACH(R, component, __VA_ARGS__)                                            \
  }                                                                                  \
  template <class T, class U, int Rows, int N>                                       \
  PLAIT_INLINE Matrix<R, Rows, N> name(Matrix<T, Rows, N> a, Matrix<U, Rows, N> b) { \
    PLAIT_EACH_ROW(R, name(a[i], b[i]))                                              \
  }
#define PLAIT_BINARY(R, op) PLAIT_ELEMENTWISE(R, operator op, PLAIT_INFIX, op)
PLAIT_UNARY(T, -)
PLAIT_UNARY(T, ~)
PLAIT_UNARY(bool, !)
PLAIT_BINARY(T, +)
PLAIT_BINARY(T, -)
PLAIT_BINARY(T, *)
PLAIT_BINARY(T, &)
PLAIT_BINARY(T, |)
PLAIT_BINARY(T, ^)
PLAIT_BINARY(T, <<)
PLAIT_BINARY(T, >>)
PLAIT_BINARY(bool, &&)
PLAIT_BINARY(bool, ||)
PLAIT_BINARY(bool, ==)
PLAIT_BINARY(bool, !=)
PLAIT_BINARY(bool, <)
PLAIT_BINARY(bool, <=)
PLAIT_BINARY(bool, >)
PLAIT_BINARY(bool, >=)
PLAIT_ELEMENTWISE(T, operator/, PLAIT_INFIX, / plait_divide /)
PLAIT_ELEMENTWISE(T, operator%, PLAIT_INFIX, % plait_divide %)

template <int N>
PLAIT_INLINE Vector<float, N> __half2float(Vector<__half, N> a) {
  PLAIT_EACH(float, PLAIT_PREFIX, (float))
}
template <int N>
PLAIT_INLINE Vector<__half, N> __float2half(Vector<float, N> a) {
  PLAIT_EACH(__half, PLAIT_PREFIX, (__half))
}

template <class T, class U>
PLAIT_INLINE T _slang_select(bool condition, T a, U b) {
  return condition ? a : T(b);
}
template <class T, int N>
PLAIT_INLINE Vector<T, N> _slang_select(Vector<bool, N> condition, Vector<T, N> a, Vector<T, N> b) {
  PLAIT_EACH(T, PLAIT_CHOICE, condition)
}
template <class T, int Rows, int N>
PLAIT_INLINE Matrix<T, Rows, N> _slang_select(Matrix<bool, Rows, N> condition, Matrix<T, Rows, N> a,
                                              Matrix<T, Rows, N> b) {
  PLAIT_EACH_ROW(T, _slang_select(condition[i], a[i], b[i]))
}

template <class T, int N, class U, int FromN>
PLAIT_INLINE Vector<T, N> _slang_vector_reshape(Vector<U, FromN> from) {
  return makeMatrix<T, 1, N>(Matrix<U, 1, FromN>{from})[0];
}

template <class T, int N>
PLAIT_INLINE T _slang_vector_dot(Vector<T, N> a, Vector<T, N> b) {
  T sum = a.x * b.x;
  for (int i = 1; i < N; ++i) sum = sum + _slang_vector_get_element(a * b, i);
  return sum;
}
