#include "compiler/wgsl/words.hpp"

#include "base/error.hpp"

namespace plait::compiler {
namespace {

using Kind = wgsl::Type::Kind;

// A member of a struct, or a lane or column.
struct Part {
  const wgsl::Type* type;
  std::uint64_t offset;
  std::string selector;
};

std::vector<Part> parts_of(const wgsl::Type& type) {
  std::vector<Part> parts;
  parts.reserve(type.members.size() + type.count);
  for (const wgsl::Type::Member& member : type.members) {
    parts.push_back({member.type, member.host_offset, text(".{}", member.name)});
  }
  for (std::uint64_t index = 0; index < type.count; ++index) {
    parts.push_back({type.element, index * type.element->host.size, text("[{}]", index)});
  }
  return parts;
}

std::string for_each_element(const wgsl::Type& array, const std::string& statement) {
  return text("for (var i = 0u; i < {}u; i++) {{ {} }}", array.count, statement);
}

// The new value, for what WGSL can only do by compare-and-exchange.
std::string combine(std::string_view operation) {
  if (operation == "atomicAdd") return "old + value";
  if (operation == "atomicSub") return "old - value";
  return operation == "atomicMin" ? "min(old, value)" : "max(old, value)";
}

}  // namespace

std::string Words::unless_outside(std::string_view type) const {
  if (!skips_outside_) return {};
  return text("if at >= 0x80000000u {{ return {}{}; }} ", type, type.empty() ? "" : "()");
}

std::string Words::load_body(const wgsl::Type& type) {
  if (quads_) return text("return {}[at / 16];", name_);
  if (type.kind == Kind::array) {
    const std::string load =
        text("value[i] = {}(at + i * {}u);", loader(*type.element), type.element->host.size);
    return text("var value: {}; {} return value;", type.name, for_each_element(type, load));
  }
  if (type.kind != Kind::scalar) {
    std::string loads;
    for (const Part& part : parts_of(type)) {
      loads += text("{}{}(at + {}u)", loads.empty() ? "" : ", ", loader(*part.type), part.offset);
    }
    return text("return {}({});", type.name, loads);
  }
  switch (type.host.size) {
    case 1:
      return text("return extractBits({}_word(at), at % 4 * 8, 8) != 0;", name_);
    case 2:
      return text("return f16(unpack2x16float({}_word(at) >> (at % 4 * 8)).x);", name_);
    case 4:
      return text("return bitcast<{}>({}_word(at));", type.name, name_);
    default:
      return text("return bitcast<{0}>((u64({1}_word(at + 4)) << 32) | u64({1}_word(at)));",
                  type.name, name_);
  }
}

std::string Words::store_body(const wgsl::Type& type) {
  if (type.kind == Kind::array) {
    const std::string store =
        text("{}(at + i * {}u, copy[i]);", storer(*type.element), type.element->host.size);
    return "var copy = value; " + for_each_element(type, store);
  }
  if (type.kind != Kind::scalar) {
    std::string stores;
    for (const Part& part : parts_of(type)) {
      stores += text("{}(at + {}u, value{}); ", storer(*part.type), part.offset, part.selector);
    }
    return stores;
  }
  stores_parts_ |= type.host.size < 4;
  switch (type.host.size) {
    case 1:
      return text("{}_set_part(at, u32(value), 0xffu);", name_);
    case 2:
      return text("{}_set_part(at, pack2x16float(vec2(f32(value), 0)), 0xffffu);", name_);
    case 4:
      return text("{}_set_word(at, bitcast<u32>(value));", name_);
    default:
      return text(
          "let bits = bitcast<u64>(value); {0}_set_word(at, u32(bits)); "
          "{0}_set_word(at + 4, u32(bits >> 32));",
          name_);
  }
}

std::string Words::loader(const wgsl::Type& type) {
  const auto [found, added] =
      loaders_.try_emplace(type.name, text("{}_load{}", name_, loaders_.size()));
  if (added) {
    functions_ += text("fn {}(at: u32) -> {} {{ {} }}\n", found->second, type.name,
                       unless_outside(type.name) + load_body(type));
  }
  return found->second;
}

std::string Words::storer(const wgsl::Type& type) {
  const auto [found, added] =
      storers_.try_emplace(type.name, text("{}_store{}", name_, storers_.size()));
  if (added) {
    functions_ += text("fn {}(at: u32, value: {}) {{ {} }}\n", found->second, type.name,
                       unless_outside("") + store_body(type));
  }
  return found->second;
}

std::string Words::atomic(std::string_view operation, DType dtype) {
  atomics_.emplace(operation, dtype);
  return text("{}_{}_{}", name_, operation, to_string(dtype));
}

std::string Words::atomic_source(const std::string& operation, DType dtype, DType word) const {
  const bool ordering = operation == "atomicMin" || operation == "atomicMax";
  const bool arithmetic = operation == "atomicAdd" || operation == "atomicSub";
  const std::string place = text("&{}[at / 4]", name_);
  const std::string_view type = to_string(dtype);
  const auto as_word = [&](std::string_view value) {
    return text("bitcast<{}>({})", to_string(word), value);
  };

  std::string parameters = text(", value: {}", type);
  std::string body =
      text("return bitcast<{}>({}({}, {}));", type, operation, place, as_word("value"));
  if (operation == "atomicLoad") {
    parameters.clear();
    body = text("return bitcast<{}>({}_word(at));", type, name_);
  } else if (operation == "atomicStore") {
    body = text("{}_set_word(at, bitcast<u32>(value)); return value;", name_);
  } else if (operation == "atomicCompareExchangeWeak") {
    parameters = text(", expected: {0}, value: {0}", type);
    body = text(R"(
  var seen = {1};
  loop {{
    let result = atomicCompareExchangeWeak({0}, seen, {2});
    if result.exchanged || result.old_value != seen {{ seen = result.old_value; break; }}
  }}
  return bitcast<{3}>(seen);
)",
                place, as_word("expected"), as_word("value"), type);
  } else if ((ordering && dtype != word) || (arithmetic && dtype == DType::f32)) {
    body = text(R"(
  var seen = atomicLoad({0});
  loop {{
    let old = bitcast<{2}>(seen);
    let result = atomicCompareExchangeWeak({0}, seen, {1});
    if result.exchanged {{ break; }}
    seen = result.old_value;
  }}
  return bitcast<{2}>(seen);
)",
                place, as_word(combine(operation)), type);
  }
  return text("fn {}_{}_{}(at: u32{}) -> {} {{ {} }}\n", name_, operation, type, parameters, type,
              unless_outside(type) + body);
}

