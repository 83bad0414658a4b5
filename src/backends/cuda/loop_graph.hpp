// One outermost loop as a CUDA graph: a kernel that tests the condition, and a conditional node.
// The body of a repeat_while ends in that kernel too, which also counts the turns.
//
// That kernel refuses a turn past `at_most`, and nothing else decides, so every loop ends.
//
// Going round a conditional node takes as long as several small kernels. So the node's body holds
// several turns of a small loop, with a test after each. The later turns have indirect grids, whose
// counts the test zeroes once the loop is over.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "backends/cuda/context.hpp"
#include "backends/cuda_like/graph_parts.hpp"
#include "backends/cuda_like/launch.hpp"
#include "backends/cuda_like/stamps.hpp"

namespace plait::cuda {

using cuda_like::Batch;
using cuda_like::Function;
using cuda_like::Functions;
using cuda_like::LaunchShape;

/// Only one thread may use it at a time, and the context must be current.
class LoopGraph {
 public:
  /// Whether a conditional node can hold all of the body.
  static bool can_hold(const hal::Batch& batch, const hal::Graph& body);
  /// Equal for loops that can be patched into each other. `loop` is a node of the batch's graph.
  static hal::Digest key_of(const Batch& batch, std::uint32_t loop);

  LoopGraph(std::shared_ptr<Context> context, const Batch& batch, std::uint32_t loop,
            const Functions& functions, std::shared_ptr<const Function> condition);
  LoopGraph(const LoopGraph&) = delete;
  LoopGraph& operator=(const LoopGraph&) = delete;
  /// Waits for its last launch, which uses its memory.
  ~LoopGraph();

  std::size_t kernel_nodes() const { return nodes_.size(); }
  /// Batch::replay of the batch whose arguments it holds now.
  std::uint64_t replay() const { return replay_; }
  /// Whether a launch on `stream` would have to wait for one on another.
  bool is_busy_beside(NativeStream stream) const;
  /// Patches the nodes whose arguments differ. Launches that are under way keep the old ones.
  void launch(const Batch& batch, std::uint32_t loop, NativeStream stream);

 private:
  class Builder;
  struct Node {
    std::shared_ptr<const Function> function;
    std::size_t position;  // Of its command, among those that commands_of lists.
    // Of a test: its loop's state. Of any other: that if it may be skipped, and else zero.
    Address state = 0;
    bool first = false;                                  // The test comes before the loop.
    std::optional<CUgraphConditionalHandle> tells = {};  // The node that the test decides for.
    LaunchShape shape = {};
    std::vector<std::byte> data = {};
    NativeNode handle = nullptr;
  };
  struct ExecDelete {
    void operator()(NativeExec exec) const { driver().cuGraphExecDestroy(raw(exec)); }
  };

  /// Returns the shape of the launch, which is always of a dispatch.
  static LaunchShape write_data(const Node& node, const Batch& batch, std::uint32_t command,
                                std::vector<std::byte>& data);
  /// Calls use(kernel) with the node's launch.
  template <class Use>
  static void with_launch(const Node& node, const Use& use);
  void patch(const Batch& batch, std::uint32_t loop);

  std::shared_ptr<Context> context_;
  cuda_like::Stamps states_;
  std::vector<Node> nodes_;
  cuda_like::OwnedGraph graph_;
  std::unique_ptr<cuda_like::OpaqueExec, ExecDelete> exec_;
  NativeEvent ended_ = nullptr;
  NativeStream stream_ = nullptr;  // Of the last launch, and only to be compared.
  std::uint64_t replay_ = 0;
  std::uint32_t replay_loop_ = 0;
  std::uint64_t report_ = 0;  // The address that its nodes report to.
};

}  // namespace plait::cuda
