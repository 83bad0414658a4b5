// Decides which segments run as graphs.
//
// Instantiating a graph costs as much as launching its kernels two or three times. So a segment is
// launched directly until it has come back that often, and then instantiated in the background. A
// graph never overlaps itself, so a segment that is wanted on several streams gets several.
//
// Where graphs cannot be patched, a segment has come back only if its arguments have too.
#pragma once

#include <memory>
#include <mutex>
#include <span>

#include "backends/cuda_like/graph.hpp"
#include "backends/cuda_like/segments.hpp"
#include "backends/cuda_like/streams.hpp"
#include "base/lru.hpp"

namespace plait::cuda_like {

/// Thread-safe. The context must be current.
class GraphCache {
 public:
  explicit GraphCache(std::shared_ptr<Context> context);

  std::shared_ptr<const std::vector<Segment>> segments_of(const Batch& batch);

  struct Entry;
  struct Instance {
    std::unique_ptr<Graph> graph;
    std::shared_ptr<BatchEnd> last;
    bool taken = false;
  };
  /// Reserves a graph until the Loan is destroyed. It is empty if the segment is to launch
  /// directly.
  class Loan {
   public:
    Loan() = default;
    Loan(std::shared_ptr<Entry> entry, Instance& instance)
        : entry_(std::move(entry)), instance_(&instance) {}
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

    Graph* graph() const { return instance_ != nullptr ? instance_->graph.get() : nullptr; }

   private:
    std::shared_ptr<Entry> entry_;
    Instance* instance_ = nullptr;
  };

  /// Finds or makes a graph for a segment of the batch. `after` are the batches that it waits for.
  Loan borrow(const Batch& batch, const Segment& segment, const Functions& functions,
              const std::shared_ptr<BatchEnd>& batch_end, std::span<BatchEnd* const> after);

 private:
  std::shared_ptr<Entry> entry_for(hal::Digest key, const Segment& segment, std::size_t graphs);

  std::shared_ptr<Context> context_;
  std::mutex mutex_;
  LruCache<std::shared_ptr<const std::vector<Segment>>> cuts_;
  LruCache<std::shared_ptr<Entry>> entries_;
};

}  // namespace plait::cuda_like
