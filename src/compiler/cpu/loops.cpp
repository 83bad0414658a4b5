#include "compiler/cpu/loops.hpp"

#include "compiler/cpu/strides.hpp"
#include "compiler/cpu/uniformity.hpp"

namespace plait::compiler::host {
namespace {

constexpr std::uint64_t kMostUnrolled = 32;

// A guess at the turns of a loop that starts by comparing its counter with a constant, times those
// of the loops inside. Large if there is no telling.
std::uint64_t guess_turns(const Form& form, const Node& loop) {
  using enum spv::Op;
  Id condition = 0;
  any_node(loop, [&](const Node& node) {
    if (node.kind == Kind::branch) condition = node.value;
    return node.kind == Kind::branch || node.kind == Kind::choice;
  });
  const Op test = form[condition].op;
  const bool below = test == OpULessThan || test == OpSLessThan;
  if (!below && test != OpULessThanEqual && test != OpSLessThanEqual) return kMostUnrolled + 1;
  const std::uint64_t limit = form.constant_at(form[condition][1]).value_or(UINT64_MAX);
  if (limit > kMostUnrolled) return kMostUnrolled + 1;
  std::uint64_t inner = 1;
  for (const Node& node : loop.arms[0]) {
    any_node(node, [&](const Node& other) {
      if (other.kind == Kind::loop) inner = std::max(inner, guess_turns(form, other));
      return inner > kMostUnrolled;
    });
  }
  const std::uint64_t own = below ? limit : 2 * limit + 1;  // Often from minus as much.
  return std::min(own * inner, kMostUnrolled + 1);
}

class LoopChooser {
 public:
  explicit LoopChooser(Program& program) : program_(program), strides_(find_strides(program)) {}

  void choose(Nodes& nodes, bool masked) {
    for (Node& node : nodes) {
      if (node.kind == Kind::instruction) continue;
      const bool ragged =
          has_exit_from(node, [&](Label label) { return program_.ragged.contains(label); });
      if (node.kind == Kind::loop) {
        const bool counted = !program_.ragged.contains(block_);
        const bool unrolls = counted && !program_.rare && node.unroll != Node::Unroll::never &&
                             guess_turns(program_.form, node) <= kMostUnrolled;
        node.unroll = unrolls ? Node::Unroll::always : Node::Unroll::never;
        const bool spreads =
            !unrolls && !program_.rare && gains_from_spreading(node, masked, counted);
        node.label = spreads ? program_.form.add_label() : 0;
      }
      block_ = node.label;
      for (Nodes& arm : node.arms) choose(arm, masked || differs(program_, node));
      masked |= ragged;
    }
  }

 private:
  // It does not if lanes walk memory apart from each other, which suits one lane at a time.
  bool gains_from_spreading(const Node& loop, bool masked, bool counted) const {
    bool in_rows = false;
    bool apart = false;
    for_each_instruction(program_.form, loop.arms[0], [&](Id, const Instruction& access) {
      const Op op = access.op;
      if (op != Op::OpLoad && op != Op::OpStore && !shader::is_atomic(op)) return;
      if (is_function_variable(program_.form, access[0])) return;
      apart |= strides_[access[0]].scattered;
      in_rows |= strides_[access[0]].step != 0;
    });
    // Under a mask few lanes may be left, unless it is a guard at the edge of the data.
    if (apart || (masked && !program_.fused)) return false;
    return in_rows || (counted && !masked);
  }

  Program& program_;
  const std::vector<Stride> strides_;
  Label block_ = 0;  // On coming to a loop, the block that it ends.
};

}  // namespace

void choose_loops(Program& program) { LoopChooser(program).choose(program.body(), false); }

}  // namespace plait::compiler::host
