#include "schedule/overlap_index.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace plait::schedule {
namespace {

constexpr std::uint32_t kSmallestGroup = 16;

std::uint64_t pitch_of(const Footprint& bytes) { return bytes.dense() ? 0 : bytes.pitch; }

// Its columns in rows of `pitch` bytes. They may run over into the next row.
std::pair<std::uint64_t, std::uint64_t> columns_of(const Footprint& bytes, std::uint64_t pitch) {
  if (bytes.run >= pitch) return {0, pitch};
  return {bytes.begin % pitch, bytes.begin % pitch + bytes.run};
}

// Entries of like shape and size that lie close together have neighbouring keys.
using SortKey = std::array<std::uint64_t, 9>;

SortKey sort_key(const Footprint& bytes, OverlapIndex::Id id) {
  const std::uint64_t pitch = pitch_of(bytes);
  const std::uint64_t height = std::bit_width(bytes.end() - bytes.begin);
  const std::uint64_t width = std::bit_width(bytes.run);
  const std::uint64_t band = bytes.begin >> std::min<std::uint64_t>(height, 63);
  const std::uint64_t column = pitch != 0 ? bytes.begin % pitch : 0;
  return {pitch, height, band, width, column, bytes.begin, bytes.run, bytes.rows, id};
}

std::uint32_t priority_of(const SortKey& key) {
  std::uint64_t mixed = 0;
  for (const std::uint64_t word : key) {
    mixed = (mixed ^ word) * 0x9e3779b97f4a7c15;
    mixed ^= mixed >> 29;
  }
  return static_cast<std::uint32_t>(mixed >> 16);
}

}  // namespace

// A treap: a search tree by key, and a heap by a priority that is as good as random.
struct OverlapIndex::Node {
  using Link = std::unique_ptr<Node>;

  // How many of a subtree's entries a search meets. `some` also stands for "unknown".
  enum class Meets { none, some, all };

  // The extremes of some intervals.
  struct Bounds {
    std::uint64_t least_begin, most_begin, least_end, most_end;

    static Bounds of(std::uint64_t begin, std::uint64_t end) { return {begin, begin, end, end}; }
    void add(const Bounds& other) {
      *this = {std::min(least_begin, other.least_begin), std::max(most_begin, other.most_begin),
               std::min(least_end, other.least_end), std::max(most_end, other.most_end)};
    }
    Meets meet(std::uint64_t begin, std::uint64_t end) const {
      if (end <= least_begin || most_end <= begin) return Meets::none;
      return most_begin < end && begin < least_end ? Meets::all : Meets::some;
    }
  };

  Node(const Footprint& own, Id own_id) : bytes(own), id(own_id), priority(priority_of(key())) {
    update();
  }

  SortKey key() const { return sort_key(bytes, id); }

  // After the subtree has changed.
  void update() {
    count = 1;
    span = Bounds::of(bytes.begin, bytes.end());
    least_pitch = most_pitch = pitch_of(bytes);
    least_run = bytes.run;
    least_id = most_id = id;
    for (const Node* child : {left.get(), right.get()}) {
      if (child == nullptr) continue;
      count += child->count;
      span.add(child->span);
      least_pitch = std::min(least_pitch, child->least_pitch);
      most_pitch = std::max(most_pitch, child->most_pitch);
      least_run = std::min(least_run, child->least_run);
      least_id = std::min(least_id, child->least_id);
      most_id = std::max(most_id, child->most_id);
    }
    columns_pitch = group = 0;
    taken_before = false;
  }

  const Bounds& columns_in(std::uint64_t pitch) {
    if (std::exchange(columns_pitch, pitch) == pitch) return columns;
    const auto [first, last] = columns_of(bytes, pitch);
    columns = Bounds::of(first, last);
    if (left) columns.add(left->columns_in(pitch));
    if (right) columns.add(right->columns_in(pitch));
    return columns;
  }

  Meets meets(const Footprint& query) {
    const Meets by_span = span.meet(query.begin, query.end());
    const std::uint64_t query_pitch = pitch_of(query);
    if (by_span == Meets::none || (most_pitch == 0 && query_pitch == 0)) return by_span;
    // Dense entries have columns only in the query's rows. Working those out visits them all, which
    // is wasted on entries outside the query's span.
    const std::uint64_t pitch = most_pitch != 0 ? most_pitch : query_pitch;
    if (least_pitch != most_pitch || query_pitch % pitch != 0 ||
        (most_pitch == 0 && by_span != Meets::all)) {
      return Meets::some;
    }
    const Bounds& own = columns_in(pitch);
    const auto [first, last] = columns_of(query, pitch);
    const Meets by_column = std::max({own.meet(first, last), own.meet(first + pitch, last + pitch),
                                      last > pitch ? own.meet(0, last - pitch) : Meets::none});
    const bool exact = query_pitch == 0 || query_pitch == pitch;
    return std::min({by_span, by_column, exact ? Meets::all : Meets::some});
  }

