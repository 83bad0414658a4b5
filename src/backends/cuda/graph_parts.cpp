#include "backends/cuda/graph_parts.hpp"

#include "backends/cuda/direct.hpp"

namespace plait::cuda {

OwnedGraph capture(const std::shared_ptr<Context>& context, const hal::NativeCall& call) {
  const StreamSet streams(context);
  check(driver().cuStreamBeginCapture(streams.stream(), CU_STREAM_CAPTURE_MODE_RELAXED),
        "capturing a native command");
  CUgraph graph = nullptr;
  try {
    enqueue_native(call, streams.stream());
  } catch (...) {
    if (driver().cuStreamEndCapture(streams.stream(), &graph) == CUDA_SUCCESS)
      driver().cuGraphDestroy(graph);
    throw;
  }
  check(driver().cuStreamEndCapture(streams.stream(), &graph), "capturing a native command");
  return OwnedGraph(graph);
}

void Edges::link(Port before, Port after, bool single) {
  from_.push_back(before.handle);
  to_.push_back(after.handle);
  CUgraphEdgeData& kind = kinds_.emplace_back();
  if (!all_wait_ || !single || !before.waits_at_entry || !after.waits_at_entry) return;
  kind.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
  kind.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
}

void Edges::add_to(CUgraph graph) const {
  if (from_.empty()) return;
  check(
      driver().cuGraphAddDependencies(graph, from_.data(), to_.data(), kinds_.data(), from_.size()),
      "building a graph");
}

}  // namespace plait::cuda
