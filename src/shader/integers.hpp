// Integer operations on the host, with the results that kernels get.
#pragma once

#include <cstdint>
#include <optional>

#include "shader/type.hpp"

namespace plait::shader {

inline std::int64_t sign_extended(std::uint64_t bits, Word width) {
  return static_cast<std::int64_t>(bits << (64 - width)) >> (64 - width);
}

/// The operands have `width` bits, and zeroes above those. The caller cuts the result to its own
/// width. Empty if `op` is no operation on one or two integers or bools.
inline std::optional<std::uint64_t> integer_result(Op op, std::uint64_t a, std::uint64_t b,
                                                   Word width) {
  using enum spv::Op;
  const std::int64_t sa = sign_extended(a, width), sb = sign_extended(b, width);
  switch (op) {
      // clang-format off
    case OpIAdd: return a + b;
    case OpISub: return a - b;
    case OpIMul: return a * b;
    case OpUDiv: return b == 0 ? a : a / b;
    case OpUMod: return b == 0 ? 0 : a % b;
    case OpSDiv: return sb == 0 ? a : sb == -1 ? 0 - a : std::uint64_t(sa / sb);
    case OpSRem: return sb == 0 || sb == -1 ? 0 : sa % sb;
    case OpSMod: return sb == 0 || sb == -1 || sa % sb == 0 ? 0 : sa % sb + ((sa ^ sb) < 0 ? sb : 0);
    case OpShiftLeftLogical: return a << b % width;
    case OpShiftRightLogical: return a >> b % width;
    case OpShiftRightArithmetic: return sa >> b % width;
    case OpBitwiseAnd: case OpLogicalAnd: return a & b;
    case OpBitwiseOr: case OpLogicalOr: return a | b;
    case OpBitwiseXor: return a ^ b;
    case OpIEqual: case OpLogicalEqual: return a == b;
    case OpINotEqual: case OpLogicalNotEqual: return a != b;
    case OpULessThan: return a < b;
    case OpULessThanEqual: return a <= b;
    case OpUGreaterThan: return a > b;
    case OpUGreaterThanEqual: return a >= b;
    case OpSLessThan: return sa < sb;
    case OpSLessThanEqual: return sa <= sb;
    case OpSGreaterThan: return sa > sb;
    case OpSGreaterThanEqual: return sa >= sb;
    case OpSNegate: return 0 - a;
    case OpNot: return ~a;
    case OpLogicalNot: return a ^ 1;
    case OpUConvert: return a;
    case OpSConvert: return sa;
    default: return std::nullopt;
      // clang-format on
  }
}

}  // namespace plait::shader
