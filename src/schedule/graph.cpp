// Each island has a segment tree over its cells, which knows who last wrote each cell and who has
// read or accumulated into it since. Those sets share their structure, and one that grows large is
// replaced by a join node. So many slice writes followed by many whole reads stay linear.
// An island that has no cells keeps the same history in an OverlapIndex.
#include "schedule/graph.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>
#include <vector>

#include "base/hash.hpp"
#include "schedule/cells.hpp"
#include "schedule/overlap_index.hpp"

namespace plait::schedule {
namespace {

// A set of nodes: empty, one node plus one, or kUnion plus an index.
using Set = std::uint32_t;
constexpr Set kEmpty = 0;
constexpr Set kUnion = 0x80000000;
constexpr std::uint32_t kLargestSet = 32;
constexpr std::uint32_t kLargestRepeated = 8;

// The graph in the order in which its nodes were made.
class Nodes {
 public:
  explicit Nodes(std::size_t expected) {
    nodes_.reserve(expected);
    edges_.reserve(expected);
  }

  Set unite(Set a, Set b) {
    if (a == kEmpty || a == b) return b;
    if (b == kEmpty) return a;
    const std::uint32_t size = size_of(a) + size_of(b);
    if (size > kLargestSet) return add(nullptr, std::array{a, b});
    unions_.push_back({a, b, size});
    return kUnion | static_cast<Set>(unions_.size() - 1);
  }

  // The same set, for one more command to depend on. From the second on, they share a join.
  Set share(Set set) {
    if (size_of(set) <= kLargestRepeated) return set;
    Union& own = unions_[set - kUnion];
    if (!std::exchange(own.used, true)) return set;
    if (own.join == kEmpty) own.join = add(nullptr, {&set, 1});
    return own.join;
  }

  // A command behind all of `after`; a join where `item` is null.
  Set add(const Item* item, std::span<const Set> after) {
    Node node = {item, static_cast<std::uint32_t>(edges_.size())};
    for (const Set set : after) link(set, node);
    nodes_.push_back(node);
    return static_cast<Set>(nodes_.size());
  }

  hal::Graph in_level_order() const {
    // Joins that no command came to follow are left out.
    std::vector<char> needed(nodes_.size());
    hal::Graph graph;
    for (std::size_t at = nodes_.size(); at-- > 0;) {
      const Node& node = nodes_[at];
      if (node.item != nullptr) needed[at] = 1;
      if (needed[at] == 0) continue;
      for (const std::uint32_t before : predecessors(node)) needed[before] = 1;
      if (graph.level_ends.size() <= node.level) graph.level_ends.resize(node.level + 1);
      ++graph.level_ends[node.level];
    }
    std::vector<std::uint32_t> next(graph.level_ends.size());
    std::exclusive_scan(graph.level_ends.begin(), graph.level_ends.end(), next.begin(), 0U);
    std::partial_sum(graph.level_ends.begin(), graph.level_ends.end(), graph.level_ends.begin());

    std::vector<std::uint32_t> position(nodes_.size());
    std::vector<const Node*> order(graph.level_ends.empty() ? 0 : graph.level_ends.back());
    for (std::size_t at = 0; at < nodes_.size(); ++at) {
      if (needed[at] == 0) continue;
      position[at] = next[nodes_[at].level]++;
      order[position[at]] = &nodes_[at];
    }
    std::vector<std::uint64_t> shape;
    shape.reserve(2 * order.size());
    graph.nodes.reserve(order.size());
    graph.edges.reserve(edges_.size());
    for (const Node* node : order) {
      const std::uint64_t command = node->item != nullptr ? node->item->command : hal::Graph::kJoin;
      graph.nodes.push_back({static_cast<std::uint32_t>(command),
                             static_cast<std::uint32_t>(graph.edges.size()), node->edge_count});
      for (const std::uint32_t before : predecessors(*node))
        graph.edges.push_back(position[before]);
      if (node->edge_count > 1) std::sort(graph.edges.end() - node->edge_count, graph.edges.end());
      shape.push_back(node->item != nullptr ? node->item->identity : 0);
      shape.push_back(command << 32 | node->edge_count);
    }
    graph.shape = digest_of(graph.edges, digest_of(shape));
    return graph;
  }

