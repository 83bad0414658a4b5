// A kernel on its way from one thread's program to one group's.
//
//   parse           Slang's text becomes trees of the few kinds of Node below.
//   expand          Calls are inlined, until every barrier is a Node of the entry point.
//   find_variables  Each independent use of a variable gets its own name; dead code goes.
//   plan            Lanes are told from the group. What contains a barrier is "spread": the group
//                   runs it once, and its straight pieces become loops over the lanes.
//   emit            The result is written as C++.
//
// Lanes that part ways inside something spread are masked, so no shape of control flow is refused.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/cpu/translate.hpp"

namespace plait::compiler::host {

using Names = std::set<std::string, std::less<>>;
template <class T>
using ByName = std::map<std::string, T, std::less<>>;

/// What evaluating an expression involves. Each level includes those before it.
enum class Effect {
  none,
  input,   ///< Reads a buffer that nothing writes.
  memory,  ///< Reads any memory.
  action,  ///< May change something.
};

struct Variable {
  std::string name;
  std::string type;
  bool addressed = false;  ///< Something points to it, so its uses cannot be seen.
  /// If it is assigned in one place alone, which then comes before every use: the expression.
  std::string definition = {};
  int order = 0;  ///< Of its first assignment.

  bool varying = false;     ///< Lanes may disagree. Otherwise the group has one copy.
  bool outlives = false;    ///< Some lanes assign it, and more than those can see it.
  bool recomputed = false;  ///< Each loop over lanes evaluates `definition` afresh.
  bool stored = false;      ///< It passes between loops in an array.

  bool is_pointer() const { return type.ends_with('*'); }
  /// An int or a uint, or a vector of them.
  bool is_word() const;
};

struct Node {
  enum class Kind {
    statement,  ///< `left = right`, either of which may be empty. No `right`: an undefined value.
    branch,     ///< `body` if `right` holds, else `other`.
    block,      ///< `body`, which an exit with this label leaves.
    loop,       ///< `body`, until an exit.
    exit,
    barrier,  ///< Then the group runs `right`, if there is one.
    lanes,    ///< `body` for each active lane.
  };

  Kind kind = Kind::statement;
  std::string left = {};
  std::string right = {};
  int label = 0;
  std::vector<Node> body = {};
  std::vector<Node> other = {};

  // From find_variables.
  std::vector<Variable*> reads = {};
  Variable* written = nullptr;  ///< In whole or in part. Null for a store to memory.
  Effect effect = Effect::none;
  bool per_lane = false;  ///< It asks which lane it runs on.

  // From plan.
  bool spread = false;
  bool unrolled = false;  ///< A short loop whose first node is its condition.
};

using Nodes = std::vector<Node>;

/// Calls `visit` on every node, in the order of the text.
template <class List, class Visit>
void for_each_node(List&& nodes, const Visit& visit) {
  for (auto& node : nodes) {
    visit(node);
    for_each_node(node.body, visit);
    for_each_node(node.other, visit);
  }
}

/// Whether `test` holds for the node or for any inside it.
bool any_node(const Node& node, const std::function<bool(const Node&)>& test);

/// The loop that `break` leaves through this node, or null if it is no such block.
template <class AnyNode>
AnyNode* loop_in(AnyNode& node) {
  const bool found = node.kind == Node::Kind::block && !node.body.empty() &&
                     node.body.back().kind == Node::Kind::loop;
  return found ? &node.body.back() : nullptr;
}

/// A function's result is its local of this name, and its body is the block with this label.
inline constexpr std::string_view kResult = "plait_result";
inline constexpr int kReturn = 0;

struct Function {
  std::vector<std::string> parameters;
  ByName<std::string> types;  ///< Of the parameters and locals.
  Nodes body;
};

/// What Slang wrote.
struct Unit {
  struct Item {
    std::string function;  ///< Its name, if it defines one.
    std::string code;
  };
  std::vector<Item> items;  ///< But for the entry point and groupshared variables.
  ByName<Function> functions;
  std::string entry;
  ByName<std::string> shared;  ///< The type of each groupshared variable.
};

/// The entry point with its calls inlined.
struct Program {
  Nodes body;
  ByName<Variable> variables;
  Names shared;
  Names pure;            ///< Functions whose result depends on their arguments alone.
  Names inlined;         ///< Functions that make sense only inside the entry point.
  std::size_t size = 0;  ///< In nodes, were every call inlined.
  int labels = 0;        ///< The highest so far. They start at 1.
  bool subgroups = false;
  std::set<int> ragged;  ///< The blocks that lanes may leave at different times.
};

Unit parse(std::string_view source);
Program expand(const Unit& unit);
void find_variables(Program& program, const KernelShape& shape);
void plan(Program& program, const KernelShape& shape);
std::string emit(const Unit& unit, const Program& program, const KernelShape& shape);

/// `is_input` says whether a name is that of a pointer into a buffer that nothing writes.
Effect effect_of(std::string_view code, const Program& program,
                 const std::function<bool(std::string_view)>& is_input);
/// Whether the word is one of those that tell a lane which it is.
bool names_the_lane(std::string_view word);
/// Sets what a node reads, writes and does, from its text.
void describe(Node& node, Program& program, const KernelShape& shape);

}  // namespace plait::compiler::host
