// Keeps the graphs of loops. A loop cannot be launched without one, so each is made at once.
#pragma once

#include <memory>
#include <mutex>

#include "backends/cuda/loop_graph.hpp"
#include "base/lru.hpp"

namespace plait::cuda {

class LoopCache final : public cuda_like::LoopLauncher {
 public:
  explicit LoopCache(std::shared_ptr<Context> context);

  bool can_hold(const hal::Batch& batch, const hal::Graph& body) const override {
    return LoopGraph::can_hold(batch, body);
  }
  void launch(const Batch& batch, std::uint32_t loop, const Functions& functions,
              NativeStream stream) override;

 private:
  struct Entry;

  std::shared_ptr<Context> context_;
  std::mutex mutex_;
  std::shared_ptr<const Function> condition_;  // Loaded for the first loop.
  LruCache<std::shared_ptr<Entry>> entries_;
};

}  // namespace plait::cuda