 private:
  struct Node {
    const Item* item;
    std::uint32_t first_edge, edge_count = 0, level = 0;
    std::uint32_t linked_to = 0;  // The last node that took it as a predecessor.
  };
  struct Union {
    Set a, b;
    std::uint32_t size;
    Set join = kEmpty;
    bool used = false;
  };

  std::uint32_t size_of(Set set) const { return set >= kUnion ? unions_[set - kUnion].size : 1; }
  std::span<const std::uint32_t> predecessors(const Node& node) const {
    return {edges_.data() + node.first_edge, node.edge_count};
  }

  void link(Set set, Node& to) {
    if (set >= kUnion) {
      link(unions_[set - kUnion].a, to);
      return link(unions_[set - kUnion].b, to);
    }
    Node& from = nodes_[set - 1];
    if (from.linked_to == nodes_.size()) return;
    from.linked_to = static_cast<std::uint32_t>(nodes_.size());
    edges_.push_back(set - 1);
    ++to.edge_count;
    to.level = std::max(to.level, from.level + (from.item != nullptr ? 1 : 0));
  }

  std::vector<Node> nodes_;
  std::vector<std::uint32_t> edges_;
  std::vector<Union> unions_;
};

class CellHistory {
 public:
  CellHistory(const Cells& cells, Nodes& nodes) : sizes_(cells.island_sizes), nodes_(nodes) {
    std::uint32_t count = 0;
    for (const std::uint32_t size : sizes_) {
      roots_.push_back(count);
      count += 2 * size - 1;
    }
    branches_.resize(count);
  }

  // Appends the sets of earlier commands that an access to `range` conflicts with.
  void find(const Cells::Range& range, Access access, std::vector<Set>& found) {
    if (sizes_[range.island] != 1) return find(root(range), range, access, found);
    add_conflicting(branches_[roots_[range.island]].whole, access, found);
  }
  void add(const Cells::Range& range, Access access, Set command) {
    if (sizes_[range.island] != 1) return add(root(range), range, access, command);
    add_to_all_of(branches_[roots_[range.island]], access, command);
  }

 private:
  using Sets = std::array<Set, kAccesses.size()>;
  struct Branch {
    Sets whole = {};   // Those that touched all of its cells.
    Sets some = {};    // Those that touched any, unless it is stale.
    bool bare = true;  // Its children count as empty, whatever they hold.
    bool stale = false;
  };
  struct Place {
    std::uint32_t index, first, last;

    bool within(const Cells::Range& range) const {
      return range.first <= first && last <= range.last;
    }
    bool meets(const Cells::Range& range) const { return range.first < last && first < range.last; }
    std::array<Place, 2> children() const {
      const std::uint32_t half = (last - first) / 2;
      return {{{index + 1, first, first + half}, {index + 2 * half, first + half, last}}};
    }
  };

  Place root(const Cells::Range& range) const {
    return {roots_[range.island], 0, sizes_[range.island]};
  }

  void unite(Sets& into, const Sets& more) {
    for (std::size_t kind = 0; kind < into.size(); ++kind) {
      into[kind] = nodes_.unite(into[kind], more[kind]);
    }
  }

  const Sets& some(const Place& place) {
    Branch& branch = branches_[place.index];
    if (branch.bare) return branch.whole;
    if (branch.stale) {
      branch.some = branch.whole;
      for (const Place& child : place.children()) unite(branch.some, some(child));
      branch.stale = false;
    }
    return branch.some;
  }

  void add_conflicting(const Sets& sets, Access access, std::vector<Set>& found) {
    for (const Access earlier : kAccesses) {
      const Set set = sets[static_cast<std::size_t>(earlier)];
      if (set != kEmpty && conflict(earlier, access)) found.push_back(nodes_.share(set));
    }
  }

  void add_to_all_of(Branch& branch, Access access, Set command) {
    if (access == Access::write) branch = {};
    Set& set = branch.whole[static_cast<std::size_t>(access)];
    set = nodes_.unite(set, command);
  }

  void find(const Place& place, const Cells::Range& range, Access access, std::vector<Set>& found) {
    const Branch& branch = branches_[place.index];
    add_conflicting(place.within(range) ? some(place) : branch.whole, access, found);
    if (place.within(range) || branch.bare) return;
    for (const Place& child : place.children()) {
      if (child.meets(range)) find(child, range, access, found);
    }
  }

