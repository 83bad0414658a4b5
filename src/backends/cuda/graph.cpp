#include "backends/cuda/graph.hpp"

#include <cstring>

#include "backends/cuda/direct.hpp"
#include "base/math.hpp"

namespace plait::cuda {
namespace {

constexpr std::uint32_t kWidth = 64;

struct GraphDelete {
  void operator()(CUgraph graph) const { driver().cuGraphDestroy(graph); }
};
using Captured = std::unique_ptr<CUgraph_st, GraphDelete>;

Captured capture(const std::shared_ptr<Context>& context, const hal::NativeCall& call) {
  const Track track(context);
  check(driver().cuStreamBeginCapture(track.stream(), CU_STREAM_CAPTURE_MODE_RELAXED),
        "capturing a native command");
  CUgraph graph = nullptr;
  try {
    enqueue_native(call, track.stream());
  } catch (...) {
    if (driver().cuStreamEndCapture(track.stream(), &graph) == CUDA_SUCCESS)
      driver().cuGraphDestroy(graph);
    throw;
  }
  check(driver().cuStreamEndCapture(track.stream(), &graph), "capturing a native command");
  return Captured(graph);
}

const hal::Command* command_at(const hal::Batch& batch, std::size_t node) {
  const std::uint32_t index = batch.graph->nodes[node].command;
  return index != hal::Graph::kJoin ? &batch.commands[index] : nullptr;
}

}  // namespace

Graph::Graph(std::shared_ptr<Context> context, const hal::Batch& batch, Stretch stretch,
             const Functions& functions)
    : context_(std::move(context)),
      nodes_(stretch.size()),
      folded_(fold(*batch.graph, stretch, kWidth)),
      replay_(batch.replay),
      replay_first_(stretch.first) {
  for (std::size_t at = 0; at < nodes_.size(); ++at) {
    const hal::Command* command = command_at(batch, stretch.first + at);
    if (command == nullptr) continue;
    Node& node = nodes_[at];
    node.command = *command;
    has_natives_ |= command->op == hal::Op::native;
    if (command->op == hal::Op::native) continue;
    node.function = functions.of(*command);
    node.command.data_offset = data_.size();
    // A fill's pattern may be longer next time.
    data_.resize(
        data_.size() +
        round_up(command->data_bytes + (command->op == hal::Op::fill ? kLargestPattern : 0), 16));
    std::memcpy(&data_[node.command.data_offset], batch.data(*command), command->data_bytes);
  }
}

Graph::~Graph() {
  const Context::Scope scope(*context_);
  destroy();
}

void Graph::destroy() noexcept {
  if (exec_ != nullptr) driver().cuGraphExecDestroy(std::exchange(exec_, nullptr));
  if (graph_ != nullptr) driver().cuGraphDestroy(std::exchange(graph_, nullptr));
}

void Graph::add_node(Node& node) {
  const Driver& api = driver();
  CUresult result = CUDA_SUCCESS;
  if (node.function) {
    const Launch launch(*node.function, node.command, &data_[node.command.data_offset]);
    result = api.cuGraphAddKernelNode(&node.handle, graph_, nullptr, 0, launch.node());
  } else if (node.command.op == hal::Op::native) {
    result = api.cuGraphAddChildGraphNode(&node.handle, graph_, nullptr, 0,
                                          capture(context_, *node.command.native).get());
    node.native_id = node.command.native->id;
  } else {
    result = api.cuGraphAddEmptyNode(&node.handle, graph_, nullptr, 0);
  }
  check(result, "building a graph");
}

void Graph::instantiate() {
  destroy();
  check(driver().cuGraphCreate(&graph_, 0), "building a graph");
  std::vector<CUgraphNode> from;
  std::vector<CUgraphNode> to;
  std::vector<CUgraphEdgeData> kinds;
  const auto waits_at_entry = [&](std::size_t at) {
    return nodes_[at].function && nodes_[at].function->waits_at_entry;
  };
  for (std::size_t at = 0; at < nodes_.size(); ++at) {
    add_node(nodes_[at]);
    const Folded::Node& folded = folded_.nodes[at];
    // Where the one edge into a kernel joins two that wait at their entry, the second may start
    // early.
    const bool single = folded.wait_count + (folded.previous != Folded::kNone ? 1 : 0) == 1;
    const auto link = [&](std::uint32_t before) {
      from.push_back(nodes_[before].handle);
      to.push_back(nodes_[at].handle);
      CUgraphEdgeData& kind = kinds.emplace_back();
      if (!single || !waits_at_entry(before) || !waits_at_entry(at)) return;
      kind.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
      kind.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
    };
    if (folded.previous != Folded::kNone) link(folded.previous);
    for (const std::uint32_t before : folded_.waits_of(folded)) link(before);
  }
  if (!from.empty()) {
    check(
        driver().cuGraphAddDependencies(graph_, from.data(), to.data(), kinds.data(), from.size()),
        "building a graph");
  }
  check(driver().cuGraphInstantiate(&exec_, graph_, 0), "instantiating a graph");
}

bool Graph::resembles(const hal::Batch& batch, Stretch stretch) const {
  const hal::Command* command = command_at(batch, stretch.first);
  return nodes_[0].function &&
         std::memcmp(data_.data(), batch.data(*command), command->data_bytes) == 0;
}

void Graph::patch(const hal::Batch& batch, Stretch stretch) {
  const Driver& api = driver();
  for (std::size_t at = 0; at < nodes_.size(); ++at) {
    Node& node = nodes_[at];
    const hal::Command* command = command_at(batch, stretch.first + at);
    if (node.function) {
      std::byte* own = &data_[node.command.data_offset];
      const std::byte* data = batch.data(*command);
      if (std::memcmp(own, data, command->data_bytes) == 0) continue;
      if (exec_ != nullptr) {
        check(api.cuGraphExecKernelNodeSetParams(exec_, node.handle,
                                                 Launch(*node.function, *command, data).node()),
              "patching a graph");
      }
      std::memcpy(own, data, command->data_bytes);
      node.command.groups = command->groups;
    } else if (command != nullptr) {
      node.command.native = command->native;
      if (node.native_id == command->native->id || exec_ == nullptr) continue;
      // What it enqueues now may have another structure, which takes a new graph.
      const Captured again = capture(context_, *command->native);
      if (api.cuGraphExecChildGraphNodeSetParams(exec_, node.handle, again.get()) != CUDA_SUCCESS)
        destroy();
      node.native_id = command->native->id;
    }
  }
}

void Graph::launch(const hal::Batch& batch, Stretch stretch, CUstream stream) {
  if (batch.replay == 0 || batch.replay != replay_ || stretch.first != replay_first_ ||
      exec_ == nullptr) {
    replay_ = 0;
    patch(batch, stretch);
    if (exec_ == nullptr) instantiate();
    replay_ = batch.replay;
    replay_first_ = stretch.first;
  }
  check(driver().cuGraphLaunch(exec_, stream), "launching a graph");
}

}  // namespace plait::cuda
