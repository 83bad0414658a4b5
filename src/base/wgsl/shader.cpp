#include "base/wgsl/shader.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include "base/error.hpp"
#include "base/foreign_parameters.hpp"
#include "base/math.hpp"
#include "base/sizes.hpp"

namespace plait::wgsl {
namespace {

constexpr int kMaxDepth = 200;  // Of types and expressions, so that a cycle is an error.

Tokens between(Tokens tokens, std::size_t first, std::size_t end) {
  return first < end ? tokens.subspan(first, end - first) : Tokens{};
}

std::size_t read_attributes(Tokens tokens, std::size_t at, Declaration& declaration) {
  while (matches(tokens, at, "@") && at + 1 < tokens.size()) {
    Tokens& arguments = declaration.attributes[tokens[at + 1].text];
    at += 2;
    if (!matches(tokens, at, "(")) continue;
    arguments = inside(tokens, at);
    at = skip(tokens, at);
  }
  if (at >= tokens.size()) fail(Errc::compile_failed, "the WGSL ends within a declaration");
  return at;
}

// "name : type = value", of which each part may be missing.
void read_named(Tokens tokens, Declaration& declaration) {
  if (tokens.empty()) return;
  declaration.name = tokens[0].text;
  const std::size_t equals = find(tokens, "=");
  declaration.type = between(tokens, find(tokens, ":") + 1, equals);
  declaration.value = between(tokens, equals + 1, tokens.size());
}

std::optional<std::int64_t> literal(std::string_view digits) {
  if (digits.ends_with('u') || digits.ends_with('i')) digits.remove_suffix(1);
  const bool hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
  if (hexadecimal) digits.remove_prefix(2);
  std::int64_t value = 0;
  const char* end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, value, hexadecimal ? 16 : 10);
  if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  return value;
}

std::optional<std::int64_t> apply(char operation, std::int64_t a, std::int64_t b) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 31;
  if (a <= -kLimit || a >= kLimit || b <= -kLimit || b >= kLimit) return std::nullopt;
  if (operation == '+') return a + b;
  if (operation == '-') return a - b;
  if (operation == '*') return a * b;
  if (operation == '/' && b != 0) return a / b;
  if (operation == '%' && b != 0) return a % b;
  if (operation == '<' && b >= 0 && b < 32) return a << b;
  if (operation == '>' && b >= 0 && b < 32) return a >> b;
  return std::nullopt;
}

// The last binary operator out of `operators` that is outside all brackets, or else 0.
std::size_t last_operator(Tokens tokens, std::string_view operators) {
  std::size_t found = 0;
  for (std::size_t at = 0; at < tokens.size(); at = skip(tokens, at)) {
    const bool after_operand = at > 0 && tokens[at - 1].text.find_first_of("+-*/%<>") != 0;
    if (after_operand && tokens[at].text.find_first_of(operators) == 0) found = at;
  }
  return found;
}

std::optional<Type> scalar_named(std::string_view name) {
  for (const DType dtype : {DType::boolean, DType::i32, DType::u32, DType::i64, DType::u64,
                            DType::f16, DType::f32, DType::f64}) {
    if (name != to_string(dtype)) continue;
    const std::uint64_t size = size_of(dtype);
    return Type{.name = std::string(name),
                .dtype = dtype,
                .layout = dtype == DType::boolean ? Layout{4, 4} : Layout{size, size},
                .described = DataType::number(dtype == DType::boolean ? DType::u32 : dtype)};
  }
  return std::nullopt;
}

// Adds a member to a struct's layout, and returns its offset.
std::uint64_t append(Layout& layout, const Layout& member) {
  const std::uint64_t offset = round_up(layout.size, member.alignment);
  layout = {saturating_add(offset, member.size), std::max(layout.alignment, member.alignment)};
  return offset;
}

}  // namespace

