// Tensor cores multiply 16-bit floats and 8-bit integers, in pieces of a few tiles. Lanes multiply
// other types by exchanging their elements.
#include <algorithm>

#include "base/error.hpp"
#include "compiler/cuda/matrices.hpp"
#include "shader/passes/passes.hpp"

namespace plait::compiler {
namespace {

using shader::Id;
using shader::Ids;
using shader::Op;
using shader::Type;
using shader::Word;

class FragmentMultiplier {
 public:
  FragmentMultiplier(shader::Builder& code, const shader::Profile& profile, int generation)
      : code_(code), form_(code.form), profile_(profile), generation_(generation) {}

  Ids multiply(Fragment a, Fragment b, Fragment c, const Type* result, bool saturates) {
    const bool integers = result->is_integer();
    for (const Fragment* operand : {&a, &b, &c}) {
      if (operand->element->is_integer() == integers) continue;
      fail(Errc::unsupported, "a product of cooperative matrices mixes integers and floats");
    }
    const Type* half = form_.types.floating(16);
    // A half holds every 8-bit float.
    for (Fragment* factor : {&a, &b}) {
      if (!integers && factor->element->bits == 8) convert(*factor, half);
    }
    const bool halves = a.element == half && b.element == half;
    const bool on_tensor_cores =
        generation_ >= 75 && (integers ? a.element->bits == 8 && b.element->bits == 8
                                       : halves || (a.element == b.element &&
                                                    a.element->bits == 16 && generation_ >= 80));
    const bool in_halves = on_tensor_cores && halves && c.element == half && result == half;

    Fragment sums = c;
    const Type* working = integers    ? form_.types.integer(32, result->is_signed)
                          : in_halves ? half
                                      : form_.types.f32;
    convert(sums, working);
    // Only the sum with `c` saturates.
    saturates = saturates && integers;
    if (saturates) sums.values.assign(sums.values.size(), form_.constant(working, 0));
    if (on_tensor_cores) {
      by_tensor_cores(a, b, sums);
    } else {
      convert(a, working);
      convert(b, working);
      by_shuffles(a, b, sums);
    }
    if (saturates) return saturated_sums(sums, c, result);
    convert(sums, result);
    return sums.values;
  }

 private:
  void convert(Fragment& fragment, const Type* to) {
    if (fragment.element == to) return;
    for (Id& value : fragment.values) {
      value = to->is_integer() ? code_.convert(value, to)
                               : emit_defined(code_, {Op::OpFConvert, to, {value}}, profile_);
    }
    fragment.element = to;
  }

  Ids saturated_sums(const Fragment& products, const Fragment& addends, const Type* result) {
    const Type* wide = form_.types.integer(64, true);
    const std::uint64_t most = (std::uint64_t{1} << (result->bits - result->is_signed)) - 1;
    const Id highest = form_.constant(wide, most);
    const Id lowest = form_.constant(wide, result->is_signed ? ~most : 0);
    Ids sums;
    for (std::size_t at = 0; at < products.values.size(); ++at) {
      const Id product = code_.convert(products.values[at], wide);
      const Id sum = code_.binary(Op::OpIAdd, product, code_.convert(addends.values[at], wide));
      const Id raised = code_.math(GLSLstd450SMax, {sum, lowest});
      sums.push_back(code_.convert(code_.math(GLSLstd450SMin, {raised, highest}), result));
    }
    return sums;
  }

  static Word index_of(const Fragment& fragment, Word row, Word column) {
    return 2 * (column * fragment.tiles_down + row);
  }

  // Adds a lane's two elements of a tile. Past the matrix's edge they are zeros.
  void add_tile(Ids& to, const Fragment& from, Word row, Word column) {
    const bool inside = row < from.tiles_down && column < from.tiles_across;
    for (Word side = 0; side < 2; ++side) {
      to.push_back(inside ? from.values[index_of(from, row, column) + side]
                          : form_.constant(from.element, 0));
    }
  }

  // Narrow numbers share a register, the first in its lowest bits.
  Id registers_of(const Ids& values) {
    const Type* type = form_.type_of(values.front());
    Ids words = values;
    if (type->bits < 32) {
      const Word each = 32 / type->bits;
      words.assign(values.size() / each, form_.u32(0));
      for (Word at = 0; at < values.size(); ++at) {
        const Id bits = code_.bitcast(values[at], form_.types.integer(type->bits));
        const Id placed = code_.binary(Op::OpShiftLeftLogical, code_.convert(bits, form_.types.u32),
                                       form_.u32(at % each * type->bits));
        words[at / each] = code_.binary(Op::OpBitwiseOr, words[at / each], placed);
      }
    }
    if (words.size() == 1) return words.front();
    const Type* vector = form_.types.vector(form_.type_of(words[0]), shader::word(words.size()));
    return code_.op(Op::OpCompositeConstruct, vector, std::move(words));
  }

