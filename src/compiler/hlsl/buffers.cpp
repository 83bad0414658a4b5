// The argument block, and the buffers, which are raw: they are reached by byte offset, as words.
#include <algorithm>

#include "compiler/hlsl/printer.hpp"

namespace plait::compiler::hlsl {
namespace {

// A fragment shader's u registers start behind its colour targets.
constexpr Word kFirstFragmentUav = 8;
constexpr Word kWidestAccess = 4;  // In words.

std::string advanced(const std::string& at, Word bytes) {
  return bytes == 0 ? at : text("{} + {}u", at, bytes);
}

std::string first_bit_of(const std::string& at) { return text("((({}) & 3u) * 8u)", at); }
std::string word_around(const std::string& at) { return text("({}) & ~3u", at); }
Word low_bits(const Type* scalar) { return (Word{1} << scalar->bits) - 1; }
std::string count_suffix(std::size_t words) { return words == 1 ? "" : text("{}", words); }

// The bits of a scalar that starts at bit `shift` of `low`.
std::string bits_in_words(const Type* scalar, const std::string& low, const std::string& high,
                          const std::string& shift) {
  if (scalar->bits == 64) return text("plait_join({}, {})", low, high);
  if (scalar->bits == 32) return low;
  return text("({} >> {}) & {}u", low, shift, low_bits(scalar));
}

}  // namespace

std::string Printer::add_slot(Slot::Kind kind, Word parameter) {
  Slot slot = {.kind = kind, .parameter = parameter};
  if (kind != Slot::Kind::draw_counts) slot.at = signature_.placements.at(parameter).offset;
  slot.index = shader::word(std::ranges::count(program_.slots, slot.letter(), &Slot::letter));
  if (slot.letter() == 'u' && signature_.stage == Stage::fragment) slot.index += kFirstFragmentUav;
  program_.slots.push_back(slot);
  return text(" : register({}{});\n", slot.letter(), slot.index);
}

// A kernel's buffers may lie in one resource, which has one state at a time. So it reads through
// u registers too.
void Printer::declare_buffers() {
  globals_ += text("cbuffer PlaitBlock : register(b0) {{ uint4 plait_block[{}]; }};\n",
                   signature_.block_bytes / 16);
  // FXC may read it ahead of the test that guards the read, and a root descriptor has no bounds.
  globals_ += text(
      "uint plait_block_word(uint at) {{\n"
      "  return plait_lane_of(plait_block[min(at / 16u, {}u)], at / 4u % 4u);\n}}\n",
      signature_.block_bytes / 16 - 1);
  std::map<Word, bool> is_coherent;
  for_each_instruction(form_, [&](Id, const Instruction& instruction) {
    if (!is_device_access(form_, instruction)) return;
    if (accessed_type(form_, instruction) == form_.types.address) {
      lacks("pointers in a buffer; store indices");
    }
    for (const Word parameter : sources_.of(instruction[0])) {
      is_coherent[parameter] |= instruction.coherent;
    }
  });
  for (const auto& [parameter, coherent] : is_coherent) {
    const bool unordered = signature_.stage == Stage::compute ||
                           signature_.parameters.at(parameter).access != Access::read;
    globals_ +=
        text("{}{}ByteAddressBuffer buffer{}", unordered && coherent ? "globallycoherent " : "",
             unordered ? "RW" : "", parameter);
    globals_ +=
        add_slot(unordered ? Slot::Kind::written_buffer : Slot::Kind::read_buffer, parameter);
  }
}

// The word that holds the byte `more` past `place` in a parameter. A `place` of zero is its start.
std::string Printer::block_word(Word parameter, Id place, Word more) {
  if (parameter != shader::kHeader) more += signature_.placements.at(parameter).offset;
  const auto known = place != 0 ? form_.constant_at(place) : std::optional<std::uint64_t>(0);
  if (!known) return text("plait_block_word({})", advanced(value(place), more));
  // Compilers refuse a constant index that is out of range, even in code that never runs.
  const std::uint64_t at = std::min<std::uint64_t>(*known + more, signature_.block_bytes - 1);
  return text("plait_block[{}].{}", at / 16, "xyzw"[at / 4 % 4]);
}

void Printer::load(Id id, Word parameter) {
  const Instruction& access = form_[id];
  const Type* scalar = access.type->scalar();
  const std::string at = offset(access[0]);
  const bool aligned = scalar->bits >= 32 || alignment_in(form_, access, parameter) >= 4;
  std::vector<std::string> words;
  const Word count = aligned ? (access.type->bytes() + 3) / 4 : 0;
  for (Word first = 0; first < count; first += kWidestAccess) {
    const Word length = std::min(count - first, kWidestAccess);
    line("uint{0} words{1}_{2} = buffer{3}.Load{0}({4});", count_suffix(length), id, first,
         parameter, advanced(at, 4 * first));
    for (Word lane = 0; lane < length; ++lane) {
      words.push_back(text("words{}_{}.{}", id, first, "xyzw"[lane]));
    }
  }
  std::vector<std::string> lanes;
  for (Word byte = 0; byte < access.type->bytes(); byte += scalar->bytes()) {
    const std::string own = advanced(at, byte);
    const std::string bits =
        aligned ? bits_in_words(scalar, words[byte / 4], words[(byte + scalar->bytes() - 1) / 4],
                                text("{}u", byte % 4 * 8))
                : bits_in_words(scalar, text("buffer{}.Load({})", parameter, word_around(own)), {},
                                first_bit_of(own));
    lanes.push_back(from_bits(scalar, bits));
  }
  define(id, access.type == scalar ? lanes[0]
                                   : text("{}({})", type(access.type), comma_separated(lanes)));
}

void Printer::store(const Instruction& access, Word parameter) {
  const Type* stored = accessed_type(form_, access);
  const Type* scalar = stored->scalar();
  const std::string at = offset(access[0]), given = value(access.operands.back());
  const bool aligned = scalar->bits >= 32 || alignment_in(form_, access, parameter) >= 4;
  const Word whole_bytes = aligned ? stored->bytes() / 4 * 4 : 0;
  std::vector<std::string> words;
  for (Word lane = 0; lane < stored->lanes(); ++lane) {
    const Word byte = lane * scalar->bytes();
    const std::string bits = to_bits(scalar, lane_of(stored, given, lane));
    if (byte >= whole_bytes) {  // Another thread may be writing the word's other bytes.
      const std::string own = advanced(at, byte);
      line("buffer{}.InterlockedOr({}, {} << {});", parameter, word_around(own), bits,
           first_bit_of(own));
      line("buffer{}.InterlockedAnd({}, ~((~{} & {}u) << {}));", parameter, word_around(own), bits,
           low_bits(scalar), first_bit_of(own));
    } else if (scalar->bits == 64) {
      words.insert(words.end(), {text("uint({})", bits), text("uint({} >> 32)", bits)});
    } else if (byte % 4 == 0) {
      words.push_back(bits);
    } else {
      words.back() += text(" | ({} << {}u)", bits, byte % 4 * 8);
    }
  }
  for (Word first = 0; first < words.size(); first += kWidestAccess) {
    const auto part =
        std::span(words).subspan(first, std::min<std::size_t>(words.size() - first, kWidestAccess));
    line("buffer{0}.Store{1}({2}, uint{1}({3}));", parameter, count_suffix(part.size()),
         advanced(at, 4 * first), comma_separated({part.begin(), part.end()}));
  }
}

void Printer::access_buffer(Id id, Word parameter) {
  const Instruction& access = form_[id];
  const Parameter& declared = signature_.parameters.at(parameter);
  const bool read_only = declared.access == Access::read;
  if (access.op == Op::OpLoad || (access.op == Op::OpAtomicLoad && read_only)) {
    return load(id, parameter);
  }
  if (read_only) {
    fail(Errc::unsupported, "it may write through a pointer to '{}', which is read-only",
         declared.name);
  }
  if (access.op == Op::OpStore) return store(access, parameter);
  const std::string owner = text("buffer{}.", parameter), at = offset(access[0]);
  const bool narrow = accessed_type(form_, access)->bits < 32;
  print_atomic(id, narrow ? Cell{owner, word_around(at), first_bit_of(at)} : Cell{owner, at});
}

bool Printer::print_buffer_operation(Id id) {
  const Instruction& instruction = form_[id];
  if (is_device_access(form_, instruction)) {
    for_each_source(instruction[0], id, [&](Word parameter) { access_buffer(id, parameter); });
  } else if (instruction.is(Intrinsic::argument)) {
    if (instruction.type == form_.types.address) lacks("pointers in a value; pass a buffer");
    const Word parameter = form_.literal_at(instruction[0]);
    const Word start =
        parameter != shader::kHeader ? signature_.placements.at(parameter).offset : 0;
    const std::string bits =
        bits_in_words(instruction.type, block_word(parameter, instruction[1], 0),
                      block_word(parameter, instruction[1], 4),
                      first_bit_of(advanced(value(instruction[1]), start)));
    define(id, from_bits(instruction.type, bits));
  } else if (instruction.is(Intrinsic::buffer)) {
    define(id, block_word(form_.literal_at(instruction[0]), 0, 0));
  } else if (instruction.is(Intrinsic::step)) {
    // The sum wraps, so an index may be negative.
    const Word stride = form_.literal_at(instruction[2]);
    const auto known = form_.constant_at(instruction[1]);
    const std::string at =
        known ? advanced(offset(instruction[0]), shader::word(*known) * stride)
              : text("{} + {} * {}u", offset(instruction[0]), u32_value(instruction[1]), stride);
    define(id, has_one_root(form_, id) ? at : text("uint2({}.x, {})", value(instruction[0]), at));
  } else if (instruction.op == Op::OpConvertPtrToU) {
    // Only null gives zero in 64 bits.
    const std::string low = offset(instruction[0]);
    define(id, instruction.type->bits != 64
                   ? low
                   : text("plait_join({}, {}.x + 1u)", low, value(instruction[0])));
  } else if (instruction.op == Op::OpConvertUToPtr) {
    lacks("way to make a pointer of an integer");
  } else {
    return false;
  }
  return true;
}

}  // namespace plait::compiler::hlsl
