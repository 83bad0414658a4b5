// A temporary takes over another's memory only if it is first used after the other's last use, both
// in the order of recording and in that of levels. The new dependencies then all point from a lower
// level to a higher one, so the list keeps its levels. A loop counts as one command, since a turn
// may read what the one before it wrote.
#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "base/hash.hpp"
#include "core/fuse/fusible.hpp"
#include "core/list/loops.hpp"
#include "core/lower/passes.hpp"
#include "core/lower/plan.hpp"
#include "core/state/device_state.hpp"
#include "core/state/kernel_state.hpp"

namespace plait::detail {

/// Which temporaries share a block of memory. It depends only on the list's shape and their sizes.
struct TemporaryLayout {
  struct Place {
    std::uint32_t slot;
    std::size_t block;
    std::size_t first_command;  ///< SIZE_MAX if an empty dispatch uses it.
  };
  struct Use {
    std::uint32_t command, operand;
  };

  std::vector<std::size_t> block_bytes;
  std::vector<Place> places;
  std::vector<Use> first_uses = {};  ///< In a loop, those are all that it has.
};

namespace {

constexpr int kMostCandidates = 64;
constexpr std::size_t kMostPredecessors = 8;

constexpr std::size_t kMostSpareBytes = std::size_t{4} << 20;

// A host, such as a product, can be one launch with the commands on either side of it, unless that
// launch would write where it reads. So a small block rests until the host's neighbours have
// passed. A stretch is a host if it is odd, and else the commands between two.
bool is_within_launch(std::size_t earlier, std::size_t later) {
  return earlier != later && later - earlier <= (earlier % 2 == 0 ? 2U : 1U);
}

std::vector<std::size_t> stretches_of(const Recording& list) {
  std::vector<std::size_t> stretches;
  for (std::size_t command = 0, hosts = 0; command < list.size(); ++command) {
    const KernelState* kernel = list.kernel(command);
    const bool is_host = kernel != nullptr && kernel->fusible && kernel->fusible->is_host();
    stretches.push_back(is_host ? 2 * hosts++ + 1 : 2 * hosts);
  }
  return stretches;
}

struct Lifetime {
  bool named = false;  // By any command, even one that does nothing.
  std::uint32_t slot = 0;
  std::size_t bytes = 0;
  std::size_t first_command = SIZE_MAX, last_command = 0;
  std::size_t first_level = SIZE_MAX, last_level = 0;
  std::vector<std::size_t> follows = {};  // Commands that its first one depends on.
};

std::vector<std::size_t> first_predecessors(const hal::Graph& graph, std::size_t node) {
  std::vector<std::size_t> commands;
  for (const std::uint32_t before : graph.predecessors(node)) {
    if (commands.size() == kMostPredecessors) break;
    commands.push_back(graph.nodes[before].command);
  }
  return commands;
}

// In the order of their first commands.
std::vector<Lifetime> find_lifetimes(const Recording& list) {
  schedule::Listing listing = list.listing();
  std::vector<Lifetime> lifetimes(listing.spaces);
  for (const schedule::RangeAccess& accessed : listing.all_accesses) {
    const Allocation& allocation = *list.slot(accessed.space).allocation;
    if (allocation.kind != Allocation::Kind::temporary) continue;
    lifetimes[accessed.space] = {true, accessed.space, allocation.bytes};
  }

  const std::vector<schedule::Item> items = effective_items(list);
  const auto all_items = std::exchange(listing.items, items);
  const hal::Graph graph = schedule::build_graph(listing);
  for (std::size_t node = 0, level = 0; node < graph.nodes.size(); ++node) {
    while (node == graph.level_ends[level]) ++level;
    const std::size_t command = graph.nodes[node].command;
    if (command == hal::Graph::kJoin) continue;
    for (const schedule::RangeAccess& accessed : listing.accesses(all_items[command])) {
      Lifetime& own = lifetimes[accessed.space];
      if (own.named && command < own.first_command) own.follows = first_predecessors(graph, node);
      own.first_command = std::min(own.first_command, command);
      own.last_command = std::max(own.last_command, command);
      own.first_level = std::min(own.first_level, level);
      own.last_level = level;
    }
  }
  for (const schedule::Item& item : all_items) {
    if (list.kernel(item.command) == nullptr || list.command(item.command).op != hal::Op::none) {
      continue;
    }
    for (const schedule::RangeAccess& accessed : listing.accesses(item)) {
      lifetimes[accessed.space].first_command = SIZE_MAX;
    }
  }
  std::erase_if(lifetimes, [](const Lifetime& own) { return !own.named; });
  std::ranges::stable_sort(lifetimes, {}, &Lifetime::first_command);
  return lifetimes;
}

struct Tenancy {
  std::size_t block, bytes, last_command, last_level;
};

// The blocks whose last temporary has ended.
class FreeBlocks {
 public:
  explicit FreeBlocks(const Recording& list) : stretches_(stretches_of(list)) {}

  void add(const Tenancy& ended) {
    by_command_[key_of(ended)] =
        by_size_.emplace_hint(by_size_.lower_bound(ended.bytes), ended.bytes, ended);
  }

  std::optional<std::size_t> take_for(const Lifetime& own) {
    auto chosen = best_fit(own);
    if (chosen == by_size_.end()) return std::nullopt;
    // Prefer a block whose last user is among this temporary's predecessors. Any other block would
    // add a dependency between chains that are independent.
    for (const std::size_t before : own.follows) {
      const auto found = by_command_.lower_bound({before, chosen->first, 0});
      if (found == by_command_.end()) continue;
      const Tenancy& ended = found->second->second;
      if (ended.last_command != before || ended.bytes != chosen->first || !suits(ended, own)) {
        continue;
      }
      chosen = found->second;
      break;
    }
    by_command_.erase(key_of(chosen->second));
    return by_size_.extract(chosen).mapped().block;
  }