std::string Words::source() const {
  if (quads_) return text("{} {}: array<vec4<u32>>;\n{}", prefix_, name_, functions_);
  // WGSL has minimum and maximum only for the words' own signedness.
  const bool is_signed =
      atomics_.contains({"atomicMin", DType::i32}) || atomics_.contains({"atomicMax", DType::i32});
  const DType word = is_signed ? DType::i32 : DType::u32;
  const std::string count = count_ == 0 ? "" : text(", {}", count_);
  if (prefix_.ends_with("read>")) {
    return text("{0} {1}: array<u32>;\nfn {1}_word(at: u32) -> u32 {{ return {1}[at / 4]; }}\n{2}",
                prefix_, name_, functions_);
  }
  if (atomics_.empty() && !stores_parts_) {
    return text(R"({0} {1}: array<u32{2}>;
fn {1}_word(at: u32) -> u32 {{ return {1}[at / 4]; }}
fn {1}_set_word(at: u32, bits: u32) {{ {1}[at / 4] = bits; }}
{3})",
                prefix_, name_, count, functions_);
  }
  // A part is written atomically, since another thread may be writing the word's other bytes.
  std::string source = text(R"({0} {1}: array<atomic<{4}>{2}>;
fn {1}_word(at: u32) -> u32 {{ return bitcast<u32>(atomicLoad(&{1}[at / 4])); }}
fn {1}_set_word(at: u32, bits: u32) {{ atomicStore(&{1}[at / 4], bitcast<{4}>(bits)); }}
fn {1}_set_part(at: u32, bits: u32, mask: u32) {{
  atomicOr(&{1}[at / 4], bitcast<{4}>((bits & mask) << (at % 4 * 8)));
  atomicAnd(&{1}[at / 4], bitcast<{4}>(~((~bits & mask) << (at % 4 * 8))));
}}
{3})",
                            prefix_, name_, count, functions_, to_string(word));
  for (const auto& [operation, dtype] : atomics_) source += atomic_source(operation, dtype, word);
  return source;
}

}  // namespace plait::compiler
