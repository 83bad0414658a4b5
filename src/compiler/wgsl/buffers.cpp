#include "compiler/wgsl/buffers.hpp"

#include <algorithm>
#include <vector>

namespace plait::compiler::wgsl_text {
namespace {

constexpr const char* kBlock = R"(struct PlaitBlock {{ words: array<vec4<u32>, {}> }}
@group(0) @binding({}) var<uniform> plait_block: PlaitBlock;
fn plait_block_word(at: u32) -> u32 {{ return plait_block.words[at / 16][at / 4 % 4]; }})";

// Another thread may be writing the cell's other bytes.
constexpr const char* kSetPart = R"(fn {0}_set_part(at: u32, bits: u32, mask: u32) {{
  let shift = at % {1}u * 8u;
  let ones = u{2}(bits) << shift;
  let zeros = u{2}(~bits & mask) << shift;
  atomicOr(&{0}[at / {1}u], {3});
  atomicAnd(&{0}[at / {1}u], {4});
}})";

std::string plus(const std::string& at, Word bytes) {
  return bytes == 0 ? at : text("{} + {}u", at, bytes);
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator = ", ") {
  std::string list;
  for (const std::string& part : parts) list.append(list.empty() ? "" : separator).append(part);
  return list;
}

// `word(n)` is the word that holds the byte n after the scalar's first, and `shift` is where in
// that word a narrow scalar starts.
template <class Read>
std::string scalar_of_words(Code& code, const Type* scalar, const Read& word,
                            const std::string& shift) {
  if (scalar->bits == 64) {
    return code.from_bits(scalar, text("(u64({}) << 32u) | u64({})", word(4), word(0)));
  }
  if (scalar->bits == 32) return code.from_bits(scalar, word(0));
  const std::string low = text("{} >> {}", word(0), shift);
  if (scalar->dtype() == DType::f16) return code.from_bits(scalar, low);
  return text("({}) & {}u", low, (1U << scalar->bits) - 1);
}

std::string shift_at(const std::string& at) { return text("(({}) % 4u * 8u)", at); }

}  // namespace

Buffers::Buffers(Code& code) : code_(code), form_(code.form) {
  const hal::Signature& signature = form_.signature;
  code_.add_global(text(kBlock, signature.block_bytes / 16,
                        binding_of(signature, signature.parameters.size(), false)));
  if (signature.stage != Stage::compute) {
    code_.add_global("fn plait_linked(at: u32) -> u32 { return at; }");
  }
  for_each_instruction(form_, [&](Id, const Instruction& instruction) {
    if (!is_device_access(form_, instruction)) return;
    for (const Word parameter : code_.sources(instruction[0])) note(instruction, parameter);
  });
  for (const auto& [parameter, buffer] : buffers_) declare(parameter, buffer);
}

void Buffers::note(const Instruction& access, Word parameter) {
  const Type* type = accessed_type(form_, access);
  if (type == form_.types.address) lacks("pointers in a buffer; store indices");
  Buffer& buffer = buffers_[parameter];
  buffer.name = text("plait_words{}", binding_of(form_.signature, parameter, false));
  const Word aligned = alignment_in(form_, access, parameter);
  buffer.quads &= type->bytes() == 16 && aligned >= 16;
  if (form_.signature.parameters.at(parameter).access == Access::read) return;
  const bool partial = type->scalar()->bits < 32 && (type->bytes() % 4 != 0 || aligned < 4);
  if (shader::is_atomic(access.op)) {
    buffer.cell.admit(access.op, type->scalar());
  } else if (access.coherent || (access.op == Op::OpStore && partial)) {
    buffer.cell.admit(access.op, form_.types.u32);
  }
  buffer.quads &= buffer.cell.bits == 0;
}