  void add(const Place& place, const Cells::Range& range, Access access, Set command) {
    Branch& branch = branches_[place.index];
    if (place.within(range)) {
      add_to_all_of(branch, access, command);
    } else {
      const bool hands_down = access == Access::write &&
                              (branch.whole[0] | branch.whole[1] | branch.whole[2]) != kEmpty;
      for (const Place& child : place.children()) {
        Branch& below = branches_[child.index];
        if (branch.bare) below = {};
        if (hands_down) {
          unite(below.whole, branch.whole);
          below.stale = true;
        }
        if (child.meets(range)) add(child, range, access, command);
      }
      if (access == Access::write) branch.whole = {};
      branch.bare = false;
    }
    branch.stale = true;
  }

  const std::vector<std::uint32_t>& sizes_;
  Nodes& nodes_;
  std::vector<std::uint32_t> roots_;
  std::vector<Branch> branches_;
};

// The same for the islands that have no cells.
class FootprintHistory {
 public:
  FootprintHistory(const Cells& cells, Nodes& nodes)
      : islands_(cells.uncut_islands), nodes_(nodes) {}

  void find(std::uint32_t island, const RangeAccess& accessed, std::vector<Set>& found) {
    const Island& own = islands_[island];
    // A write that covers the access follows all earlier commands that the access conflicts with.
    Set least = kEmpty;
    for (const Write& write : own.latest_writes) {
      if (contains(write.bytes, accessed.bytes)) least = std::max(least, write.command);
    }
    const OverlapIndex::Join join = [&](std::span<const OverlapIndex::Id> members) {
      return nodes_.add(nullptr, std::vector<Set>(members.begin(), members.end()));
    };
    ids_.clear();
    for (const Access earlier : kAccesses) {
      if (!conflict(earlier, accessed.access)) continue;
      own.by_access[static_cast<std::size_t>(earlier)].collect(accessed.bytes, ids_, join, least);
    }
    found.insert(found.end(), ids_.begin(), ids_.end());
  }

  void add(std::uint32_t island, const RangeAccess& accessed, Set command) {
    Island& own = islands_[island];
    if (accessed.access == Access::write) {
      for (OverlapIndex& index : own.by_access) index.erase_within(accessed.bytes);
      own.latest_writes[own.writes++ % own.latest_writes.size()] = {accessed.bytes, command};
    }
    own.by_access[static_cast<std::size_t>(accessed.access)].insert(accessed.bytes, command);
  }

 private:
  struct Write {
    Footprint bytes;
    Set command = kEmpty;
  };
  struct Island {
    std::array<OverlapIndex, kAccesses.size()> by_access;
    std::array<Write, 8> latest_writes;
    std::size_t writes = 0;
  };

  std::vector<Island> islands_;
  Nodes& nodes_;
  std::vector<OverlapIndex::Id> ids_;
};

}  // namespace

hal::Graph build_graph(const Listing& listing) {
  const Cells cells = cut_into_cells(listing);
  Nodes nodes(listing.items.size());
  CellHistory history(cells, nodes);
  FootprintHistory uncut(cells, nodes);
  std::vector<Set> found;
  std::size_t first_access = 0;
  for (const Item& item : listing.items) {
    const auto accesses = listing.accesses(item);
    found.clear();
    for (std::size_t at = 0; at < accesses.size(); ++at) {
      const Cells::Slice& slice = cells.slices[first_access + at];
      if (slice.uncut) uncut.find(slice.first, accesses[at], found);
      for (const auto& range : cells.of(slice)) {
        history.find(range, accesses[at].access, found);
      }
    }
    const Set command = nodes.add(&item, found);
    for (std::size_t at = 0; at < accesses.size(); ++at) {
      const Cells::Slice& slice = cells.slices[first_access + at];
      if (slice.uncut) uncut.add(slice.first, accesses[at], command);
      for (const auto& range : cells.of(slice)) {
        history.add(range, accesses[at].access, command);
      }
    }
    first_access += accesses.size();
  }
  return nodes.in_level_order();
}

}  // namespace plait::schedule
