#include "core/checked/graphs.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/hash.hpp"

namespace plait::detail {

GraphBuilder::Node GraphBuilder::add(std::uint32_t command, std::uint64_t identity,
                                     std::span<const Node> after) {
  Entry entry = {{command, static_cast<std::uint32_t>(edges_.size()),
                  static_cast<std::uint32_t>(after.size())},
                 identity};
  for (const Node node : after) {
    Entry& before = entries_[node];
    before.followed = true;
    const bool runs = before.node.command != hal::Graph::kJoin;
    entry.level = std::max(entry.level, before.level + (runs ? 1 : 0));
    edges_.push_back(node);
  }
  entries_.push_back(entry);
  return static_cast<Node>(entries_.size() - 1);
}

GraphBuilder::Node GraphBuilder::join(std::span<const Node> after) {
  return after.size() == 1 ? after[0] : add(hal::Graph::kJoin, 0, after);
}

std::vector<GraphBuilder::Node> GraphBuilder::ends() const {
  std::vector<Node> found;
  for (Node node = 0; node < entries_.size(); ++node) {
    if (!entries_[node].followed) found.push_back(node);
  }
  return found;
}

hal::Graph GraphBuilder::finish() const {
  std::vector<Node> order(entries_.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Node a, Node b) { return entries_[a].level < entries_[b].level; });
  hal::Graph graph;
  std::vector<std::uint32_t> position(order.size());
  std::vector<std::uint64_t> shape;
  for (const Node node : order) {
    const auto& [own, identity, level, followed] = entries_[node];
    position[node] = static_cast<std::uint32_t>(graph.nodes.size());
    graph.nodes.push_back(
        {own.command, static_cast<std::uint32_t>(graph.edges.size()), own.edge_count});
    for (const Node before : std::span(edges_).subspan(own.first_edge, own.edge_count)) {
      graph.edges.push_back(position[before]);
    }
    std::sort(graph.edges.end() - own.edge_count, graph.edges.end());
    graph.level_ends.resize(level + 1);
    graph.level_ends[level] = position[node] + 1;
    shape.insert(shape.end(), {identity, std::uint64_t{own.command} << 32 | own.edge_count});
  }
  graph.shape = digest_of(graph.edges, digest_of(shape));
  return graph;
}

std::vector<schedule::Item> shuffled(const schedule::Listing& listing, std::uint64_t seed) {
  const hal::Graph graph = schedule::build_graph(listing);
  std::vector<std::vector<std::uint32_t>> followers(graph.nodes.size());
  std::vector<std::uint32_t> unmet(graph.nodes.size());
  std::vector<std::uint32_t> ready;
  for (std::uint32_t node = 0; node < unmet.size(); ++node) {
    unmet[node] = graph.nodes[node].edge_count;
    if (unmet[node] == 0) ready.push_back(node);
    for (const std::uint32_t before : graph.predecessors(node)) followers[before].push_back(node);
  }
  std::vector<schedule::Item> order;
  for (std::uint64_t step = 0; !ready.empty(); ++step) {
    std::swap(ready[digest_of(std::array{seed, step}).low % ready.size()], ready.back());
    const std::uint32_t node = ready.back();
    ready.pop_back();
    for (const std::uint32_t follower : followers[node]) {
      if (--unmet[follower] == 0) ready.push_back(follower);
    }
    const std::uint32_t command = graph.nodes[node].command;
    if (command == hal::Graph::kJoin) continue;
    order.push_back(
        *std::partition_point(listing.items.begin(), listing.items.end(),
                              [&](const schedule::Item& item) { return item.command < command; }));
  }
  return order;
}

hal::Graph chain_of(std::span<const schedule::Item> items) {
  GraphBuilder builder;
  std::vector<GraphBuilder::Node> last;
  for (const schedule::Item& item : items) {
    last = {builder.add(static_cast<std::uint32_t>(item.command), item.identity, last)};
  }
  return builder.finish();
}

}  // namespace plait::detail
