// The one form of a kernel: SPIR-V's instructions in a table, arranged by a tree of structured
// control flow. Everything that Plait does to a kernel is a pass on it (passes/passes.hpp), and
// every target prints it.
//
// There are no phis and no jumps. A value is visible after its instruction, in the same list of
// nodes and in the lists nested there. What has to go further passes through a variable.
#pragma once

#include <spirv/unified1/GLSL.std.450.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <plait/hal/kernel.hpp>

#include "shader/type.hpp"

namespace plait::shader {

/// Plait's own instructions. Operands in angle brackets are literals.
enum class Intrinsic : std::uint8_t {
  none,
  /// A number that SPIR-V writes in place, such as a mask. It is in Instruction::bits.
  literal,
  /// <parameter>, offset: the scalar at `offset` bytes, a u32, from the start of the parameter's
  /// place in the argument block. kHeader stands for the hal::GridHeader. It is never a bool.
  argument,
  /// <parameter>: the address of a buffer's first element.
  buffer,
  /// address, index, <stride>, <count>: the address `index * stride` bytes further. The index is
  /// an integer of any width, and its type says whether it is signed. `count` is the length of the
  /// array that it selects from, kElements for a buffer's own elements, or zero if there is none.
  step,
  /// index, extent, given: the index itself, which is one along an axis of a tensor. `given` is the
  /// same before it became a TensorIndex. Only checks need this, and printers never see it.
  axis,
  /// A bool: whether an index is inside. passes/checks.hpp has the operands. Printers never see it.
  inside,
  /// address, condition: the address, for an access that is only made if the condition holds.
  /// Printers never see it.
  only_if,
  /// <parameter>: a texture, a sampler or an acceleration structure. OpSelect may choose among
  /// these, and a variable may hold one.
  object,
  /// index: the texture or sampler that a handle refers to. The index may differ between lanes.
  heap,
  /// <spv::BuiltIn>, <lane>: one lane of a system value. Ray stages load theirs from variables.
  built_in,
  /// <spv::BuiltIn>, lanes...: sets a system value.
  set_built_in,
  /// <location>, <lane>: one lane of an input that Signature::inputs lists.
  input,
  /// <location>, lanes...: sets an output that Signature::outputs lists. A colour has four lanes.
  set_output,
  /// u32: the f32 that the low 16 bits hold as a half.
  unpack_half,
  /// f32: a u32 with the nearest half in its low 16 bits.
  pack_half,
  /// <string>, arguments...: a Slang function of scalars that the target has its own code for.
  native,
  /// <string>, arguments...: printf.
  print,
  /// kind, parameter, detail, index: an index was outside. See checked.hpp. Printers never see it.
  report,
};

/// The opcode of every Intrinsic.
inline constexpr Op OpIntrinsic = Op::Max;
inline constexpr Word kHeader = ~Word{0};
inline constexpr Word kElements = ~Word{0};

/// Operands are as in SPIR-V, without the result and its type, but for these:
///
///   OpConstant      Any scalar, bool or null address, in `bits`. It is in no tree.
///   OpVariable      At most an initial value. It is in no tree. `bits` is zero, or one more than
///                   the place of its name in Form::names.
///   OpExtInst       The arguments of `math`.
///   OpFunctionCall  <index in Form::functions>, arguments...
///   OpLoad, OpStore The pointer or address, and the value. Memory operands are in the fields.
struct Instruction {
  Op op = Op::OpNop;
  const Type* type = nullptr;  ///< Null if it has no result.
  Ids operands = {};
  GLSLstd450 math = GLSLstd450Bad;
  Intrinsic intrinsic = Intrinsic::none;
  std::uint64_t bits = 0;  ///< Of a constant or a literal. Those above the type's width are zero.
  /// Of an access through an address: what the source promises, and at least the scalar's size.
  Word alignment = 0;
  bool coherent = false;  ///< An access that other groups must see, or that is volatile.
  bool exact = false;     ///< Arithmetic that may not be contracted.

  Id operator[](std::size_t index) const { return operands.at(index); }
  bool is(Intrinsic wanted) const { return intrinsic == wanted; }
  bool is(GLSLstd450 wanted) const { return math == wanted; }
};

using Label = std::uint32_t;
struct Node;
using Nodes = std::vector<Node>;

struct Node {
  enum class Kind : std::uint8_t {
    instruction,  ///< `value`.
    branch,       ///< The first arm if `value` holds, else the second.
    choice,       ///< The arm whose `cases` have `value`, else the last. None falls through.
    block,        ///< Its one arm, which an exit with this label leaves.
    loop,         ///< Its one arm, again and again until an exit.
    exit,         ///< Leaves the enclosing block with this label. Nothing follows it in its list.
  };
  enum class Unroll : std::uint8_t { unspecified, always, never };

