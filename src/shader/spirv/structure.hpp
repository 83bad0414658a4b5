// From a graph of basic blocks to a tree of nodes.
//
// The tree is derived from the branches alone, since Slang's merge annotations can be wrong. They
// decide only what the branches leave open: whether code that one path alone reaches stands inside
// a construct or after it, which says where lanes join again.
#pragma once

#include "shader/form.hpp"

namespace plait::shader {

struct BasicBlock {
  struct Edge {
    std::size_t target = 0;
    Nodes copies = {};  ///< The stores that stand for the target's phis.
  };

  Nodes code = {};
  Node end = {};  ///< With several edges, the branch or the choice among them, without its arms.
  std::vector<Edge> edges = {};  ///< No two have the same target.
  std::optional<std::size_t> merge = {}, continue_target = {};
  Node::Unroll unroll = Node::Unroll::unspecified;
};

/// Sets `function.body`. The first block is the start, and the last is the only one without edges.
/// Throws unsupported for a loop with two entries.
void structure_control_flow(Form& form, std::vector<BasicBlock> blocks, Function& function);

}  // namespace plait::shader
