#include "backends/cuda/loop_cache.hpp"

#include <algorithm>

namespace plait::cuda {
namespace {

constexpr std::size_t kMostLoopNodes = 1 << 15;
constexpr std::size_t kNodesPerLoop = 64;  // What a graph costs however small it is.
constexpr std::size_t kMostLoopInstances = 8;

}  // namespace

// A graph never overlaps itself, so a loop that is wanted on several streams gets several.
struct LoopCache::Entry {
  // The graph that needs no patching, or else one that need not wait. Null if
  // another is to be made.
  LoopGraph* best_for(std::uint64_t replay, NativeStream stream) const {
    LoopGraph* best = nullptr;
    for (const auto& graph : graphs) {
      if (replay != 0 && graph->replay() == replay) return graph.get();
      if (!graph->is_busy_beside(stream)) best = graph.get();
    }
    return best == nullptr && graphs.size() == kMostLoopInstances ? graphs.front().get() : best;
  }

  std::mutex mutex;
  std::vector<std::unique_ptr<LoopGraph>> graphs;
};

LoopCache::LoopCache(std::shared_ptr<Context> context)
    : context_(std::move(context)), entries_(kMostLoopNodes) {}

void LoopCache::launch(const Batch& batch, std::uint32_t loop, const Functions& functions,
                       NativeStream stream) {
  const hal::Digest key = LoopGraph::key_of(batch, loop);
  std::vector<std::shared_ptr<Entry>> evicted;  // Destroyed after the locks are released.
  std::unique_lock lock(mutex_);
  if (!condition_) {
    condition_ = std::make_shared<const Function>(context_, context_->built_in(BuiltIn::condition));
  }
  const auto* found = entries_.find(key);
  const auto entry = found != nullptr ? *found : std::make_shared<Entry>();
  lock.unlock();

  const std::lock_guard own(entry->mutex);
  LoopGraph* graph = entry->best_for(batch.replay, stream);
  if (graph == nullptr) {
    entry->graphs.push_back(
        std::make_unique<LoopGraph>(context_, batch, loop, functions, condition_));
    graph = entry->graphs.back().get();
    const std::lock_guard again(mutex_);
    evicted =
        entries_.put(key, entry, entry->graphs.size() * (kNodesPerLoop + graph->kernel_nodes()));
  }
  graph->launch(batch, loop, stream);
}

}  // namespace plait::cuda