  Kind kind = Kind::instruction;
  Id value = 0;
  Label label = 0;  ///< Unique in the form.
  std::vector<Nodes> arms = {};
  std::vector<std::vector<std::uint64_t>> cases = {};  ///< For each arm but the last.
  Unroll unroll = Unroll::unspecified;
};

/// Lanes that part at a branch, a choice or an exit join again at the end of that node or block.
/// A function returns only at the end of its body. OpKill and the like are plain instructions.
struct Function {
  std::string name;
  Ids parameters = {};
  Nodes body = {};
  Id result = 0;  ///< Zero, or a value that is visible at the end of `body`.
};

/// A decoration or an execution mode. Operands that SPIR-V gives as constants are resolved.
template <class Kind>
struct Note {
  Kind kind;
  std::vector<Word> operands = {};
};

/// How a fragment shader's input is interpolated.
struct Interpolation {
  bool flat = false, linear = false, centroid = false, sample = false;
};

class Form {
 public:
  Form();

  /// References stay valid as the form grows.
  Instruction& operator[](Id id) { return table_.at(id); }
  const Instruction& operator[](Id id) const { return table_.at(id); }
  Id id_bound() const { return static_cast<Id>(table_.size()); }
  /// Adds it to the table, and to no tree. Throws unsupported past kMostInstructions.
  Id add(Instruction instruction);
  Label add_label() { return ++labels_; }

  // Equal constants and literals have one id.
  Id constant(const Type* scalar, std::uint64_t bits);
  Id u32(Word value) { return constant(types.u32, value); }
  Id boolean(bool value) { return constant(types.boolean, value ? 1 : 0); }
  Id real(const Type* floating, double value);
  Id literal(Word value);
  Id string(std::string_view text);  ///< A literal that indexes `strings`.
  Id variable(const Type* pointee, StorageClass storage = StorageClass::Function);

  const Type* type_of(Id value) const { return (*this)[value].type; }
  Word literal_at(Id id) const { return static_cast<Word>((*this)[id].bits); }
  /// The bits of an OpConstant, and nothing for any other value.
  std::optional<std::uint64_t> constant_at(Id id) const;
  /// The value of a floating-point OpConstant.
  double real_at(Id id) const;

  Function& entry() { return functions.front(); }
  const Function& entry() const { return functions.front(); }

  Types types;
  std::deque<Function> functions;  ///< The entry point is the first.
  std::vector<std::string> strings;
  /// What the source calls its composite variables and their members, for messages.
  std::vector<std::string> names;
  std::map<std::pair<const Type*, Word>, std::string> member_names;
  hal::Signature signature;
  std::map<Word, Interpolation> interpolations;  ///< Of a fragment's inputs, by location.
  bool fast_math = false;

  // What only SPIR-V passes on. The lists are Slang's, so they may ask for more than is left.
  std::vector<Note<spv::ExecutionMode>> modes;
  std::multimap<Id, Note<spv::Decoration>> decorations;  ///< Of variables.
  std::vector<spv::Capability> capabilities;
  std::vector<std::string> extensions;

 private:
  std::deque<Instruction> table_;
  std::map<std::pair<const Type*, std::uint64_t>, Id> constants_;
  Label labels_ = 0;
};

inline constexpr Id kMostInstructions = Id{1} << 23;

/// What running an instruction involves. Each level includes those before it.
enum class Effect : std::uint8_t {
  none,    ///< Its result follows from its operands, the arguments and the thread's place.
  reads,   ///< It depends on memory or on other lanes, and can go if nothing uses it.
  action,  ///< It may change something.
};
Effect effect_of(const Instruction& instruction);
bool is_atomic(Op op);
bool is_subgroup_operation(Op op);

/// The variable, Intrinsic::buffer or other value that a pointer or an address starts from.
Id root_of(const Form& form, Id pointer);
/// The largest power of two, up to 16, that divides every value of `address` if its root is a
/// multiple of `root_alignment`.
Word alignment_of(const Form& form, Id address, Word root_alignment);
/// The variables that `nodes` mention, in the order of their ids.
Ids variables_in(const Form& form, const Nodes& nodes);

/// Such as "OpIAdd", "Sqrt" or "step", for messages.
std::string name_of(const Instruction& instruction);
/// For PLAIT_DUMP_DIR and for tests. Values are numbered in the order of their appearance.
std::string to_text(const Form& form);

/// Calls `visit` on every node, parents first, in the order of the program.
template <class List, class Visit>
void for_each_node(List& nodes, const Visit& visit) {
  for (auto& node : nodes) {
    visit(node);
    for (auto& arm : node.arms) for_each_node(arm, visit);
  }
}

/// Calls `visit(id, instruction)` in the order of the program.
template <class Visit>
void for_each_instruction(const Form& form, const Nodes& nodes, const Visit& visit) {
  for_each_node(nodes, [&](const Node& node) {
    if (node.kind == Node::Kind::instruction) visit(node.value, form[node.value]);
  });
}

template <class Visit>
void for_each_instruction(const Form& form, const Visit& visit) {
  for (const Function& function : form.functions) for_each_instruction(form, function.body, visit);
}

}  // namespace plait::shader
