// A kernel on its way from one thread's program to one group's. Each stage rewrites the entry point
// of the form, and notes beside it what the form cannot say.
//
// - reduce_subgroup_operations: lanes offer values, the group combines them, and lanes take
// results.
// - reduce_operations: vectors and derived system values go.
// - split_variables: each independent use of a variable becomes a variable of its own.
// - widen_indices: indices that step evenly along a row of lanes show that they do.
// - hoist_arguments: arguments are read once, at the start.
// - plan: lanes are told from the group. What contains a barrier is "spread": the group runs it
//   once, and its straight pieces become loops over the lanes.
// - emit: the result is written as C++.
//
// Lanes that part ways inside something spread are masked, so no shape of control flow is refused.
#pragma once

#include <algorithm>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "shader/builder.hpp"

namespace plait::compiler::host {

using shader::Builder;
using shader::Form;
using shader::Id;
using shader::Ids;
using shader::Instruction;
using shader::Intrinsic;
using shader::Label;
using shader::Node;
using shader::Nodes;
using shader::Op;
using shader::Word;
using Kind = Node::Kind;

inline constexpr Word kSubgroupSize = 32;

/// This target's own instructions, each an Intrinsic::native.
enum class Hook : std::uint8_t {
  none,
  row_start,  ///< What is_position_in_row() gives in the first lane of the row.
  general,    ///< Whether this is the version of the kernel that assumes nothing of its buffers.
  // These three come from the checks of indices; see shader/lower.hpp.
  dispatch_fits,
  first_group,
  last_group,
  offer,   ///< value, word: a lane's part in a subgroup operation.
  result,  ///< What that operation has for this lane.
  // The group runs these between the two. Their operand is a constant of the values' type.
  ballot,   ///< The lanes that offered true.
  match,    ///< The lanes that offered an equal value.
  shuffle,  ///< The value of the lane whose number is the word.
  /// identity, <function>: the values of the lanes whose bits are in the word, combined.
  fold,
};
Id build_hook(Builder& builder, Hook hook, const shader::Type* type, Ids operands = {});
Hook hook_of(const Form& form, const Instruction& instruction);
std::string_view name_of(Hook hook);

/// Where a value or a Function variable lives.
struct Residence {
  bool varying = false;     ///< Each lane has its own. Otherwise the group has one copy.
  bool recomputed = false;  ///< It is in no tree: each loop over lanes works it out afresh.
  bool stored = false;      ///< It passes between loops over lanes in an array.
};

struct Program {
  Form& form;
  bool in_place = false;  ///< Read-only buffers may overlap written ones.
  /// The kernel cannot tell its groups apart, so neighbours along x run as one row of lanes, and
  /// the rows run one after another.
  bool fused = false;
  bool rare = false;  ///< It seldom runs, so it assumes nothing, and is made to compile quickly.

  /// Variables that may be read before they are written, and so keep a value between a loop's
  /// turns.
  std::set<Id> carried = {};
  // What the usual version of the kernel assumes of these parameters.
  std::set<Word> modest = {};  ///< No extent is above kLargestModestExtent.
  std::set<Word> dense = {};   ///< The last stride is 1.

  // From plan.
  std::vector<Residence> residences = {};  ///< By id.
  std::set<Label> ragged = {};             ///< The blocks that lanes may leave at different times.
  std::set<Label> lane_loops = {};         ///< The blocks that each active lane runs in its turn.

  Nodes& body() { return form.entry().body; }
  const Nodes& body() const { return form.entry().body; }
};

void reduce_subgroup_operations(Form& form);
/// Also sets `fused`. What is left of the system values is WorkgroupId, NumWorkgroups and
/// LocalInvocationId; in a fused kernel, NumWorkgroups and GlobalInvocationId.
void reduce_operations(Program& program);
/// Afterwards every loop is the last node of a block that only it leaves.
void split_variables(Program& program);
void widen_indices(Program& program);
void hoist_arguments(Program& program);
void plan(Program& program);
/// Defines `template <bool General> void plait_call(address block, u64 from, u64 to)`.
std::string emit(const Program& program);
/// Runs all of these for each version of the kernel, and defines hal::kCpuEntryName. If the kernel
/// reports indices, the form's signature then shows its report.
std::string write_entry(Form& form, bool in_place);

/// The place of the index among the operands of an Intrinsic::report.
inline constexpr std::size_t kReportedIndex = 3;

/// Where the argument block has these of a buffer, counted from the buffer's own place.
inline constexpr Word kCountOffset = 8;
constexpr Word extent_offset(std::size_t axis) { return static_cast<Word>(16 + 8 * axis); }
constexpr Word stride_offset(std::size_t rank, std::size_t axis) {
  return extent_offset(rank + axis);
}

/// Whether it is the system value that counts the lanes of a row.
bool is_position_in_row(const Form& form, const Instruction& instruction);
bool is_function_variable(const Form& form, Id id);
bool is_barrier(const Form& form, const Node& node);
/// The values and Function variables that the node itself reads. An OpAccessChain counts as what it
/// is made of.
Ids reads_of(const Form& form, const Node& node);
/// The value that the node defines, or the Function variable that it stores to, or zero.
Id written_by(const Form& form, const Node& node);

/// Whether `test` holds for the node or for any inside it.
template <class Test>
bool any_node(const Node& node, const Test& test) {
  return test(node) || std::any_of(node.arms.begin(), node.arms.end(), [&](const Nodes& arm) {
           return std::any_of(arm.begin(), arm.end(),
                              [&](const Node& inner) { return any_node(inner, test); });
         });
}

template <class Visit>
void for_each_node_in(const Node& node, const Visit& visit) {
  visit(node);
  for (const Nodes& arm : node.arms) for_each_node(arm, visit);
}

/// All that the node, or any inside it, reads or writes.
std::set<Id> mentioned_in(const Form& form, const Node& node);

/// Whether control can leave the node by an exit, of those that `counts` accepts if it is given.
bool has_exit_from(const Node& node, const std::function<bool(Label)>& counts = {});

}  // namespace plait::compiler::host
