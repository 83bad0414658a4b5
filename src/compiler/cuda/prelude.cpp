#include "compiler/cuda/prelude.hpp"

#include <array>
#include <string_view>
#include <utility>

#include "base/error.hpp"
#include "compiler/strings.hpp"

namespace plait::compiler {
namespace {

using Edit = std::pair<std::string_view, std::string_view>;

// As of Slang 2026.12. A version that lacks the text is taken to have mended it.
constexpr auto kCorrections = std::to_array<Edit>({
    // Ties go to even.
    {"return ::roundf(f);", "return ::rintf(f);"},
    {"return ::round(f);", "return ::rint(f);"},
    // Only a signed number is inverted.
    {"    if ((int32_t)v < 0)\n        v = ~v;\n", ""},
    {"return U32_firstbithigh(uint32_t(v));", "return U32_firstbithigh(v < 0 ? ~v : v);"},
    // A match is with any other lane.
    {"__match_all_sync(mask, val, &pred), 0, 0, 0)", "__match_any_sync(mask, val), 0, 0, 0)"},
    {"matchBits & __match_all_sync(mask, src[i], &pred)",
     "matchBits & __match_any_sync(mask, src[i])"},
});

constexpr auto kPacking = std::to_array<Edit>({
    {"struct __align__(2) bool2", "struct bool2"},
    {"struct __align__(4) bool4", "struct bool4"},
    {"struct __align__(4) __half3", "struct __half3"},
    {"struct __align__(4) __half4", "struct __half4"},
    // Kernels use neither of these, and they would not compile with other vector types.
    {"__ldg((const char2*)ptr)", "*(const char2*)ptr"},
    {"__ldg((const char4*)ptr)", "*(const char4*)ptr"},
    {"\nSLANG_SURFACE_", "\n//"},
});

constexpr const char* kAdditions = R"(
#define _popc __popc  // WaveMultiPrefixCountBits misspells it.
// Slang emits calls of these, and does not define them.
#define PLAIT_INTEGER(Name, T)                                            \
  __device__ inline T Name##_fma(T a, T b, T c) { return a * b + c; }     \
  __device__ inline int Name##_sign(T a) { return (a > 0) - (a < 0); }
#define PLAIT_SHORT_INTEGER(Name, T, Wide)                                \
  PLAIT_INTEGER(Name, T)                                                  \
  __device__ inline T Name##_abs(T a) { return a < 0 ? -a : a; }          \
  __device__ inline T Name##_min(T a, T b) { return a < b ? a : b; }      \
  __device__ inline T Name##_max(T a, T b) { return a > b ? a : b; }      \
  __device__ inline uint Name##_firstbitlow(T a) { return Wide##_firstbitlow(a); }   \
  __device__ inline uint Name##_firstbithigh(T a) { return Wide##_firstbithigh(a); } \
  __device__ inline T Name##_reversebits(T a) { return __brev(a) >> (32 - 8 * sizeof(T)); }
PLAIT_SHORT_INTEGER(I8, int8_t, I32) PLAIT_SHORT_INTEGER(I16, int16_t, I32)
PLAIT_SHORT_INTEGER(U8, uint8_t, U32) PLAIT_SHORT_INTEGER(U16, uint16_t, U32)
PLAIT_INTEGER(I32, int32_t) PLAIT_INTEGER(I64, int64_t)
PLAIT_INTEGER(U32, uint32_t) PLAIT_INTEGER(U64, uint64_t)
#define F64_asinh ::asinh
#define F64_acosh ::acosh
#define F64_atanh ::atanh
#define PLAIT_COMPARE(op)                                                                 \
  template <class T, int R, int C>                                                        \
  __device__ Matrix<bool, R, C> operator op(Matrix<T, R, C> a, Matrix<T, R, C> b) {       \
    Matrix<bool, R, C> result;                                                            \
    for (int row = 0; row < R; ++row) result.rows[row] = a.rows[row] op b.rows[row];      \
    return result;                                                                        \
  }
PLAIT_COMPARE(<) PLAIT_COMPARE(<=) PLAIT_COMPARE(==)
PLAIT_COMPARE(>) PLAIT_COMPARE(>=) PLAIT_COMPARE(!=)
)";

void insist(std::string& source, const Edit& edit) {
  const auto [from, to] = edit;
  if (source.find(from) == std::string::npos) {
    fail(Errc::unsupported,
         "its types need packed vectors, but this Slang's CUDA prelude has no '{}' to change",
         from);
  }
  source = replace_all(std::move(source), from, to);
}

// The conversions serve calls into NVIDIA's headers, which keep their own types.
std::string packed_vector_types() {
  constexpr auto kScalars = std::to_array<Edit>({{"char", "signed char"},
                                                 {"uchar", "unsigned char"},
                                                 {"short", "short"},
                                                 {"ushort", "unsigned short"},
                                                 {"int", "int"},
                                                 {"uint", "unsigned"},
                                                 {"longlong", "long long"},
                                                 {"ulonglong", "unsigned long long"},
                                                 {"float", "float"},
                                                 {"double", "double"}});
  std::string types;
  for (const auto& [name, scalar] : kScalars) {
    for (const auto& [count, lanes] : {std::pair{2, "x, y"}, {4, "x, y, z, w"}}) {
      types += text(R"(struct plait_{0}{1} {{
  {2} {3};
  __device__ operator {0}{1}() const {{ return {{{3}}}; }}
}};
#define {0}{1} plait_{0}{1}
#define make_{0}{1} plait_make_{0}{1}
)",
                    name, count, scalar, lanes);
    }
  }
  return types;
}

}  // namespace

std::string adapt_prelude(std::string prelude, Vectors vectors) {
  for (const auto& [from, to] : kCorrections) prelude = replace_all(std::move(prelude), from, to);
  if (vectors == Vectors::packed) {
    for (const Edit& edit : kPacking) insist(prelude, edit);
    const std::string after_includes = "#ifndef SLANG_OFFSET_OF";
    insist(prelude, {after_includes, packed_vector_types() + after_includes});
  }
  return prelude + kAdditions;
}

}  // namespace plait::compiler