Declaration read_declaration(Tokens tokens) {
  Declaration declaration;
  std::size_t at = read_attributes(tokens, 0, declaration);
  declaration.keyword = tokens[at++].text;
  const bool braced = declaration.keyword == "fn" || declaration.keyword == "struct";
  const std::size_t last = find(tokens, braced ? "{" : ";", at);
  declaration.all = tokens.first(skip(tokens, last));
  if (braced) {
    declaration.name = tokens[at].text;
    declaration.body = inside(tokens, last);
    if (declaration.keyword == "fn") declaration.parameters = inside(tokens, at + 1);
    return declaration;
  }
  if (matches(tokens, at, "<")) {
    declaration.space = inside(tokens, at);
    at = skip(tokens, at);
  }
  read_named(between(tokens, at, last), declaration);
  return declaration;
}

std::vector<Declaration> parse_list(Tokens tokens) {
  std::vector<Declaration> declarations;
  for (const Tokens item : split(tokens)) {
    Declaration& declaration = declarations.emplace_back();
    declaration.all = item;
    read_named(item.subspan(read_attributes(item, 0, declaration)), declaration);
  }
  return declarations;
}

std::uint64_t Layout::stride() const { return round_up(size, alignment); }

Shader::Shader(std::string_view source) : tokens_(tokenize(source)) {
  for (Tokens rest = tokens_; !rest.empty();) {
    if (rest[0] == ";") {
      rest = rest.subspan(1);
      continue;
    }
    const Declaration& declaration = declarations_.emplace_back(read_declaration(rest));
    rest = rest.subspan(declaration.all.size());
    const std::string_view keyword = declaration.keyword;
    if (keyword != "enable" && keyword != "requires" && keyword != "diagnostic" &&
        keyword != "const_assert") {
      by_name_[declaration.name] = declarations_.size() - 1;
    }
  }
}

const Declaration* Shader::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &declarations_[found->second];
}

std::vector<const Declaration*> Shader::used_by(const Declaration& function) const {
  std::vector<const Declaration*> used = {&function};
  std::set<const Declaration*> seen = {&function};
  for (std::size_t next = 0; next < used.size(); ++next) {
    if (used[next]->keyword != "fn") continue;
    const Tokens body = used[next]->body;
    for (std::size_t at = 0; at < body.size(); ++at) {
      if (at > 0 && body[at - 1] == ".") continue;
      const Declaration* named = find(body[at].text);
      if (named != nullptr && seen.insert(named).second) used.push_back(named);
    }
  }
  return used;
}

std::int64_t Shader::evaluate(Tokens expression, int depth) const {
  const auto value = [&]() -> std::optional<std::int64_t> {
    if (expression.empty() || depth > kMaxDepth) return std::nullopt;
    for (const std::string_view operators : {"<>", "+-", "*/%"}) {
      const std::size_t at = last_operator(expression, operators);
      if (at == 0) continue;
      const std::size_t width = operators == "<>" ? 2 : 1;
      return apply(expression[at].text[0], evaluate(expression.first(at), depth + 1),
                   evaluate(between(expression, at + width, expression.size()), depth + 1));
    }
    if (expression[0] == "-") return apply('-', 0, evaluate(expression.subspan(1), depth + 1));
    const std::size_t open = expression[0] == "u32" || expression[0] == "i32" ? 1 : 0;
    if (matches(expression, open, "(") && skip(expression, open) == expression.size()) {
      return evaluate(inside(expression, open), depth + 1);
    }
    if (expression.size() > 1) return std::nullopt;
    const Declaration* constant = find(expression[0].text);
    if (constant == nullptr) return literal(expression[0].text);
    if (constant->value.empty()) return std::nullopt;
    return evaluate(constant->value, depth + 1);
  }();
  if (!value) {
    fail(Errc::unsupported,
         "cannot evaluate '{}' in the WGSL; give sizes and bindings as integer arithmetic over "
         "literals and constants",
         spelling(expression));
  }
  return *value;
}

std::optional<std::int64_t> Shader::attribute(const Declaration& owner,
                                              std::string_view name) const {
  const auto found = owner.attributes.find(name);
  if (found == owner.attributes.end()) return std::nullopt;
  return evaluate(found->second.first(wgsl::find(found->second, ",")));
}

