// How types, constants and strings are written.
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "compiler/c/printer.hpp"
#include "embedded/c_prelude.hpp"

namespace plait::compiler::c {

std::string_view prelude() { return embedded::c_prelude(); }

std::string type_name(const shader::Type* type) {
  using Kind = shader::Type::Kind;
  if (type == nullptr) return "void";
  if (type->kind == Kind::boolean) return "bool";
  if (type->kind == Kind::address) return "address";
  if (type->is_scalar()) {
    return text("{}{}", type->is_floating() && type->bits >= 32 ? 'f' : 'u', type->bits);
  }
  if (type->kind == Kind::vector) {
    return text("plait_vector<{}, {}>", type_name(type->element), type->count);
  }
  fail(Errc::unsupported, "this back end has no values of type {}", to_text(*type));
}

std::string signed_name(const shader::Type* integer) { return text("i{}", integer->bits); }

std::string constant_text(const shader::Instruction& constant) {
  const shader::Type* type = constant.type;
  const std::string name = type_name(type);
  const std::uint64_t bits = constant.bits;
  if (name == "bool") return bits != 0 ? "true" : "false";
  if (name == "u32") return text("{}u", bits);
  if (name == "u64") return text("{}ull", bits);
  if (name != "f32" && name != "f64") return text("{}({})", name, bits);
  const bool single = type->bits == 32;
  const double value =
      single ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : std::bit_cast<double>(bits);
  // This thread may be flushing subnormal numbers, so those go by their bits too.
  if (!std::isnormal(value) || std::abs(value) < 0x1p-126) {
    if (bits == 0) return single ? "0.0f" : "0.0";
    return text("__builtin_bit_cast({}, {:#x}{})", name, bits, single ? "u" : "ull");
  }
  return text("({:a}{})", value, single ? "f" : "");
}

std::string string_literal(std::string_view bytes) {
  std::string literal = "\"";
  for (const char letter : bytes) {
    const bool plain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\' &&
                       letter != '?';  // Two of these start a trigraph.
    literal += plain ? std::string(1, letter) : text("\\{:03o}", static_cast<std::uint8_t>(letter));
  }
  return literal + '"';
}

}  // namespace plait::compiler::c
