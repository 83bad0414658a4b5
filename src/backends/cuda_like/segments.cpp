#include "backends/cuda_like/segments.hpp"

#include <algorithm>

#include <unordered_map>

#include "base/hash.hpp"

namespace plait::cuda_like {
namespace {

constexpr std::uint32_t kSegmentNodes = 256;
constexpr std::uint32_t kProgramSegmentNodes = 4096;
constexpr std::uint32_t kFewestBetweenDirect = 4;
// Equal segments of one list get separate graphs, so that each keeps its arguments. Beyond this
// many, they share graphs.
constexpr std::uint32_t kMostCopies = 16;
constexpr std::uint64_t kEngineBytes = 64 << 10;
constexpr std::uint64_t kBytesPerLaunch = 64 << 10;  // What the bus moves while the host launches.

std::uint64_t identity(const Batch& batch, std::uint32_t node) {
  const std::uint32_t index = batch.graph->nodes[node].command;
  if (index == hal::Graph::kJoin) return 0;
  const hal::Command& command = batch.commands[index];
  return (command.kernel != nullptr ? command.kernel->id() << 16 : 0) |
         (batch.layers_of(index).size() - 1) << 8 | static_cast<std::uint64_t>(command.op);
}

class Cutter {
 public:
  explicit Cutter(const Batch& batch) : batch_(batch), graph_(*batch.graph) {}

  std::vector<Segment> run() && {
    const auto count = static_cast<std::uint32_t>(graph_.nodes.size());
    std::vector<NodeRange> direct_levels;
    std::uint64_t bus_bytes = 0;
    for (std::uint32_t first = 0; const std::uint32_t end : graph_.level_ends) {
      bool direct = false;
      for (std::uint32_t node = first; node < end; ++node) {
        if (graph_.nodes[node].command == hal::Graph::kJoin) continue;
        const hal::Command& command = batch_.commands[graph_.nodes[node].command];
        const Route route = route_of(batch_, command);
        direct |= route != Route::kernel && route != Route::captured;
        if (route == Route::upload || route == Route::download)
          bus_bytes += batch_.transfer(command).run;
      }
      if (direct) direct_levels.push_back({first, end});
      first = end;
    }
    // If the copies take longer than the launches, a graph saves nothing. Direct launches then let
    // the kernels overlap with the copies.
    if (bus_bytes >= kBytesPerLaunch * count) direct_levels = {{0, count}};

    std::uint32_t next = 0;
    for (const NodeRange& level : direct_levels) {
      add_between({next, level.first});
      add_direct(level);
      next = level.last;
    }
    direct_levels.empty() ? add_graphs({0, count}) : add_between({next, count});
    return std::move(segments_);
  }

 private:
  void add_between(NodeRange range) {
    range.size() < kFewestBetweenDirect ? add_direct(range) : add_graphs(range);
  }

  void add_direct(NodeRange range) {
    if (range.size() == 0) return;
    if (segments_.empty() || !segments_.back().direct) segments_.push_back({range, true, {}});
    segments_.back().range.last = range.last;
  }

  void add_graphs(NodeRange range) {
    const std::uint32_t most = batch_.replay != 0 ? kProgramSegmentNodes : kSegmentNodes;
    while (range.size() != 0) {
      const std::uint32_t end = range.size() > most ? best_cut(range.first, most) : range.last;
      Segment segment = {{range.first, end}, false, key_of({range.first, end})};
      for (std::uint32_t node = range.first; node < end; ++node) {
        segment.weight += batch_.layers_of(graph_.nodes[node].command).size();
      }
      segments_.push_back(segment);
      range.first = end;
    }
  }

  // Cuts between two levels, at a place that depends only on the nearby kernels. So when a command
  // is inserted into a list, the later cuts stay where they were.
  std::uint32_t best_cut(std::uint32_t first, std::uint32_t most) const {
    std::uint32_t best = first + most;
    std::uint64_t lowest = UINT64_MAX;
    const auto& ends = graph_.level_ends;
    for (auto end = std::lower_bound(ends.begin(), ends.end(), first + most / 2);
         *end <= first + most; ++end) {
      std::uint64_t batch_end = 0;
      for (std::uint32_t node = *end - 3; node <= *end; ++node)
        batch_end = (batch_end + identity(batch_, node)) * 0x9e3779b97f4a7c15;
      if (batch_end > lowest) continue;
      lowest = batch_end;
      best = *end;
    }
    return best;
  }

  Digest key_of(NodeRange range) {
    words_.clear();
    for (std::uint32_t node = range.first; node < range.last; ++node) {
      words_.push_back(identity(batch_, node));
      for (const std::uint32_t before : graph_.predecessors(node)) {
        if (before >= range.first) words_.push_back(std::uint64_t{1} << 63 | (node - before));
      }
    }
    Digest key = digest_of(words_);
    key.low += copies_[key]++ % kMostCopies;
    return key;
  }

  const Batch& batch_;
  const hal::Graph& graph_;
  std::vector<Segment> segments_;
  std::vector<std::uint64_t> words_;
  std::unordered_map<Digest, std::uint32_t, Digest::Hash> copies_;
};

}  // namespace

Route route_of(const hal::Batch& batch, const hal::Command& command) {
  if (command.op == hal::Op::dispatch) {
    // Most grids suit any kernel, and then the kernel need not be looked at.
    constexpr GroupCounts kForAnyKernel = most_groups(hal::Format::hip, 1024);
    const bool fits = fits_in_one_piece(command.groups, kForAnyKernel) ||
                      fits_in_one_piece(command.groups, most_groups(*command.kernel));
    return fits ? Route::kernel : Route::direct;
  }
  if (hal::is_loop(command.op)) return Route::direct;
  // Capturing pays only in a Program, since only there does the same function run again.
  if (command.op == hal::Op::native)
    return command.native->capturable && batch.replay != 0 ? Route::captured : Route::direct;
  if (command.op == hal::Op::copy && batch.transfer(command).rank == 0 &&
      batch.transfer(command).run >= kEngineBytes) {
    const auto sides = batch.bindings(command);
    if ((sides[0].memory->host == nullptr) != (sides[1].memory->host == nullptr)) {
      return sides[0].memory->host != nullptr ? Route::upload : Route::download;
    }
  }
  return Route::kernel;
}

bool is_plain(const hal::Batch& batch) {
  return std::all_of(batch.graph->nodes.begin(), batch.graph->nodes.end(),
                     [&](const hal::Graph::Node& node) {
                       return node.command == hal::Graph::kJoin ||
                              route_of(batch, batch.commands[node.command]) == Route::kernel;
                     });
}

std::vector<Segment> cut_into_segments(const Batch& batch) { return Cutter(batch).run(); }

}  // namespace plait::cuda_like
