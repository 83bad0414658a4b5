// What the graphs of segments and of loops are both made with.
#pragma once

#include <memory>
#include <vector>

#include <plait/hal/batch.hpp>

#include "backends/cuda_like/context.hpp"

namespace plait::cuda_like {

struct GraphDelete {
  void operator()(NativeGraph graph) const { context->destroy(graph); }

  const Context* context = nullptr;
};
using OwnedGraph = std::unique_ptr<OpaqueGraph, GraphDelete>;

/// What the native command enqueues.
OwnedGraph capture(const std::shared_ptr<Context>& context, const hal::NativeCall& call);

/// Collects the edges of one graph.
class Edges {
 public:
  struct Port {
    NativeNode handle;
    bool waits_at_entry;
  };

  /// Where the one edge into a kernel joins two that wait at their entry, the second may start
  /// early. With driver 580, a graph that has such edges gives wrong results if it also has kernels
  /// that do not wait, although their own edges are ordinary. So it takes `all_wait` too.
  explicit Edges(bool all_wait) : all_wait_(all_wait) {}

  /// `single` says that `after` has no other predecessor.
  void link(Port before, Port after, bool single);
  void add_to(const Context& context, NativeGraph graph) const;

 private:
  bool all_wait_;
  std::vector<Edge> edges_;
};

}  // namespace plait::cuda_like
