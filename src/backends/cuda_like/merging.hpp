// Turns a batch's graph of commands into one of launches. Like dispatches of a level become the
// layers of one launch, which follows all that any of them follows. Plain data: no driver is
// involved.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include <plait/hal/batch.hpp>

#include "base/lru.hpp"

namespace plait::cuda_like {

/// How many dispatches of the kernel one launch can hold. It is at least 1.
using LayersOfKernel = std::uint32_t (*)(const hal::Kernel& kernel);

class MergedGraph {
 public:
  /// `shape` becomes the graph's.
  MergedGraph(const hal::Batch& batch, LayersOfKernel room, hal::Digest shape);
  MergedGraph(const MergedGraph&) = delete;
  MergedGraph& operator=(const MergedGraph&) = delete;

  /// Each node has the first command of its launch. The bodies of loops are merged too.
  const hal::Graph& graph() const { return graphs_.front(); }
  bool has_merged() const { return !launches_.empty(); }
  /// The commands of the launch that begins with this one. Empty if that is launched alone.
  std::span<const std::uint32_t> layers_from(std::uint32_t command) const;

 private:
  class Builder;
  struct Layers {
    std::uint32_t first, count;
  };

  std::deque<hal::Graph> graphs_;
  std::vector<std::uint32_t> layers_;
  std::unordered_map<std::uint32_t, Layers> launches_;
};

/// A batch whose graph has a node for each launch.
struct Batch : hal::Batch {
  /// The commands that a node runs, given its own. The span may point to `command`.
  std::span<const std::uint32_t> layers_of(const std::uint32_t& command) const {
    const auto layers = merged ? merged->layers_from(command) : std::span<const std::uint32_t>();
    return layers.empty() ? std::span(&command, 1) : layers;
  }
  void layers_of(const std::uint32_t&&) const = delete;

  std::shared_ptr<const MergedGraph> merged = {};  ///< Null if each command is a launch.
};

/// Keeps the merged graphs of the shapes that it has seen. Thread-safe.
class Merger {
 public:
  explicit Merger(LayersOfKernel room);

  Batch merge(const hal::Batch& batch);

 private:
  using Merged = std::shared_ptr<const MergedGraph>;
  Merged find_or_make(const hal::Batch& batch);

  LayersOfKernel room_;
  std::mutex mutex_;
  LruCache<Merged> by_shape_;
  std::uint64_t last_replay_ = 0;
  Merged of_last_replay_;
};

}  // namespace plait::cuda_like
