#include "shader/passes/vector_math.hpp"

#include <span>

namespace plait::shader {
namespace {

using enum spv::Op;

class VectorMath {
 public:
  VectorMath(Builder& builder, const Instruction& instruction, const std::vector<Ids>& operands)
      : b_(builder), form_(builder.form), it_(instruction), in_(operands) {}

  Ids run() {
    if (it_.op == OpExtInst) return function();
    switch (it_.op) {
      case OpDot:
        return {dot(in_[0], in_[1])};
      case OpVectorTimesScalar:
      case OpMatrixTimesScalar:
        return it_.type->is_composite() ? scaled(in_[0], in_[1][0]) : Ids();
      case OpMatrixTimesVector:
      case OpMatrixTimesMatrix:
        return product(in_[0], in_[1], form_.type_of(it_[0])->count);
      case OpVectorTimesMatrix:
        return product(in_[0], in_[1], in_[0].size());
      case OpOuterProduct:
        return product(in_[0], in_[1], 1);
      case OpTranspose:
        return transposed(in_[0], form_.type_of(it_[0])->count);
      case OpAny:
      case OpAll:
        return {reduce(it_.op == OpAny ? OpLogicalOr : OpLogicalAnd, in_[0])};
      case OpVectorShuffle:
        return shuffle();
      case OpVectorExtractDynamic:
        return form_.type_of(it_[0])->is_composite() ? Ids{lane_at(in_[0], in_[1][0])} : Ids();
      case OpVectorInsertDynamic:
        return it_.type->is_composite() ? with_lane(in_[0], in_[1][0], in_[2][0]) : Ids();
      case OpBitcast:
        if (in_[0].size() == it_.type->lanes()) return {};
        return regroup(in_[0], it_.type->scalar());
      case OpSDot:
      case OpUDot:
      case OpSUDot:
        return {integer_dot()};
      default:
        return {};
    }
  }

 private:
  Id arithmetic(Op op, Id a, Id b) {
    return b_.emit({.op = op, .type = form_.type_of(a), .operands = {a, b}, .exact = it_.exact});
  }
  Id times(Id a, Id b) { return arithmetic(OpFMul, a, b); }
  Id minus(Id a, Id b) { return arithmetic(OpFSub, a, b); }

  Id reduce(Op op, const Ids& values) {
    Id total = values.at(0);
    for (const Id value : std::span(values).subspan(1)) total = arithmetic(op, total, value);
    return total;
  }

  template <class Make>
  static Ids each(std::size_t count, const Make& make) {
    Ids result;
    for (std::size_t at = 0; at < count; ++at) result.push_back(make(at));
    return result;
  }
  Ids pairwise(Op op, const Ids& a, const Ids& b) {
    return each(a.size(), [&](std::size_t at) { return arithmetic(op, a[at], b.at(at)); });
  }
  Ids scaled(const Ids& a, Id factor) { return pairwise(OpFMul, a, Ids(a.size(), factor)); }
  Id dot(const Ids& a, const Ids& b) { return reduce(OpFAdd, pairwise(OpFMul, a, b)); }
  Id length(const Ids& a) {
    return a.size() == 1 ? b_.math(GLSLstd450FAbs, a) : b_.math(GLSLstd450Sqrt, {dot(a, a)});
  }

  // `a` has `inner` vectors, and each vector of `b` has that many lanes.
  Ids product(const Ids& a, const Ids& b, std::size_t inner) {
    const std::size_t lanes = a.size() / inner;
    return each(lanes * (b.size() / inner), [&](std::size_t at) {
      return reduce(OpFAdd, each(inner, [&](std::size_t k) {
                      return times(a[k * lanes + at % lanes], b[at / lanes * inner + k]);
                    }));
    });
  }

  static Ids transposed(const Ids& a, std::size_t vectors) {
    const std::size_t lanes = a.size() / vectors;
    return each(a.size(), [&](std::size_t at) { return a[at % vectors * lanes + at / vectors]; });
  }

  static Ids minor(const Ids& a, std::size_t side, std::size_t vector, std::size_t lane) {
    Ids rest;
    for (std::size_t at = 0; at < a.size(); ++at) {
      if (at / side != vector && at % side != lane) rest.push_back(a[at]);
    }
    return rest;
  }

  Id determinant(const Ids& a, std::size_t side) {
    if (side == 1) return a[0];
    Id total = 0;
    for (std::size_t lane = 0; lane < side; ++lane) {
      const Id term = times(a[lane], determinant(minor(a, side, 0, lane), side - 1));
      total = lane == 0 ? term : arithmetic(lane % 2 == 0 ? OpFAdd : OpFSub, total, term);
    }
    return total;
  }

