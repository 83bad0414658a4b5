// Keeps the graphs of loops. A loop cannot be launched without one, so each is made at once.
#pragma once

#include <memory>
#include <mutex>

#include "backends/cuda/loop_graph.hpp"
#include "base/lru.hpp"

namespace plait::cuda {

/// Thread-safe. The context must be current.
class LoopCache {
 public:
  LoopCache(std::shared_ptr<Context> context, EarlyLaunch early);

  /// `loop` is a node of the batch's graph, and LoopGraph::can_hold its body.
  void launch(const Batch& batch, std::uint32_t loop, const Functions& functions, CUstream stream);

 private:
  struct Entry;

  std::shared_ptr<Context> context_;
  EarlyLaunch early_;
  std::mutex mutex_;
  std::shared_ptr<const Function> condition_;  // Loaded for the first loop.
  LruCache<std::shared_ptr<Entry>> entries_;
};

}  // namespace plait::cuda