 private:
  using BySize = std::multimap<std::size_t, Tenancy>;
  using Key = std::array<std::size_t, 3>;

  static Key key_of(const Tenancy& ended) { return {ended.last_command, ended.bytes, ended.block}; }
  bool suits(const Tenancy& ended, const Lifetime& own) const {
    return ended.last_level < own.first_level &&
           (std::max(ended.bytes, own.bytes) > kMostSpareBytes ||
            !is_within_launch(stretches_[ended.last_command], stretches_[own.first_command]));
  }

  // The smallest block that fits, or else the largest, which then grows.
  BySize::iterator best_fit(const Lifetime& own) {
    const auto search = [&](auto at, const auto& end) {
      for (int tried = 0; at != end && tried < kMostCandidates; ++at, ++tried) {
        if (suits(at->second, own)) return at;
      }
      return end;
    };
    const auto fitting = by_size_.lower_bound(own.bytes);
    if (const auto found = search(fitting, by_size_.end()); found != by_size_.end()) return found;
    const auto smaller = search(std::make_reverse_iterator(fitting), by_size_.rend());
    return smaller != by_size_.rend() ? std::prev(smaller.base()) : by_size_.end();
  }

  std::vector<std::size_t> stretches_;  // By command.
  BySize by_size_;                      // Among equals, the newest first.
  std::map<Key, BySize::iterator> by_command_;
};

TemporaryLayout lay_out_temporaries(const Recording& list) {
  TemporaryLayout result;
  std::multimap<std::size_t, Tenancy> busy;  // By last command.
  FreeBlocks free_blocks(list);
  for (const Lifetime& own : find_lifetimes(list)) {
    // An empty dispatch uses it. A Program may give that a grid, so it shares with nothing.
    if (own.first_command == SIZE_MAX) {
      result.places.push_back({own.slot, result.block_bytes.size(), SIZE_MAX});
      result.block_bytes.push_back(std::max<std::size_t>(own.bytes, 1));
      continue;
    }
    for (; !busy.empty() && busy.begin()->first < own.first_command; busy.erase(busy.begin())) {
      free_blocks.add(busy.begin()->second);
    }
    const std::size_t block = free_blocks.take_for(own).value_or(result.block_bytes.size());
    if (block == result.block_bytes.size()) result.block_bytes.push_back(1);
    std::size_t& bytes = result.block_bytes[block];
    bytes = std::max(bytes, own.bytes);
    result.places.push_back({own.slot, block, own.first_command});
    busy.emplace(own.last_command, Tenancy{block, bytes, own.last_command, own.last_level});
  }
  return result;
}

void find_first_uses(const Recording& list, TemporaryLayout& layout) {
  const schedule::Listing listing = list.listing();
  std::vector<std::size_t> first_commands(listing.spaces, SIZE_MAX);
  for (const TemporaryLayout::Place& place : layout.places)
    first_commands[place.slot] = place.first_command;
  for (std::size_t outermost = 0, next = 0; const schedule::Item& item : listing.items) {
    if (item.command == next) next = next_outside(list, outermost = next);
    for (std::uint32_t operand = 0; operand < item.access_count; ++operand) {
      if (first_commands[listing.accesses(item)[operand].space] != outermost) continue;
      layout.first_uses.push_back({static_cast<std::uint32_t>(item.command), operand});
    }
  }
}

// `whole` is the list with the operands that it implies.
std::shared_ptr<const TemporaryLayout> layout_for(const Recording& list, const Recording& whole) {
  std::vector<std::uint64_t> sizes(whole.listing().spaces, UINT64_MAX);
  for (std::uint32_t slot = 0; slot < sizes.size(); ++slot) {
    const Allocation& allocation = *whole.slot(slot).allocation;
    if (allocation.kind == Allocation::Kind::temporary) sizes[slot] = allocation.bytes;
  }
  return list.device().temporary_layouts.get(digest_of(sizes, shape_of(whole)),
                                             size_of_shape(whole), [&] {
                                               TemporaryLayout layout = lay_out_temporaries(whole);
                                               find_first_uses(list, layout);
                                               return layout;
                                             });
}

}  // namespace

std::shared_ptr<Recording> place_temporaries(const Recording& list) {
  // These operands can change the levels. Adding them keeps the numbers of the slots.
  std::shared_ptr<Recording> whole = list.has().implicit_reads ? add_implicit_reads(list) : nullptr;
  if (list.has().loops) whole = add_loop_operands(whole ? *whole : list);
  const auto layout = layout_for(list, whole ? *whole : list);
  std::vector<AllocationHandle> blocks;
  blocks.reserve(layout->block_bytes.size());
  for (const std::size_t bytes : layout->block_bytes) {
    Allocation& block =
        *blocks.emplace_back(allocate_block(list.device(), hal::Heap::device, bytes, false)).get();
    block.label = "temporary";
    block.scratch = true;
  }
  std::vector<Allocation*> memory(list.listing().spaces);
  for (const TemporaryLayout::Place& place : layout->places)
    memory[place.slot] = blocks[place.block].get();

  auto placed = RecordingPool::take(list.device());
  placed->copy_from(list, memory);
  for (const auto [command, operand] : layout->first_uses) {
    placed->add_flag(command, operand, Operand::kFresh);
  }
  return placed;
}

}  // namespace plait::detail