  Ids inverse(const Ids& a, std::size_t side) {
    const Id whole = determinant(a, side);
    return each(a.size(), [&](std::size_t at) {
      const Id part = determinant(minor(a, side, at % side, at / side), side - 1);
      const bool odd = (at % side + at / side) % 2 != 0;
      return arithmetic(OpFDiv, odd ? b_.op(OpFNegate, form_.type_of(part), {part}) : part, whole);
    });
  }

  Ids shuffle() {
    Ids both = in_[0];
    both.insert(both.end(), in_[1].begin(), in_[1].end());
    return each(it_.type->count, [&](std::size_t at) {
      const Word lane = form_.literal_at(it_[2 + at]);
      return both[lane < both.size() ? lane : 0];
    });
  }

  Id is_lane(Id index, std::size_t lane) {
    return b_.compare(OpIEqual, index, b_.like(index, lane));
  }

  Id lane_at(const Ids& lanes, Id index) {
    Id chosen = lanes[0];
    for (std::size_t at = 1; at < lanes.size(); ++at) {
      chosen = b_.select(is_lane(index, at), lanes[at], chosen);
    }
    return chosen;
  }

  Ids with_lane(const Ids& lanes, Id value, Id index) {
    return each(lanes.size(),
                [&](std::size_t at) { return b_.select(is_lane(index, at), value, lanes[at]); });
  }

  // The same bits as scalars of another width, the lowest first.
  Ids regroup(const Ids& parts, const Type* to) {
    const Word from_bits = form_.type_of(parts[0])->bits;
    const Type* narrow = form_.types.integer(std::min(from_bits, to->bits));
    const Type* wide = form_.types.integer(std::max(from_bits, to->bits));
    const Word ratio = wide->bits / narrow->bits;
    const auto shift = [&](std::size_t at) {
      return form_.constant(wide, at % ratio * narrow->bits);
    };
    if (from_bits > to->bits) {
      return each(parts.size() * ratio, [&](std::size_t at) {
        const Id low =
            b_.binary(OpShiftRightLogical, b_.bitcast(parts[at / ratio], wide), shift(at));
        return b_.bitcast(b_.convert(low, narrow), to);
      });
    }
    return each(parts.size() / ratio, [&](std::size_t whole) {
      const Ids placed = each(ratio, [&](std::size_t at) {
        const Id bits = b_.convert(b_.bitcast(parts[whole * ratio + at], narrow), wide);
        return b_.binary(OpShiftLeftLogical, bits, shift(at));
      });
      return b_.bitcast(reduce(OpBitwiseOr, placed), to);
    });
  }

  // The fields of `bits` bits that a word holds, each extended to 32 bits.
  Ids fields(Id packed, Word bits, bool is_signed) {
    const Type* type = form_.types.integer(32, is_signed);
    return each(32 / bits, [&](std::size_t at) {
      return b_.op(is_signed ? OpBitFieldSExtract : OpBitFieldUExtract, type,
                   {b_.bitcast(packed, type), form_.u32(word(at) * bits), form_.u32(bits)});
    });
  }

  Id packed(const Ids& values, Word bits) {
    return reduce(OpBitwiseOr, each(values.size(), [&](std::size_t at) {
                    const Id low = b_.op(OpBitwiseAnd, form_.types.u32,
                                         {values[at], form_.u32((1U << bits) - 1)});
                    return b_.binary(OpShiftLeftLogical, low, form_.u32(word(at) * bits));
                  }));
  }

  Id integer_dot() {
    const auto side = [&](std::size_t which, bool is_signed) {
      const Ids lanes = in_[which].size() == 1 ? fields(in_[which][0], 8, is_signed) : in_[which];
      return each(lanes.size(), [&](std::size_t at) {
        const Type* own = form_.types.integer(form_.type_of(lanes[at])->bits, is_signed);
        return b_.convert(b_.bitcast(lanes[at], own), it_.type);
      });
    };
    const Ids left = side(0, it_.op != OpUDot), right = side(1, it_.op == OpSDot);
    return reduce(OpIAdd, pairwise(OpIMul, left, right));
  }

  Id real(double value) { return form_.real(form_.types.f32, value); }
  Id largest(Word bits, bool is_signed) { return real((1U << (is_signed ? bits - 1 : bits)) - 1); }

  Id pack_normalised(Word bits, bool is_signed) {
    const Ids whole = each(in_[0].size(), [&](std::size_t at) {
      const Id unit = b_.math(GLSLstd450NClamp, {in_[0][at], real(is_signed ? -1 : 0), real(1)});
      const Id rounded = b_.math(GLSLstd450RoundEven, {times(unit, largest(bits, is_signed))});
      return b_.op(OpConvertFToS, form_.types.i32, {rounded});
    });
    return b_.bitcast(packed(whole, bits), it_.type);
  }

