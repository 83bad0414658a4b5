// How types and values are spelt.
#include <bit>
#include <cmath>

#include "compiler/hlsl/printer.hpp"

namespace plait::compiler::hlsl {

void lacks(std::string_view what) { fail(Errc::unsupported, "Direct3D has no {}", what); }

bool is_half(const Type* type) { return type->dtype() == DType::f16; }

std::string comma_separated(const std::vector<std::string>& parts) {
  std::string list;
  for (const std::string& part : parts) list.append(list.empty() ? "" : ", ").append(part);
  return list;
}

std::string Printer::type(const Type* of) {
  has_wide_numbers_ |= of->is_scalar() && of->bits == 64;
  switch (of->kind) {
    case Type::Kind::boolean:
      return "bool";
    case Type::Kind::integer:
      return of->bits == 64 ? "uint64_t" : "uint";
    case Type::Kind::floating:
      if (of->is_bfloat16()) return "uint";
      if (of->bits < 16) break;
      return of->bits == 64 ? "double" : "float";
    case Type::Kind::vector:
      return text("{}{}", type(of->element), of->count);
    case Type::Kind::address:
      return "uint2";
    default:
      if (of->op == Op::OpTypeImage || of->op == Op::OpTypeSampler) return "uint";
  }
  lacks(text("type for {}", to_text(*of)));
}

std::string Printer::held_type(Id id) {
  return has_one_root(form_, id) ? "uint" : type(form_.type_of(id));
}

std::string Printer::constant(Id id) {
  const Type* of = form_.type_of(id);
  const std::uint64_t bits = form_[id].bits;
  if (of->kind == Type::Kind::boolean) return bits != 0 ? "true" : "false";
  if (of->kind == Type::Kind::address) {
    if (bits != 0) lacks("way to make a pointer of an integer");
    return "uint2(0xffffffffu, 0u)";
  }
  has_wide_numbers_ |= of->bits == 64;
  if (of->is_integer() || of->is_bfloat16()) return text("{}u{}", bits, of->bits == 64 ? "ll" : "");
  if (of->bits == 64) return text("asdouble({:#x}u, {:#x}u)", shader::word(bits), bits >> 32);
  const auto single = is_half(of) ? static_cast<float>(form_.real_at(id))
                                  : std::bit_cast<float>(shader::word(bits));
  if (std::isnormal(single)) return text("({:#}f)", double{single});
  return text("asfloat({:#x}u)", std::bit_cast<Word>(single));
}

std::string Printer::value(Id id) {
  const Instruction& instruction = form_[id];
  if (instruction.op == Op::OpConstant) return constant(id);
  if (instruction.op == Op::OpUndef || instruction.op == Op::OpConstantNull) {
    return text("(({})0)", type(instruction.type));
  }
  if (instruction.op == Op::OpConstantComposite) {
    std::vector<std::string> lanes;
    for (const Id lane : instruction.operands) lanes.push_back(value(lane));
    return text("{}({})", type(instruction.type), comma_separated(lanes));
  }
  if (instruction.type->kind == Type::Kind::pointer) lacks("pointer to a variable as a value");
  if (has_one_root(form_, id)) return text("uint2({}u, v{})", *sources_.of(id).begin(), id);
  return text("v{}", id);
}

std::string Printer::signed_value(Id integer) {
  return text("{}({})", form_.type_of(integer)->bits == 64 ? "int64_t" : "asint", value(integer));
}

std::string Printer::u32_value(Id integer) {
  return form_.type_of(integer)->bits == 64 ? text("uint({})", value(integer)) : value(integer);
}

std::string Printer::offset(Id address) {
  return has_one_root(form_, address) ? text("v{}", address) : value(address) + ".y";
}

std::string Printer::to_bits(const Type* scalar, const std::string& expression) {
  if (scalar->kind == Type::Kind::boolean) return text("uint({})", expression);
  if (scalar->is_integer() || scalar->is_bfloat16()) return expression;
  if (scalar->bits == 64) return text("plait_bits_of({})", expression);
  return text("{}({})", scalar->bits == 16 ? "f32tof16" : "asuint", expression);
}

std::string Printer::from_bits(const Type* scalar, const std::string& bits) {
  if (scalar->kind == Type::Kind::boolean) return text("(({}) != 0u)", bits);
  if (scalar->is_integer() || scalar->is_bfloat16()) return bits;
  if (scalar->bits == 64) return text("plait_double_of({})", bits);
  return text("{}({})", scalar->bits == 16 ? "f16tof32" : "asfloat", bits);
}

std::string Printer::rounded(const Type* to, const std::string& expression) {
  return is_half(to) ? text("plait_round_to_half({})", expression) : expression;
}

std::string Printer::lane_of(const Type* type, const std::string& expression, Word lane) {
  return type->kind == Type::Kind::vector ? text("{}.{}", expression, "xyzw"[lane % 4])
                                          : expression;
}

}  // namespace plait::compiler::hlsl