  // Into the entries before `key`, and the rest.
  static void split(Link tree, const SortKey& key, Link& before, Link& rest) {
    if (!tree) return;
    Node& node = *tree;
    if (node.key() < key) {
      before = std::move(tree);
      split(std::move(node.right), key, node.right, rest);
    } else {
      rest = std::move(tree);
      split(std::move(node.left), key, before, node.left);
    }
    node.update();
  }

  static Link merge(Link before, Link after) {
    if (!before) return after;
    if (!after) return before;
    if (before->priority > after->priority) {
      before->right = merge(std::move(before->right), std::move(after));
      before->update();
      return before;
    }
    after->left = merge(std::move(before), std::move(after->left));
    after->update();
    return after;
  }

  static void insert(Link& tree, Link node, const SortKey& key) {
    if (tree && tree->priority >= node->priority) {
      insert(key < tree->key() ? tree->left : tree->right, std::move(node), key);
    } else {
      split(std::move(tree), key, node->left, node->right);
      tree = std::move(node);
    }
    tree->update();
  }

  static bool erase(Link& tree, const SortKey& key) {
    if (!tree) return false;
    const SortKey own = tree->key();
    if (own == key) {
      tree = merge(std::move(tree->left), std::move(tree->right));
      return true;
    }
    if (!erase(key < own ? tree->left : tree->right, key)) return false;
    tree->update();
    return true;
  }

  static bool erase_within(Link& tree, const Footprint& outer) {
    if (!tree || tree->span.most_begin < outer.begin || tree->span.least_end > outer.end() ||
        tree->least_run > outer.run || tree->meets(outer) == Meets::none) {
      return false;
    }
    const bool on_left = erase_within(tree->left, outer);
    const bool on_right = erase_within(tree->right, outer);
    if (contains(outer, tree->bytes)) {
      tree = merge(std::move(tree->left), std::move(tree->right));
      return true;
    }
    if (on_left || on_right) tree->update();
    return on_left || on_right;
  }

  std::optional<Id> find(const Footprint& query) {
    if (meets(query) == Meets::none) return std::nullopt;
    if (overlap(bytes, query)) return id;
    if (const auto found = left ? left->find(query) : std::nullopt) return found;
    return right ? right->find(query) : std::nullopt;
  }

  void collect(const Footprint& query, std::vector<Id>& found, const Join& join, Id least) {
    const Meets met = most_id >= least ? meets(query) : Meets::none;
    if (met == Meets::none) return;
    if (met == Meets::all && least_id >= least) return take_all(found, join);
    if (left) left->collect(query, found, join, least);
    if (id >= least && overlap(bytes, query)) found.push_back(id);
    if (right) right->collect(query, found, join, least);
  }

  // A subtree that changes between searches gets no group, which would be used only once.
  void take_all(std::vector<Id>& found, const Join& join) {
    if (join && group != 0) return found.push_back(group);
    const std::size_t first = found.size();
    if (left) left->take_all(found, join);
    found.push_back(id);
    if (right) right->take_all(found, join);
    if (!join || count < kSmallestGroup || !std::exchange(taken_before, true)) return;
    group = join(std::span(found).subspan(first));
    if (group == 0) return;
    found.resize(first);
    found.push_back(group);
  }

  const Footprint bytes;
  const Id id;
  const std::uint32_t priority;
  Link left, right;

  // Of the subtree.
  std::uint32_t count = 0;
  bool taken_before = false;
  Bounds span = {}, columns = {};
  std::uint64_t columns_pitch = 0;  // For which `columns` holds; zero if it is stale.
  std::uint64_t least_pitch = 0, most_pitch = 0, least_run = 0;
  Id least_id = 0, most_id = 0;
  Id group = 0;  // Stands for all of it, unless it is zero.
};

OverlapIndex::OverlapIndex() = default;
OverlapIndex::OverlapIndex(OverlapIndex&& other) noexcept = default;
OverlapIndex& OverlapIndex::operator=(OverlapIndex&& other) noexcept = default;
OverlapIndex::~OverlapIndex() = default;

void OverlapIndex::insert(const Footprint& bytes, Id id) {
  if (!bytes.empty()) Node::insert(root_, std::make_unique<Node>(bytes, id), sort_key(bytes, id));
}

void OverlapIndex::erase(const Footprint& bytes, Id id) { Node::erase(root_, sort_key(bytes, id)); }

void OverlapIndex::erase_within(const Footprint& outer) { Node::erase_within(root_, outer); }

std::optional<OverlapIndex::Id> OverlapIndex::find(const Footprint& bytes) const {
  return root_ && !bytes.empty() ? root_->find(bytes) : std::nullopt;
}

void OverlapIndex::collect(const Footprint& bytes, std::vector<Id>& found, const Join& join,
                           Id least) const {
  if (root_ && !bytes.empty()) root_->collect(bytes, found, join, least);
}

}  // namespace plait::schedule
