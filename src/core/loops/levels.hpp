// Loops are cut out of a graph between its levels.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "core/checked/graphs.hpp"

namespace plait::detail {

/// Builds a graph in which each level waits for all of the one before.
class LevelBuilder {
 public:
  /// `level` has indices into `commands`, and may be empty.
  template <class Commands>
  void add_level(const Commands& commands, std::span<const std::uint32_t> level) {
    if (level.empty()) return;
    std::vector<GraphBuilder::Node> after;
    if (!last_.empty()) after = {graph_.join(std::exchange(last_, {}))};
    for (const std::uint32_t index : level) {
      last_.push_back(graph_.add(index, identity_of(commands[index]), after));
    }
  }
  template <class Commands>
  void add_alone(const Commands& commands, std::uint32_t index) {
    add_level(commands, {&index, 1});
  }

  bool empty() const { return last_.empty(); }
  hal::Graph finish() const { return graph_.finish(); }

 private:
  GraphBuilder graph_;
  std::vector<GraphBuilder::Node> last_;
};

/// For each level, calls plain(commands) with those that are no loops, and then
/// loop(command, body) for each of the others.
template <class Plain, class Loop>
void walk_levels(const hal::Graph& graph, const Plain& plain, const Loop& loop) {
  for (std::uint32_t node = 0; const std::uint32_t end : graph.level_ends) {
    std::vector<std::uint32_t> commands;
    std::vector<std::uint32_t> loops;
    for (; node < end; ++node) {
      const std::uint32_t command = graph.nodes[node].command;
      if (command == hal::Graph::kJoin) continue;
      (graph.body_of(command) != nullptr ? loops : commands).push_back(command);
    }
    plain(std::move(commands));
    for (const std::uint32_t command : loops) loop(command, *graph.body_of(command));
  }
}

}  // namespace plait::detail