const Type& Shader::keep(const Type& type) {
  return types_.try_emplace(type.name, type).first->second;
}

const Type& Shader::sequence(Type::Kind kind, const Type& element, std::uint64_t count) {
  Type type = {
      .kind = kind, .name = {}, .dtype = element.dtype, .element = &element, .count = count};
  type.layout = {saturating_multiply(count, element.layout.stride()), element.layout.alignment};
  type.described = array_if_known(element.described, count, element.layout.stride());
  if (kind == Type::Kind::vector) {
    type.name = text("vec{}<{}>", count, element.name);
    type.layout.alignment *= count == 2 ? 2 : 4;
  } else if (kind == Type::Kind::matrix) {
    type.name = text("mat{}x{}<{}>", count, element.count, to_string(element.dtype));
  } else {
    type.name =
        count == 0 ? text("array<{}>", element.name) : text("array<{}, {}>", element.name, count);
  }
  return keep(type);
}

Type Shader::make_struct(const Declaration& declaration, int depth) {
  Type result = {.kind = Type::Kind::structure, .name = std::string(declaration.name)};
  for (const Declaration& member : parse_list(declaration.body)) {
    const Type& held = type(member.type, depth + 1);
    Layout layout = held.layout;
    if (const auto size = attribute(member, "size"); size > 0) {
      layout.size = static_cast<std::uint64_t>(*size);
    }
    if (const auto alignment = attribute(member, "align"); alignment > 0) {
      layout.alignment = static_cast<std::uint64_t>(*alignment);
    }
    result.members.push_back({member.name, &held, append(result.layout, layout)});
  }
  result.layout.size = result.layout.stride();
  std::vector<Field> fields;
  fields.reserve(result.members.size());
  for (const auto& [name, held, offset] : result.members) {
    fields.push_back({std::string(name), held->described, to_size(offset)});
  }
  result.described = struct_if_known(result.name, result.layout.size, std::move(fields));
  return result;
}

const Type* Shader::plain_type(Tokens tokens) try { return &type(tokens); } catch (const Error&) {
  return nullptr;
}

const Type& Shader::type(Tokens tokens, int depth) {
  const auto refuse = [&] {
    fail(Errc::unsupported, "the WGSL type '{}' is not plain data", spelling(tokens));
  };
  if (tokens.empty() || depth > kMaxDepth) refuse();
  const std::string_view name = tokens[0].text;
  if (const auto known = types_.find(name); known != types_.end()) return known->second;
  if (const Declaration* declared = find(name)) {
    if (declared->keyword == "struct") return keep(make_struct(*declared, depth));
    if (declared->keyword != "alias") refuse();
    return type(declared->value, depth + 1);
  }
  if (const auto scalar = scalar_named(name)) return keep(*scalar);

  const auto arguments = matches(tokens, 1, "<") ? split(inside(tokens, 1)) : std::vector<Tokens>{};
  const auto element = [&]() -> const Type& {
    if (!arguments.empty()) return type(arguments[0], depth + 1);
    const auto scalar = scalar_named(name.back() == 'h' ? "f16" : text("{}32", name.back()));
    if (!scalar) refuse();
    return keep(*scalar);
  };
  const auto digit = [&](std::size_t at) {
    if (at >= name.size() || name[at] < '2' || name[at] > '4') refuse();
    return static_cast<std::uint64_t>(name[at] - '0');
  };
  if (name == "atomic") return element();
  if (name == "array") {
    const std::int64_t count = arguments.size() > 1 ? evaluate(arguments[1]) : 0;
    return sequence(Type::Kind::array, element(), static_cast<std::uint64_t>(count));
  }
  if (name.starts_with("vec")) return sequence(Type::Kind::vector, element(), digit(3));
  if (!name.starts_with("mat")) refuse();
  return sequence(Type::Kind::matrix, sequence(Type::Kind::vector, element(), digit(5)), digit(3));
}

}  // namespace plait::wgsl