  Ids unpack_normalised(Word bits, bool is_signed) {
    const Ids whole = fields(in_[0][0], bits, is_signed);
    return each(whole.size(), [&](std::size_t at) {
      const Id value =
          b_.op(is_signed ? OpConvertSToF : OpConvertUToF, form_.types.f32, {whole[at]});
      const Id unit = arithmetic(OpFDiv, value, largest(bits, is_signed));
      return is_signed ? b_.math(GLSLstd450NMax, {unit, real(-1)}) : unit;
    });
  }

  Ids refract(const Ids& ray, const Ids& normal, Id ratio) {
    const Id cosine = dot(normal, ray), one = b_.real_like(cosine, 1),
             zero = b_.real_like(cosine, 0);
    ratio = b_.convert(ratio, form_.type_of(cosine));
    const Id sine_squared = minus(one, times(cosine, cosine));
    const Id rest = minus(one, times(times(ratio, ratio), sine_squared));
    const Id root = b_.math(GLSLstd450Sqrt, {rest});
    const Ids along = scaled(normal, arithmetic(OpFAdd, times(ratio, cosine), root));
    const Ids bent = pairwise(OpFSub, scaled(ray, ratio), along);
    const Id reflects = b_.compare(OpFOrdLessThan, rest, zero);
    return each(bent.size(), [&](std::size_t at) { return b_.select(reflects, zero, bent[at]); });
  }

  Ids function() {
    const Ids& a = in_.at(0);
    switch (it_.math) {
      case GLSLstd450Length:
        return {length(a)};
      case GLSLstd450Distance:
        return {length(pairwise(OpFSub, a, in_[1]))};
      case GLSLstd450Normalize:
        return scaled(a, b_.math(GLSLstd450InverseSqrt, {dot(a, a)}));
      case GLSLstd450Cross:
        return each(3, [&](std::size_t at) {
          const Id first = times(a[(at + 1) % 3], in_[1][(at + 2) % 3]);
          return minus(first, times(a[(at + 2) % 3], in_[1][(at + 1) % 3]));
        });
      case GLSLstd450FaceForward: {
        const Id facing = b_.compare(OpFOrdLessThan, dot(in_[2], in_[1]), b_.real_like(a[0], 0));
        return scaled(a, b_.select(facing, b_.real_like(a[0], 1), b_.real_like(a[0], -1)));
      }
      case GLSLstd450Reflect:
        return pairwise(OpFSub, a, scaled(in_[1], times(dot(in_[1], a), b_.real_like(a[0], 2))));
      case GLSLstd450Refract:
        return refract(a, in_[1], in_[2][0]);
      case GLSLstd450Determinant:
        return {determinant(a, form_.type_of(it_[0])->count)};
      case GLSLstd450MatrixInverse:
        return inverse(a, it_.type->count);
      case GLSLstd450PackSnorm4x8:
      case GLSLstd450PackSnorm2x16:
        return {pack_normalised(32 / word(a.size()), true)};
      case GLSLstd450PackUnorm4x8:
      case GLSLstd450PackUnorm2x16:
        return {pack_normalised(32 / word(a.size()), false)};
      case GLSLstd450UnpackSnorm4x8:
      case GLSLstd450UnpackSnorm2x16:
        return unpack_normalised(32 / it_.type->count, true);
      case GLSLstd450UnpackUnorm4x8:
      case GLSLstd450UnpackUnorm2x16:
        return unpack_normalised(32 / it_.type->count, false);
      case GLSLstd450PackHalf2x16: {
        const Ids halves = each(2, [&](std::size_t at) {
          return b_.intrinsic(Intrinsic::pack_half, form_.types.u32, {a[at]});
        });
        return {b_.bitcast(packed(halves, 16), it_.type)};
      }
      case GLSLstd450UnpackHalf2x16: {
        const Ids halves = fields(a[0], 16, false);
        return each(2, [&](std::size_t at) {
          return b_.intrinsic(Intrinsic::unpack_half, form_.types.f32, {halves[at]});
        });
      }
      case GLSLstd450PackDouble2x32:
      case GLSLstd450UnpackDouble2x32:
        return regroup(a, it_.type->scalar());
      default:
        return {};
    }
  }

  Builder& b_;
  Form& form_;
  const Instruction& it_;
  const std::vector<Ids>& in_;
};

}  // namespace

Ids expand_vector_math(Builder& builder, const Instruction& instruction,
                       const std::vector<Ids>& operands) {
  return VectorMath(builder, instruction, operands).run();
}

}  // namespace plait::shader
