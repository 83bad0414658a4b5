// What a piece of Slang's output reads, writes and does. Whatever is not known to be harmless is
// taken to be an action, which every lane runs in its place.
#include <algorithm>

#include "compiler/cpu/scan.hpp"
#include "compiler/cpu/tree.hpp"
#include "compiler/strings.hpp"

namespace plait::compiler::host {
namespace {

// Conversions, and the prelude's functions of their arguments alone. Those that take a pointer to
// a result write only through it, and the pointer shows by itself.
bool is_pure_builtin(std::string_view name) {
  static const Names exact = {
      "bool",          "int8_t",       "uint8_t",    "int16_t",        "uint16_t",   "int",
      "uint",          "longlong",     "ulonglong",  "float",          "double",     "sizeof",
      "FixedArray",    "Matrix",       "makeMatrix", "slang_bit_cast", "plait_load", "plait_input",
      "plait_element", "plait_ballot", "plait_axis", "plait_stride"};
  if (exact.contains(name) || names_the_lane(name)) return true;
  for (const char* writer : {"_frexp", "_modf", "_sincos", "F64_asuint"}) {
    if (name.ends_with(writer)) return false;
  }
  for (const char* prefix : {"make_", "_slang_select", "_slang_vector_", "__half", "__float2half",
                             "__ushort_as", "__short_as", "__nv_bfloat16", "F16_", "F32_", "F64_",
                             "I8_", "U8_", "I16_", "U16_", "I32_", "U32_", "I64_", "U64_"}) {
    // Slang's own names end in a serial number.
    const std::string_view last = name.substr(name.rfind('_') + 1);
    if (name.starts_with(prefix)) return is_name(last);
  }
  return false;
}

std::string_view name_from(std::string_view code, std::size_t at) {
  std::size_t end = at;
  while (end < code.size() && is_word(code[end])) ++end;
  return code.substr(at, end - at);
}

// Empty if it is a member's.
std::string_view name_before(std::string_view code, std::size_t end) {
  std::size_t at = end;
  while (at > 0 && is_word(code[at - 1])) --at;
  return at > 0 && (code[at - 1] == '.' || code[at - 1] == '>') ? "" : code.substr(at, end - at);
}

}  // namespace

bool Variable::is_word() const {
  std::string_view rest = type;
  if (rest.starts_with('u')) rest.remove_prefix(1);
  return rest == "int" || rest == "int2" || rest == "int3" || rest == "int4";
}

bool names_the_lane(std::string_view word) {
  return word == "threadIdx" || word == "plait_lane" || word.starts_with("_getLane");
}

Effect effect_of(std::string_view code, const Program& program,
                 const std::function<bool(std::string_view)>& is_input) {
  Effect effect = Effect::none;
  for (const Word& word : words(code)) {
    const bool called = is_called(code, word) || code.substr(word.end()).starts_with('<');
    if (word.name == "plait_wave" ||
        (called && !is_pure_builtin(word.name) && !program.pure.contains(word.name))) {
      return Effect::action;
    }
    if (program.shared.contains(word.name)) effect = Effect::memory;
  }
  if (find_outside(bare(code), " = ") != kNone) return Effect::action;
  for (std::size_t at = 0; at + 1 < code.size(); ++at) {
    const bool star = code[at] == '*' && code[at + 1] != ' ' && code[at + 1] != ')';
    if (!star && code.substr(at, 2) != "->") continue;
    if (code.substr(at).starts_with("*_slang_vector_get_element_ptr(&") &&
        is_name(call_at(code, {name_from(code, at + 1), at + 1}).argument(0).substr(1))) {
      continue;  // A component of a local vector.
    }
    const bool input = is_input(star ? name_from(code, at + 1) : name_before(code, at));
    effect = std::max(effect, input ? Effect::input : Effect::memory);
  }
  return effect;
}

void describe(Node& node, Program& program, const KernelShape& shape) {
  const auto variable = [&](std::string_view name) -> Variable* {
    const auto found = program.variables.find(name);
    return found == program.variables.end() ? nullptr : &found->second;
  };
  node.reads.clear();
  node.written = nullptr;
  node.per_lane = false;
  if (node.kind != Node::Kind::statement && node.kind != Node::Kind::branch) return;

  const std::size_t root = node.left.find_first_not_of('(');
  if (root != kNone && node.left.find("->") == kNone) {
    node.written = variable(name_from(node.left, root));
  }
  const bool whole = is_name(node.left);
  if (node.written != nullptr && node.written->is_pointer() && !whole) node.written = nullptr;

  const std::string code = whole ? node.right : node.left + " " + node.right;
  for (const Word& word : words(code)) {
    if (Variable* read = variable(word.name)) node.reads.push_back(read);
    node.per_lane |= names_the_lane(word.name);
  }
  node.effect = effect_of(code, program, [&](std::string_view name) {
    const Variable* pointer = variable(name);
    return !shape.in_place && pointer != nullptr &&
           bare(pointer->definition).starts_with("plait_input(");
  });
  if (!node.left.empty() && node.written == nullptr) node.effect = Effect::action;
}

}  // namespace plait::compiler::host
