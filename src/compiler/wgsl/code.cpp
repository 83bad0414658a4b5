#include "compiler/wgsl/code.hpp"

#include <bit>
#include <cfloat>
#include <cmath>
#include <span>

namespace plait::compiler::wgsl_text {

void lacks(std::string_view what) { fail(Errc::unsupported, "WGSL has no {}", what); }

std::string integer_name(Word bits, bool is_signed) {
  return text("{}{}", is_signed ? 'i' : 'u', bits == 64 ? 64 : 32);
}

std::string integer_literal(Word bits, std::uint64_t value) {
  return text("{}{}", value, bits == 64 ? "lu" : "u");
}

Code::Code(const Form& printed) : form(printed), sources_(printed) {}

void Code::for_each_source(Id chooser, Id result, const std::function<void(Word)>& print) {
  const std::set<Word>& candidates = sources(chooser);
  if (candidates.size() == 1) return print(*candidates.begin());
  if (form.type_of(result) != nullptr) declare(result);
  line("switch {}{} {{", value(chooser), form.type_of(chooser) == form.types.address ? ".x" : "");
  for (const Word parameter : candidates) {
    line("case {}u {{", parameter);
    print(parameter);
    line("}}");
  }
  line("default {{}}");
  line("}}");
}

std::string Code::type(const Type* of) {
  switch (of->kind) {
    case Type::Kind::boolean:
      return "bool";
    case Type::Kind::integer:
      return integer_name(of->bits);
    case Type::Kind::floating:
      if (of->is_bfloat16()) return "u32";
      if (of->bits < 16) break;
      if (of->bits == 16) enable("f16");
      return text("f{}", of->bits);
    case Type::Kind::vector:
      return text("vec{}<{}>", of->count, type(of->element));
    case Type::Kind::array:
      return text("array<{}, {}>", type(of->element), of->count);
    case Type::Kind::address:
      return "vec2<u32>";
    default:
      if (of->op == Op::OpTypeImage || of->op == Op::OpTypeSampler) return "u32";
  }
  lacks(text("type for {}", to_text(*of)));
}

std::string Code::value(Id id) {
  const Instruction& instruction = form[id];
  if (instruction.op == Op::OpConstant) {
    constants_.insert(id);
    return text("k{}", id);
  }
  if (instruction.op == Op::OpUndef || instruction.op == Op::OpConstantNull) {
    return type(instruction.type) + "()";
  }
  if (instruction.op == Op::OpConstantComposite) {
    std::string parts;
    for (const Id part : instruction.operands) parts += value(part) + ",";
    return text("{}({})", type(instruction.type), parts);
  }
  if (instruction.type->kind == Type::Kind::pointer) lacks("pointer to a variable as a value");
  // Such an address is held as its offset alone.
  if (has_one_root(form, id)) return text("vec2({}u, v{})", *sources(id).begin(), id);
  return text("v{}", id);
}

std::string Code::signed_value(Id integer) {
  return text("bitcast<{}>({})", integer_name(form.type_of(integer)->bits, true), value(integer));
}

std::string Code::u32_value(Id integer) {
  return form.type_of(integer)->bits == 64 ? text("u32({})", value(integer)) : value(integer);
}

std::string Code::offset(Id address) {
  return has_one_root(form, address) ? text("v{}", address) : value(address) + ".y";
}

std::string Code::to_bits(const Type* scalar, const std::string& expression) {
  if (scalar->kind == Type::Kind::boolean) return text("u32({})", expression);
  if (scalar->is_integer() || scalar->is_bfloat16()) return expression;
  if (scalar->bits == 16) return text("pack2x16float(vec2(f32({}), 0f))", expression);
  return text("bitcast<{}>({})", integer_name(scalar->bits), expression);
}

std::string Code::from_bits(const Type* scalar, const std::string& bits) {
  if (scalar->kind == Type::Kind::boolean) return text("bool({})", bits);
  if (scalar->is_integer() || scalar->is_bfloat16()) return bits;
  if (scalar->bits == 16) return text("{}(unpack2x16float({}).x)", type(scalar), bits);
  return text("bitcast<{}>({})", type(scalar), bits);
}

std::string Code::constant(Id id) {
  const Type* of = form.type_of(id);
  const std::uint64_t bits = form[id].bits;
  const auto let = [&](std::string_view expression) {
    return text("  let k{} = {};\n", id, expression);
  };
  if (of->kind == Type::Kind::boolean) return let(bits != 0 ? "true" : "false");
  if (of->kind == Type::Kind::address) {
    if (bits != 0) lacks("way to make a pointer of an integer");
    return let("vec2(0xffffffffu, 0u)");
  }
  if (of->is_integer()) return let(integer_literal(of->bits, bits));
  // The shortest digits of the largest float are a little more than it, which a browser refuses.
  if (const auto real = std::bit_cast<float>(static_cast<Word>(bits));
      of->bits == 32 && (std::isnormal(real) || bits == 0) && std::abs(real) != FLT_MAX) {
    return let(text("{}f", real));
  }
  return text("  let k{}_bits = {};\n", id, integer_literal(of->bits, bits)) +
         let(from_bits(of, text("k{}_bits", id)));
}

void Code::add_line(std::string_view line) {
  constexpr std::size_t kDeepest = 16;
  if (line.starts_with('}')) --depth_;
  body_.append(2 * std::min(depth_, kDeepest), ' ').append(line) += '\n';
  if (line.ends_with('{')) ++depth_;
}

void Code::define(Id id, const std::string& expression) {
  line("{}v{} = {};", declared_.contains(id) ? "" : "let ", id, expression);
}

void Code::declare(Id id) {
  if (declared_.insert(id).second) line("var v{}: {};", id, type(form.type_of(id)));
}

void Code::end_function(std::string_view head) {
  functions_ += text("\n{} {{\n", head);
  for (const Id id : std::exchange(constants_, {})) functions_ += constant(id);
  functions_ += std::exchange(body_, {}) + "}\n";
  declared_.clear();
}

std::string Code::module() const {
  std::string source;
  for (const std::string& extension : extensions_) source += text("enable {};\n", extension);
  // Other targets let a texture be sampled under any condition.
  if (form.signature.stage == Stage::fragment) {
    source += "diagnostic(off, derivative_uniformity);\n";
  }
  for (const std::string& global : globals_) source += global + '\n';
  return source + functions_;
}

}  // namespace plait::compiler::wgsl_text
