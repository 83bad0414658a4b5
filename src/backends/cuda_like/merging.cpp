#include "backends/cuda_like/merging.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "backends/common/merge.hpp"
#include "base/hash.hpp"
#include "os/threads.hpp"

namespace plait::cuda_like {
namespace {

constexpr std::size_t kMostMergedNodes = 1 << 19;
// A larger grid fills the GPU for longer than its launch takes.
constexpr std::uint64_t kMostGroupsInLayer = 1024;
// Joining chains costs about as much as this many launches. Fewer are merged only if they follow
// the same launches anyway.
constexpr std::size_t kFewestToJoinChains = 4;

// Zero for a command that is launched alone. The layers of a launch all get the largest of their
// grids, so grids of one class are within a factor of two on each axis, or else all small. A list
// whose small grids vary then keeps its launches, and so its graphs.
std::uint8_t grid_class(const hal::Command& command) {
  constexpr std::uint32_t kSmallRow = 64;
  const auto [x, y, z] = command.groups;
  if (command.op != hal::Op::dispatch || z != 1 || std::uint64_t{x} * y > kMostGroupsInLayer) {
    return 0;
  }
  const std::uint32_t columns = y == 1 ? std::max(x, kSmallRow) : x;
  return static_cast<std::uint8_t>(1 + std::bit_width(columns - 1) + 16 * std::bit_width(y - 1));
}

bool has_wide_level(const hal::Graph& graph) {
  return graph.nodes.size() > graph.level_ends.size() ||
         std::ranges::any_of(graph.bodies, [](const hal::Graph::Body& body) {
           return has_wide_level(*body.graph);
         });
}

// Of all that merging depends on.
Digest merging_key(const hal::Batch& batch, const hal::Graph& graph) {
  std::vector<std::uint8_t> classes(graph.nodes.size());
  for (std::size_t node = 0; node < classes.size(); ++node) {
    const std::uint32_t command = graph.nodes[node].command;
    if (command != hal::Graph::kJoin) classes[node] = grid_class(batch.commands[command]);
  }
  Digest key = digest_of(classes, graph.shape);
  for (const hal::Graph::Body& body : graph.bodies) {
    key = digest_of(std::array{merging_key(batch, *body.graph)}, key);
  }
  return key;
}

}  // namespace

class MergedGraph::Builder {
 public:
  Builder(MergedGraph& owner, const hal::Batch& batch, const hal::Graph& source,
          LayersOfKernel room)
      : owner_(owner),
        batch_(batch),
        source_(source),
        room_(room),
        out_(owner.graphs_.emplace_back()),
        launch_of_(source.nodes.size(), kWaiting) {}

  hal::Graph& run() && {
    for (std::uint32_t node = 0; const std::uint32_t end : source_.level_ends) {
      for (; node < end; ++node) add(node);
      merge_waiting();
      out_.level_ends.push_back(static_cast<std::uint32_t>(out_.nodes.size()));
    }
    for (const auto& [loop, body] : source_.bodies) {
      out_.bodies.push_back({loop, &Builder(owner_, batch_, *body, room_).run()});
    }
    return out_;
  }

 private:
  static constexpr std::uint32_t kWaiting = 0xffffffff;
  struct Dispatch {
    std::uint64_t kind;  // Its kernel and the class of its grid.
    std::uint32_t node, room;
  };

  void add(std::uint32_t node) {
    // A join may follow commands of its own level.
    const auto is_waiting = [&](std::uint32_t before) { return launch_of_[before] == kWaiting; };
    if (std::ranges::any_of(source_.predecessors(node), is_waiting)) merge_waiting();
    if (const std::uint32_t index = source_.nodes[node].command; index != hal::Graph::kJoin) {
      const hal::Command& command = batch_.commands[index];
      const std::uint8_t size = grid_class(command);
      if (const std::uint32_t room = size != 0 ? room_(*command.kernel) : 1; room > 1) {
        return waiting_.push_back({command.kernel->id() << 8 | size, node, room});
      }
    }
    add_launch(std::array{Dispatch{0, node, 1}});
  }