void Buffers::declare(Word parameter, const Buffer& buffer) {
  const auto& [name, cell, quads] = buffer;
  // A draw cannot have a buffer as writable that it also takes vertices from.
  const bool writable = form_.signature.stage == Stage::compute ||
                        form_.signature.parameters.at(parameter).access != Access::read;
  const std::string unit = quads ? "vec4<u32>" : "u32";
  std::string get = text("{}[at / {}u]", name, quads ? 16 : std::max(cell.bits / 8, 4U));
  std::string set = get + " = bits";
  if (cell.bits != 0) {
    code_.add_global(
        text(kSetPart, name, cell.bits / 8, cell.bits, cell.wrap("ones"), cell.wrap("~zeros")));
    set = text("atomicStore(&{}, {})", get, cell.wrap("bits"));
    get = cell.unwrap(text("atomicLoad(&{})", get));
  }
  if (cell.bits == 64) {
    get = text("u32({} >> (at % 8u * 8u))", get);
    set = text("{}_set_part(at, bits, 0xffffffffu)", name);
  }
  code_.add_global(text("@group(0) @binding({}) var<storage, {}> {}: array<{}>;",
                        binding_of(form_.signature, parameter, false),
                        writable ? "read_write" : "read", name,
                        cell.bits != 0 ? cell.type() : unit));
  const char* noun = quads ? "quad" : "word";
  code_.add_global(text("fn {}_{}(at: u32) -> {} {{ return {}; }}", name, noun, unit, get));
  if (!writable) return;
  code_.add_global(text("fn {}_set_{}(at: u32, bits: {}) {{ {}; }}", name, noun, unit, set));
}

std::string Buffers::place_in_block(Word parameter) const {
  if (parameter == shader::kHeader) return "0u";
  const Word offset = form_.signature.placements.at(parameter).offset;
  return form_.signature.stage == Stage::compute ? text("{}u", offset)
                                                 : text("plait_linked({}u)", offset);
}

void Buffers::print_argument(Id id) {
  const Instruction& argument = form_[id];
  if (argument.type == form_.types.address) lacks("pointers in a value; pass a buffer");
  const std::string at =
      text("{} + {}", place_in_block(form_.literal_at(argument[0])), code_.value(argument[1]));
  const auto word = [&](Word bytes) { return text("plait_block_word({})", plus(at, bytes)); };
  code_.define(id, scalar_of_words(code_, argument.type, word, shift_at(at)));
}

void Buffers::load(Id id, Word parameter) {
  const Instruction& access = form_[id];
  const Buffer& buffer = buffers_.at(parameter);
  const Type* scalar = access.type->scalar();
  const std::string at = code_.offset(access[0]);
  const bool aligned = alignment_in(form_, access, parameter) >= 4;
  // A 64-bit atomic is read in one piece.
  if (buffer.cell.bits == 64 && access.type == scalar && scalar->bits == 64) {
    const std::string cell = text("atomicLoad(&{}[{} / 8u])", buffer.name, at);
    return code_.define(id, code_.from_bits(scalar, buffer.cell.unwrap(cell)));
  }
  if (buffer.quads) code_.line("let quad{} = {}_quad({});", id, buffer.name, at);
  std::vector<std::string> lanes;
  for (Word first = 0; first < access.type->bytes(); first += scalar->bytes()) {
    const auto word = [&](Word bytes) {
      const Word byte = aligned ? (first + bytes) / 4 * 4 : first + bytes;
      return buffer.quads ? text("quad{}[{}]", id, byte / 4)
                          : text("{}_word({})", buffer.name, plus(at, byte));
    };
    const std::string shift = aligned ? text("{}u", first % 4 * 8) : shift_at(plus(at, first));
    lanes.push_back(scalar_of_words(code_, scalar, word, shift));
  }
  code_.define(id, access.type == scalar ? lanes[0]
                                         : text("{}({})", code_.type(access.type), joined(lanes)));
}

