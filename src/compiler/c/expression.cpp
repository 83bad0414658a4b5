#include "base/error.hpp"
#include "compiler/c/parts.hpp"

namespace plait::compiler::c {
namespace {

using shader::Id;
using shader::Instruction;
using shader::Intrinsic;
using shader::Op;

std::string access_expression(Printer& printer, const Instruction& access) {
  const bool loads = access.op == Op::OpLoad;
  if (printer.form.type_of(access[0])->kind == shader::Type::Kind::pointer) {
    const std::string place = printer.place(access[0]);
    return loads ? place : text("{} = {}", place, printer.name(access[1]));
  }
  return text("plait_{}{}<{}>({})", loads ? "load" : "store", access.coherent ? "_coherent" : "",
              type_name(loads ? access.type : printer.form.type_of(access[1])),
              printer.names(access.operands));
}

std::string step_expression(Printer& printer, const Instruction& step) {
  const shader::Type* type = printer.form.type_of(step[1]);
  const std::string index = printer.name(step[1]);
  const shader::Word stride = printer.form.literal_at(step[2]);
  // Only an index of 64 bits can overflow.
  if (type->bits == 64) return text("{} + i64({} * {}ull)", printer.name(step[0]), index, stride);
  return text("{} + {}({}) * {}ll", printer.name(step[0]),
              type->is_signed ? signed_name(type) : "i64", index, stride);
}

std::string argument_expression(Printer& printer, const Instruction& argument) {
  const shader::Word parameter = printer.form.literal_at(argument[0]);
  const std::uint32_t start =
      parameter == shader::kHeader ? 0 : printer.form.signature.placements.at(parameter).offset;
  return text("plait_load<{}>(plait_block + {}{})", type_name(argument.type), start,
              argument.is(Intrinsic::argument) ? " + " + printer.name(argument[1]) : "");
}

std::string intrinsic_expression(Printer& printer, const Instruction& instruction) {
  switch (instruction.intrinsic) {
    case Intrinsic::argument:
    case Intrinsic::buffer:
      return argument_expression(printer, instruction);
    case Intrinsic::step:
      return step_expression(printer, instruction);
    case Intrinsic::unpack_half:
      return text("plait_from_half(u16({}))", printer.name(instruction[0]));
    case Intrinsic::pack_half:
      return text("u32(plait_to_half({}))", printer.name(instruction[0]));
    case Intrinsic::native:
      return text("plait_native_{}({})",
                  printer.form.strings.at(printer.form.literal_at(instruction[0])),
                  printer.names(std::span(instruction.operands).subspan(1)));
    case Intrinsic::print:
      return print_expression(printer, instruction);
    default:
      return {};
  }
}

std::string known_expression(Printer& printer, const Instruction& instruction) {
  if (shader::is_atomic(instruction.op)) return atomic_expression(printer, instruction);
  if (instruction.op == shader::OpIntrinsic) return intrinsic_expression(printer, instruction);
  switch (instruction.op) {
    case Op::OpLoad:
    case Op::OpStore:
      return access_expression(printer, instruction);
    case Op::OpSelect:
      return text("{} ? {} : {}", printer.name(instruction[0]), printer.name(instruction[1]),
                  printer.name(instruction[2]));
    case Op::OpCompositeExtract:
      return text("{}.at[{}]", printer.name(instruction[0]),
                  printer.form.literal_at(instruction[1]));
    case Op::OpConstantComposite:
    case Op::OpCompositeConstruct:
      return text("{}{{{{{}}}}}", type_name(instruction.type), printer.names(instruction.operands));
    case Op::OpUndef:
    case Op::OpConstantNull:
      return type_name(instruction.type) + "{}";
    case Op::OpFunctionCall:
      return text("f{}({})", printer.form.literal_at(instruction[0]),
                  printer.names(std::span(instruction.operands).subspan(1)));
    default:
      return scalar_expression(printer, instruction);
  }
}

}  // namespace

std::string Printer::name(Id id) {
  const Instruction& value = form[id];
  if (value.op == Op::OpConstant) return constant_text(value);
  if (value.op == Op::OpConstantComposite) return text("({})", known_expression(*this, value));
  return text("v{}", id);
}

std::string Printer::names(std::span<const Id> values) {
  std::string list;
  for (const Id value : values) list.append(list.empty() ? "" : ", ").append(name(value));
  return list;
}

std::string Printer::place(Id pointer) {
  const Instruction& chain = form[pointer];
  if (chain.op != Op::OpAccessChain) return name(pointer);
  std::string code = place(chain[0]);
  const shader::Type* type = form.type_of(chain[0])->element;
  for (const Id index : std::span(chain.operands).subspan(1)) {
    code += text("{}[{}]", type->kind == shader::Type::Kind::vector ? ".at" : "", name(index));
    type = type->element;
  }
  return code;
}

std::string Printer::expression(Id id) {
  std::string code = known_expression(*this, form[id]);
  if (code.empty()) fail(Errc::unsupported, "this back end has no {}", name_of(form[id]));
  return code;
}

}  // namespace plait::compiler::c
