// Each node has a vector clock: for every lane, the last node there that is known to precede it.
// A node that only continues its lane shares the clock of the one before, so chains cost O(1).
#include "backends/cuda_like/fold.hpp"

#include <algorithm>

#include "base/math.hpp"

namespace plait::cuda_like {
namespace {

constexpr std::uint32_t kNone = Folded::kNone;

class LaneAssigner {
 public:
  LaneAssigner(const hal::Graph& graph, NodeRange range, std::uint32_t width)
      : graph_(graph),
        range_(range),
        width_(width),
        lanes_(width + 2),
        clocks_(lanes_.size()),
        need_(lanes_.size()) {
    result_.nodes.reserve(range.size());
    clock_of_.reserve(range.size());
  }

  Folded run(std::span<const std::uint8_t> pinned) && {
    auto level = std::upper_bound(graph_.level_ends.begin(), graph_.level_ends.end(), range_.first);
    for (std::uint32_t node = range_.first; node < range_.last; ++level) {
      const std::uint32_t end = std::min(*level, range_.last);
      level_start_ = node - range_.first;
      quota_ = static_cast<std::uint32_t>(divide_up(end - node, width_));
      for (; node < end; ++node) {
        const std::uint8_t pin = pinned.empty() ? 0 : pinned[node - range_.first];
        place(node, pin != 0 ? width_ + pin - 1 : kNone);
      }
    }
    return std::move(result_);
  }

 private:
  struct Lane {
    // The index of the lane's last node plus one, as a vector clock stores it.
    std::uint32_t end = 0;
    std::uint32_t load = 0;  // How many nodes the lane has in the level of its last node.
  };

  std::uint32_t load(std::uint32_t lane) const {
    return lanes_[lane].end > level_start_ ? lanes_[lane].load : 0;
  }

  // The entry for `lane` in the vector clock of `node`.
  std::uint32_t time(std::uint32_t node, std::uint32_t lane) const {
    return result_.nodes[node].lane == lane ? node + 1 : clocks_[clock_of_[node] + lane];
  }

  void learn(std::uint32_t node) {
    for (std::uint32_t lane = 0; lane < need_.size(); ++lane)
      need_[lane] = std::max(need_[lane], time(node, lane));
  }

  // Prefers a lane whose last node the new node has to wait for anyway, then an unused lane, then
  // the least loaded one.
  std::uint32_t choose(std::uint32_t preferred) const {
    if (preferred < width_ && need_[preferred] == lanes_[preferred].end) return preferred;
    std::uint32_t best = 0;
    for (std::uint32_t lane = 0; lane < width_; ++lane) {
      if (need_[lane] == lanes_[lane].end) return lane;
      if (std::pair(load(lane), lanes_[lane].end) < std::pair(load(best), lanes_[best].end))
        best = lane;
    }
    return preferred < width_ && load(preferred) < quota_ ? preferred : best;
  }

  void place(std::uint32_t node, std::uint32_t lane) {
    auto before = graph_.predecessors(node);
    before = before.subspan(std::lower_bound(before.begin(), before.end(), range_.first) -
                            before.begin());
    const std::uint32_t latest = before.empty() ? kNone : before.back() - range_.first;
    const std::uint32_t preferred = before.empty() ? kNone : result_.nodes[latest].lane;
    if (lane == kNone && preferred < width_ && lanes_[preferred].end == latest + 1 &&
        std::all_of(
            before.begin(), before.end() - 1,
            [&](std::uint32_t other) {
              other -= range_.first;
              return time(latest, result_.nodes[other].lane) > other;
            })) {
      return append(preferred, clock_of_[latest], 0);
    }

    std::fill(need_.begin(), need_.end(), 0);
    for (const std::uint32_t other : before) learn(other - range_.first);
    if (lane == kNone) lane = choose(preferred);
    const std::uint32_t previous = lanes_[lane].end - 1;
    missing_.clear();
    for (std::uint32_t other = 0; other < need_.size(); ++other) {
      if (need_[other] > (previous != kNone ? time(previous, other) : 0))
        missing_.push_back(need_[other] - 1);
    }
    if (missing_.empty()) return append(lane, previous != kNone ? clock_of_[previous] : 0, 0);

    const std::size_t waits = result_.waits.size();
    for (const std::uint32_t own : missing_) {
      const auto implies = [&](std::uint32_t other) {
        return other != own && time(other, result_.nodes[own].lane) > own;
      };
      if (std::any_of(missing_.begin(), missing_.end(), implies)) continue;
      result_.waits.push_back(own);
      result_.nodes[own].awaited = true;
    }
    if (previous != kNone) learn(previous);
    clocks_.insert(clocks_.end(), need_.begin(), need_.end());
    append(lane, clocks_.size() - need_.size(),
           static_cast<std::uint32_t>(result_.waits.size() - waits));
  }

  void append(std::uint32_t lane, std::size_t clock, std::uint32_t waits) {
    result_.nodes.push_back({lane, lanes_[lane].end - 1,
                             static_cast<std::uint32_t>(result_.waits.size()) - waits, waits,
                             false});
    clock_of_.push_back(clock);
    lanes_[lane] = {static_cast<std::uint32_t>(result_.nodes.size()), load(lane) + 1};
  }

  const hal::Graph& graph_;
  NodeRange range_;
  std::uint32_t width_, level_start_ = 0, quota_ = 1;
  std::vector<Lane> lanes_;
  // The vector clocks, one after another. The first is all zeroes.
  std::vector<std::uint32_t> clocks_;
  std::vector<std::size_t> clock_of_;
  std::vector<std::uint32_t> need_, missing_;
  Folded result_;
};

}  // namespace

Folded fold(const hal::Graph& graph, NodeRange range, std::uint32_t width,
            std::span<const std::uint8_t> pinned) {
  return LaneAssigner(graph, range, width).run(pinned);
}

}  // namespace plait::cuda_like