void Buffers::store(const Instruction& access, Word parameter) {
  const Buffer& buffer = buffers_.at(parameter);
  const Type* type = accessed_type(form_, access);
  const Type* scalar = type->scalar();
  const std::string at = code_.offset(access[0]), value = code_.value(access.operands.back());
  const bool in_words = type->bytes() % 4 == 0 && alignment_in(form_, access, parameter) >= 4;
  std::vector<std::string> words;
  for (Word lane = 0; lane < type->lanes(); ++lane) {
    const Word first = lane * scalar->bytes();
    const std::string bits =
        code_.to_bits(scalar, type == scalar ? value : text("{}[{}]", value, lane));
    if (scalar->bits == 64 && buffer.cell.bits == 64) {
      code_.line("atomicStore(&{}[({}) / 8u], {});", buffer.name, plus(at, first),
                 buffer.cell.wrap(bits));
    } else if (scalar->bits == 64) {
      words.push_back(text("u32({})", bits));
      words.push_back(text("u32({} >> 32u)", bits));
    } else if (scalar->bits < 32 && !in_words) {
      code_.line("{}_set_part({}, {}, {}u);", buffer.name, plus(at, first), bits,
                 (1U << scalar->bits) - 1);
    } else if (first % 4 == 0) {
      words.push_back(bits);
    } else {
      words.back() += text(" | ({} << {}u)", bits, first % 4 * 8);
    }
  }
  if (buffer.quads) return code_.line("{}_set_quad({}, vec4({}));", buffer.name, at, joined(words));
  for (Word index = 0; index < words.size(); ++index) {
    code_.line("{}_set_word({}, {});", buffer.name, plus(at, 4 * index), words[index]);
  }
}

void Buffers::access(Id id, Word parameter) {
  const Instruction& instruction = form_[id];
  if (instruction.op == Op::OpLoad || instruction.op == Op::OpAtomicLoad) {
    return load(id, parameter);
  }
  const Parameter& declared = form_.signature.parameters.at(parameter);
  if (declared.access == Access::read) {
    fail(Errc::unsupported, "it may write through a pointer to '{}', which is read-only",
         declared.name);
  }
  if (instruction.type == nullptr) return store(instruction, parameter);
  const Buffer& buffer = buffers_.at(parameter);
  const std::string at = code_.offset(instruction[0]);
  print_atomic(code_, id, buffer.cell, text("{}[{} / {}u]", buffer.name, at, buffer.cell.bits / 8),
               at);
}

bool Buffers::print(Id id) {
  const Instruction& instruction = form_[id];
  if (is_device_access(form_, instruction)) {
    code_.for_each_source(instruction[0], id, [&](Word parameter) { access(id, parameter); });
  } else if (instruction.is(Intrinsic::argument)) {
    print_argument(id);
  } else if (instruction.is(Intrinsic::buffer)) {
    code_.define(id,
                 text("plait_block_word({})", place_in_block(form_.literal_at(instruction[0]))));
  } else if (instruction.is(Intrinsic::step)) {
    // The sum wraps, so an index may be negative.
    const std::string at = text("{} + {} * {}u", code_.offset(instruction[0]),
                                code_.u32_value(instruction[1]), form_.literal_at(instruction[2]));
    const bool rooted = form_[root_of(form_, id)].is(Intrinsic::buffer);
    code_.define(id, rooted ? at : text("vec2({}.x, {})", code_.value(instruction[0]), at));
  } else if (instruction.op == Op::OpConvertPtrToU) {
    // Only null gives zero in 64 bits.
    const std::string low = code_.offset(instruction[0]);
    code_.define(id, instruction.type->bits != 64 ? low
                                                  : text("(u64({}.x + 1u) << 32u) | u64({})",
                                                         code_.value(instruction[0]), low));
  } else if (instruction.op == Op::OpConvertUToPtr) {
    lacks("way to make a pointer of an integer");
  } else {
    return false;
  }
  return true;
}

}  // namespace plait::compiler::wgsl_text
