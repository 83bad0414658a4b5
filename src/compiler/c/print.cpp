#include <algorithm>

#include "base/error.hpp"
#include "compiler/c/parts.hpp"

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
      if (scalar->is_floating() && scalar->bits == 16) code = text("plait_from_half({})", code);
      values.push_back({std::move(code), scalar});
    }
  }
  return values;
}

bool is_among(std::string_view letters, char letter) {
  return letters.find(letter) != std::string_view::npos;
}

// The end of a conversion that suits `value`, as near to `letter` as can be, and its argument.
std::pair<std::string, std::string> conversion_for(const Printed& value, char letter) {
  const shader::Type* type = value.type;
  if (type == nullptr) return {"s", value.code};
  const bool real = is_among("aAeEfFgG", letter);
  if (type->is_floating()) return {{real ? letter : 'g'}, text("f64({})", value.code)};
  const bool with_sign = type->is_integer() && (real ? type->is_signed : is_among("di", letter));
  const std::string whole =
      with_sign ? text("i64({}({}))", signed_name(type), value.code) : text("u64({})", value.code);
  if (real) return {{letter}, text("f64({})", whole)};
  if (letter == 'c') return {"c", text("i32({})", whole)};
  return {text("ll{}", with_sign ? 'd' : is_among("oxX", letter) ? letter : 'u'), whole};
}

}  // namespace

std::string print_expression(Printer& printer, const shader::Instruction& instruction) {
  const std::vector<Printed> values = printed_values(printer, instruction);
  std::string_view rest = printer.form.strings.at(printer.form.literal_at(instruction[0]));
  const auto take = [&](std::string_view letters, std::size_t most) {
    const auto taken = rest.substr(0, std::min(rest.find_first_not_of(letters), most));
    rest.remove_prefix(taken.size());
    return std::string(taken);
  };
  constexpr std::string_view kDigits = "0123456789";
  std::string format;
  std::string arguments;
  std::size_t used = 0;
  while (!rest.empty()) {
    if (!rest.starts_with('%') || rest.starts_with("%%")) {
      const std::size_t length = rest.starts_with('%') ? 2 : 1;
      format += rest.substr(0, length);
      rest.remove_prefix(length);
      continue;
    }
    const std::string_view after_sign = rest = rest.substr(1);
    std::string style = take("-+ #0", 5);
    style += take(kDigits, 3);
    if (!take(".", 1).empty()) style += "." + take(kDigits, 3);
    // Vulkan writes %v3f for a vector, and %ul for %lu.
    const std::string count = take("v", 1).empty() ? "" : take("234", 1);
    const std::size_t lanes = count.empty() ? 1 : count[0] - '0';
    take("hljzt", 2);
    const std::string letter = take("aAcdeEfFgGiopsuxX", 1);
    if (letter.empty() || values.size() - used < lanes) {
      format += "%%";
      rest = after_sign;
      continue;
    }
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const Printed& value = values[used++];
      const auto [ending, argument] = conversion_for(value, letter[0]);
      format += text("{}%{}{}", lane != 0 ? ", " : "", style, ending);
      arguments += ", " + argument;
      if (letter == "u" && value.type != nullptr && value.type->bits == 64) take("l", 1);
    }
  }
  return text("printf({}{})", string_literal(format), arguments);
}

}  // namespace plait::compiler::c
