#include "base/error.hpp"
#include "compiler/c/parts.hpp"
#include "shader/print_format.hpp"

namespace plait::compiler::c {
namespace {

// A number or a string that printf can take.
struct Printed {
  std::string code;
  const shader::Type* type;  // Null for a string.
};

std::vector<Printed> printed_values(Printer& printer, const shader::Instruction& instruction) {
  std::vector<Printed> values;
  for (const shader::Id id : std::span(instruction.operands).subspan(1)) {
    const shader::Instruction& value = printer.form[id];
    if (value.is(shader::Intrinsic::literal)) {
      values.push_back({string_literal(printer.form.strings.at(value.bits)), nullptr});
      continue;
    }
    const shader::Type* scalar = value.type->scalar();
    for (shader::Word lane = 0; lane < value.type->lanes(); ++lane) {
      std::string code = printer.name(id) + (scalar != value.type ? text(".at[{}]", lane) : "");
      if (scalar->dtype() == DType::f16) code = text("plait_from_half({})", code);
      if (scalar->is_bfloat16()) code = text("plait_bits<f32>(u32({}) << 16)", code);
      values.push_back({std::move(code), scalar});
    }
  }
  return values;
}

DType dtype_of(const Printed& value) {
  if (value.type == nullptr) return DType::opaque;
  return value.type->is_scalar() ? value.type->dtype() : DType::u64;
}

std::string argument_for(const shader::FormatPiece& piece, const Printed& value) {
  using enum shader::FormatPiece::Takes;
  if (piece.takes == string) return value.code;
  if (value.type->is_floating()) return text("f64({})", value.code);
  const std::string extended = piece.with_sign
                                   ? text("i64({}({}))", signed_name(value.type), value.code)
                                   : text("u64({})", value.code);
  return piece.takes == whole ? extended
                              : text("{}({})", piece.takes == real ? "f64" : "i32", extended);
}

}  // namespace

std::string print_expression(Printer& printer, const shader::Instruction& instruction) {
  const std::vector<Printed> values = printed_values(printer, instruction);
  std::vector<DType> types;
  types.reserve(values.size());
  for (const Printed& value : values) types.push_back(dtype_of(value));
  const auto pieces =
      shader::split_format(printer.form.strings.at(printer.form.literal_at(instruction[0])), types);
  std::string format, arguments;
  for (std::size_t at = 0; at < pieces.size(); ++at) {
    format += pieces[at].format;
    if (at + 1 < pieces.size()) arguments += ", " + argument_for(pieces[at], values[at]);
  }
  return text("printf({}{})", string_literal(format), arguments);
}

}  // namespace plait::compiler::c
