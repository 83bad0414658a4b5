#include "base/error.hpp"
#include "compiler/c/parts.hpp"

namespace plait::compiler::c {
namespace {

using shader::Op;

// The function after "plait_atomic_".
const char* atomic_function(const shader::Instruction& instruction) {
  switch (instruction.op) {
    case Op::OpAtomicLoad:
      return "load";
    case Op::OpAtomicStore:
      return "store";
    case Op::OpAtomicExchange:
      return "exchange";
    case Op::OpAtomicCompareExchange:
      return "compare_exchange";
    case Op::OpAtomicIIncrement:
    case Op::OpAtomicIDecrement:
    case Op::OpAtomicIAdd:
    case Op::OpAtomicISub:
    case Op::OpAtomicFAddEXT:
      return "add";
    case Op::OpAtomicSMin:
    case Op::OpAtomicUMin:
    case Op::OpAtomicFMinEXT:
      return "min";
    case Op::OpAtomicSMax:
    case Op::OpAtomicUMax:
    case Op::OpAtomicFMaxEXT:
      return "max";
    case Op::OpAtomicAnd:
      return "and";
    case Op::OpAtomicOr:
      return "or";
    case Op::OpAtomicXor:
      return "xor";
    default:
      fail(Errc::unsupported, "this back end has no {}", name_of(instruction));
  }
}

// The type that the function works in. What only moves or compares a float does so by its bits.
std::string atomic_type(Op op, const shader::Type* scalar) {
  if (op == Op::OpAtomicSMin || op == Op::OpAtomicSMax) return signed_name(scalar);
  if (op != Op::OpAtomicFAddEXT && op != Op::OpAtomicFMinEXT && op != Op::OpAtomicFMaxEXT) {
    return text("u{}", scalar->bits);
  }
  return scalar->bits == 16 ? "plait_half" : type_name(scalar);
}

// `lane` selects from operands that are vectors.
std::string relaxed_atomic(Printer& printer, const shader::Instruction& instruction,
                           const shader::Type* type, shader::Word lane) {
  const Op op = instruction.op;
  const shader::Type* scalar = type->scalar();
  const std::string works_in = atomic_type(op, scalar);
  const auto operand = [&](std::size_t index) {
    return text("plait_bits<{}>({}{})", works_in, printer.name(instruction[index]),
                type == scalar ? "" : text(".at[{}]", lane));
  };
  const shader::Id target = instruction[0];
  const bool in_variable = printer.form.type_of(target)->kind == shader::Type::Kind::pointer;
  std::string arguments =
      text("({}*){}{}", works_in, in_variable ? "&" + printer.place(target) : printer.name(target),
           lane != 0 ? text(" + {}", lane) : "");
  if (op == Op::OpAtomicCompareExchange) {
    arguments += text(", {}, {}", operand(5), operand(4));
  } else if (op == Op::OpAtomicIIncrement || op == Op::OpAtomicIDecrement) {
    arguments += text(", {}({})", works_in, op == Op::OpAtomicIIncrement ? 1 : -1);
  } else if (op == Op::OpAtomicISub) {
    arguments += text(", {}(0u - {})", works_in, operand(3));
  } else if (op != Op::OpAtomicLoad) {
    arguments += ", " + operand(3);
  }
  const std::string call = text("plait_atomic_{}{}({})", atomic_function(instruction),
                                printer.atomic_options(target), arguments);
  return op == Op::OpAtomicStore ? call : text("plait_bits<{}>({})", type_name(scalar), call);
}

}  // namespace

std::string atomic_expression(Printer& printer, const shader::Instruction& instruction) {
  const bool stores = instruction.op == Op::OpAtomicStore;
  const shader::Type* type = stores ? printer.form.type_of(instruction[3]) : instruction.type;
  if (type->scalar()->bits < 16 || type->scalar()->is_bfloat16()) {
    fail(Errc::unsupported, "this back end has no atomics of type {}", to_text(*type));
  }
  // Each lane of a vector is atomic by itself.
  std::string code = relaxed_atomic(printer, instruction, type, 0);
  for (shader::Word lane = 1; lane < type->lanes(); ++lane) {
    code += ", " + relaxed_atomic(printer, instruction, type, lane);
  }
  if (type->lanes() > 1 && !stores) code = text("{}{{{{{}}}}}", type_name(type), code);

  using enum spv::MemorySemanticsMask;
  const auto orders = [&](spv::MemorySemanticsMask one_way) {
    const auto mask = shader::word(one_way | AcquireRelease | SequentiallyConsistent);
    return (printer.form[instruction[2]].bits & mask) != 0;
  };
  if (orders(Acquire)) {
    code = stores ? code + ", plait_fence()" : text("plait_then_fence({})", code);
  }
  return orders(Release) ? text("(plait_fence(), {})", code) : code;
}

}  // namespace plait::compiler::c