  Id value_in(Id registers, Word index, const Type* type) {
    if (type->bits == 32) return code_.extract(registers, index);
    const Id bits = code_.binary(Op::OpShiftRightLogical, code_.extract(registers, index / 2),
                                 form_.u32(index % 2 * 16));
    return code_.bitcast(code_.convert(bits, form_.types.integer(16)), type);
  }

  static std::string ptx_type(const Type* type) {
    if (type->is_integer()) return type->bits == 32 ? "s32" : type->is_signed ? "s8" : "u8";
    return type->is_bfloat16() ? "bf16" : text("f{}", type->bits);
  }

  // A register of bytes holds two tiles. `mma` takes those bytes for four neighbours along K, which
  // they are not. But both factors are out of order alike, so each product is the right one.
  void by_tensor_cores(const Fragment& a, const Fragment& b, Fragment& sums) {
    const Word joined = a.element->bits == 8 ? 2 : 1;
    const Word height = joined == 2 && generation_ < 80 ? 1 : 2;
    const Word depth = generation_ >= 80 && a.tiles_across > joined ? 2 * joined : joined;
    const Id form_of_mma = form_.string(text("m{}n8k{}.row.col.{}.{}.{}.{}", 8 * height, 8 * depth,
                                             ptx_type(sums.element), ptx_type(a.element),
                                             ptx_type(b.element), ptx_type(sums.element)));
    for (Word column = 0; column < sums.tiles_across; ++column) {
      for (Word top = 0; top < sums.tiles_down; top += height) {
        Ids addends;
        for (Word row = top; row < top + height; ++row) add_tile(addends, sums, row, column);
        Id total = registers_of(addends);
        for (Word start = 0; start < a.tiles_across; start += depth) {
          Ids left, right;
          for (Word k = start; k < start + depth; ++k) add_tile(right, b, k, column);
          for (Word first = start; first < start + depth; first += joined) {
            for (Word row = top; row < top + height; ++row) {
              for (Word k = first; k < first + joined; ++k) add_tile(left, a, row, k);
            }
          }
          total = code_.op(Op::OpCooperativeMatrixMulAddKHR, form_.type_of(total),
                           {form_of_mma, registers_of(left), registers_of(right), total});
        }
        for (Word at = 0; at < 2 * std::min(height, sums.tiles_down - top); ++at) {
          sums.values[index_of(sums, top, column) + at] = value_in(total, at, sums.element);
        }
      }
    }
  }

  // Lane 4g + t sums row g against columns 2t and 2t + 1, in order along K.
  void by_shuffles(const Fragment& a, const Fragment& b, Fragment& sums) {
    const Id lane = code_.built_in(spv::BuiltIn::SubgroupLocalInvocationId);
    const Id row_holders = code_.binary(Op::OpBitwiseAnd, lane, form_.u32(~3U));
    const Id column_holders =
        code_.binary(Op::OpIMul, code_.binary(Op::OpBitwiseAnd, lane, form_.u32(3)), form_.u32(8));
    const auto fetch = [&](Id value, Id first_holder, Word further) {
      return code_.op(Op::OpGroupNonUniformShuffle, sums.element,
                      {form_.u32(shader::word(spv::Scope::Subgroup)), value,
                       code_.binary(Op::OpIAdd, first_holder, form_.u32(further))});
    };
    for (Word k = 0; k < 8 * a.tiles_across; ++k) {
      const Word holder = k % 8 / 2;
      Ids left;
      for (Word row = 0; row < sums.tiles_down; ++row) {
        left.push_back(fetch(a.values[index_of(a, row, k / 8) + k % 2], row_holders, holder));
      }
      for (Word column = 0; column < 2 * sums.tiles_across; ++column) {
        const Id right = fetch(b.values[index_of(b, k / 8, column / 2) + k % 2], column_holders,
                               4 * (column % 2) + holder);
        for (Word row = 0; row < sums.tiles_down; ++row) {
          Id& sum = sums.values[index_of(sums, row, column / 2) + column % 2];
          sum = emit_defined(code_,
                             {Op::OpExtInst, sums.element, {left[row], right, sum}, GLSLstd450Fma},
                             profile_);
        }
      }
    }
  }

  shader::Builder& code_;
  shader::Form& form_;
  const shader::Profile& profile_;
  int generation_;
};

}  // namespace

Ids multiply_fragments(shader::Builder& code, const shader::Profile& profile, int generation,
                       Fragment a, Fragment b, Fragment c, const Type* result, bool saturates) {
  return FragmentMultiplier(code, profile, generation)
      .multiply(std::move(a), std::move(b), std::move(c), result, saturates);
}

}  // namespace plait::compiler
