// Graphs that do not come from the scheduler: those with checks added, and forced orders.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "schedule/graph.hpp"

namespace plait::detail {

/// What a command adds to the shape of a graph.
inline std::uint64_t identity_of(const hal::Command& command) {
  const std::uint64_t kernel = command.kernel != nullptr ? command.kernel->id() : 0;
  return kernel << 8 | static_cast<std::uint64_t>(command.op);
}

class GraphBuilder {
 public:
  using Node = std::uint32_t;

  /// `identity` stands for the command's op and kernel. `after` names no node twice.
  Node add(std::uint32_t command, std::uint64_t identity, std::span<const Node> after);
  /// A node that stands for all of `after`, which is not empty. Something must come to follow it.
  Node join(std::span<const Node> after);
  /// The nodes that nothing follows yet.
  std::vector<Node> ends() const;
  hal::Graph finish() const;

 private:
  struct Entry {
    hal::Graph::Node node;
    std::uint64_t identity;
    std::uint32_t level = 0;
    bool followed = false;
  };

  std::vector<Entry> entries_;
  std::vector<Node> edges_;
};

/// The commands in a random order that keeps their dependencies. It depends only on those and on
/// the seed.
std::vector<schedule::Item> shuffled(const schedule::Listing& listing, std::uint64_t seed);

/// Each command behind the one before it.
hal::Graph chain_of(std::span<const schedule::Item> items);

}  // namespace plait::detail