  void merge_waiting() {
    const auto room = [](const Dispatch& dispatch) { return dispatch.room; };
    const auto launch = [&](std::span<const Dispatch> layers) { add_launch(layers); };
    merge_alike(
        std::span(waiting_), [](const Dispatch& dispatch) { return dispatch.kind; }, room,
        [&](std::span<Dispatch> alike) {
          if (alike.size() == 1 || alike.size() >= kFewestToJoinChains) return launch(alike);
          const auto followed = [&](const Dispatch& dispatch) {
            std::vector<std::uint32_t> launches;
            append_predecessors({&dispatch, 1}, launches);
            return launches;
          };
          merge_alike(alike, followed, room, launch);
        });
    waiting_.clear();
  }

  // Appends the launches that any of them follows, in rising order.
  void append_predecessors(std::span<const Dispatch> layers, std::vector<std::uint32_t>& to) const {
    const auto first = static_cast<std::ptrdiff_t>(to.size());
    for (const Dispatch& layer : layers) {
      for (const std::uint32_t node : source_.predecessors(layer.node))
        to.push_back(launch_of_[node]);
    }
    std::sort(to.begin() + first, to.end());
    to.erase(std::unique(to.begin() + first, to.end()), to.end());
  }

  void add_launch(std::span<const Dispatch> layers) {
    const auto first_edge = static_cast<std::uint32_t>(out_.edges.size());
    append_predecessors(layers, out_.edges);
    for (const Dispatch& layer : layers) {
      launch_of_[layer.node] = static_cast<std::uint32_t>(out_.nodes.size());
    }
    const std::uint32_t command = source_.nodes[layers[0].node].command;
    out_.nodes.push_back(
        {command, first_edge, static_cast<std::uint32_t>(out_.edges.size()) - first_edge});
    if (layers.size() == 1) return;
    owner_.launches_[command] = {static_cast<std::uint32_t>(owner_.layers_.size()),
                                 static_cast<std::uint32_t>(layers.size())};
    for (const Dispatch& layer : layers)
      owner_.layers_.push_back(source_.nodes[layer.node].command);
  }

  MergedGraph& owner_;
  const hal::Batch& batch_;
  const hal::Graph& source_;
  LayersOfKernel room_;
  hal::Graph& out_;
  std::vector<std::uint32_t> launch_of_;  // By node of the source.
  std::vector<Dispatch> waiting_;         // Those of this level that may still be merged.
};

MergedGraph::MergedGraph(const hal::Batch& batch, LayersOfKernel room, hal::Digest shape) {
  Builder(*this, batch, *batch.graph, room).run().shape = shape;
}

std::span<const std::uint32_t> MergedGraph::layers_from(std::uint32_t command) const {
  const auto found = launches_.find(command);
  if (found == launches_.end()) return {};
  return std::span(layers_).subspan(found->second.first, found->second.count);
}

Merger::Merger(LayersOfKernel room) : room_(room), by_shape_(kMostMergedNodes) {}

Batch Merger::merge(const hal::Batch& batch) {
  Batch launches = {batch};
  if (has_wide_level(*batch.graph)) launches.merged = find_or_make(batch);
  if (launches.merged) launches.graph = &launches.merged->graph();
  return launches;
}

Merger::Merged Merger::find_or_make(const hal::Batch& batch) {
  std::vector<Merged> evicted;  // Destroyed unlocked.
  auto lock = lock_briskly(mutex_);
  if (batch.replay != 0 && batch.replay == last_replay_) return of_last_replay_;
  lock.unlock();
  const Digest key = merging_key(batch, *batch.graph);
  lock_briskly(lock);
  Merged merged;
  if (const Merged* found = by_shape_.find(key)) {
    merged = *found;
  } else {
    lock.unlock();
    merged = std::make_shared<const MergedGraph>(batch, room_, key);
    std::size_t weight = 64;
    if (!merged->has_merged()) merged = nullptr;
    if (merged) batch.graph->for_each_command([&](std::uint32_t) { ++weight; });
    lock_briskly(lock);
    evicted = by_shape_.put(key, merged, weight);
  }
  if (batch.replay != 0) {
    last_replay_ = batch.replay;
    of_last_replay_ = merged;
  }
  return merged;
}

}  // namespace plait::cuda_like
