// The fault of driver 580 that keeps early starts out of mixed graphs: in a graph A => B -> C,
// where only the first edge is programmatic and C does not wait, C can begin before B has finished.
// Plain CUDA graphs show that on an H200, with no code of Plait's.
#include "backends/cuda_like/graph_parts.hpp"

#include <plait/error.hpp>

#include "backends/cuda_like/direct.hpp"

namespace plait::cuda_like {

OwnedGraph capture(const std::shared_ptr<Context>& context, const hal::NativeCall& call) {
  const StreamSet streams(context);
  const auto end = [&] {
    return OwnedGraph(context->end_capture(streams.stream()), {context.get()});
  };
  context->begin_capture(streams.stream());
  try {
    enqueue_native(call, streams.stream());
  } catch (...) {
    try {
      end();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the command's own error says more.
    }
    throw;
  }
  return end();
}

void Edges::link(Port before, Port after, bool single) {
  const bool early = all_wait_ && single && before.waits_at_entry && after.waits_at_entry;
  edges_.push_back({before.handle, after.handle, early});
}

void Edges::add_to(const Context& context, NativeGraph graph) const {
  if (!edges_.empty()) context.add_edges(graph, edges_);
}

}  // namespace plait::cuda_like
