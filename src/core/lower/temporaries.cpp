// A temporary takes over another's memory only if it is first used after the other's last use, both
// in the order of recording and in that of levels. The new dependencies then all point from a lower
// level to a higher one, so the list keeps its levels.
#include "core/lower/temporaries.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "core/checked/poison.hpp"
#include "core/common/layout.hpp"
#include "core/list/pass.hpp"
#include "core/list/transfers.hpp"
#include "core/state/device_state.hpp"

namespace plait::detail {
namespace {

constexpr int kMostCandidates = 64;

struct Lifetime {
  const Allocation* temporary = nullptr;
  std::size_t first_command = SIZE_MAX, last_command = 0;
  std::size_t first_level = SIZE_MAX, last_level = 0;
};

// In the order of their first commands.
std::vector<Lifetime> find_lifetimes(const Recording& list) {
  const std::vector<schedule::Item> items = effective_items(list);
  schedule::Listing listing = list.listing();
  const auto all_items = std::exchange(listing.items, items);
  const hal::Graph graph = schedule::build_graph(listing);
  std::vector<Lifetime> lifetimes(listing.spaces);
  for (std::size_t node = 0, level = 0; node < graph.nodes.size(); ++node) {
    while (node == graph.level_ends[level]) ++level;
    const std::size_t command = graph.nodes[node].command;
    if (command == hal::Graph::kJoin) continue;
    for (const schedule::RangeAccess& accessed : listing.accesses(all_items[command])) {
      const Allocation* allocation = list.slot(accessed.space).allocation;
      if (allocation->kind != Allocation::Kind::temporary) continue;
      Lifetime& own = lifetimes[accessed.space];
      own = {allocation, std::min(own.first_command, command), std::max(own.last_command, command),
             std::min(own.first_level, level), level};
    }
  }
  std::erase_if(lifetimes, [](const Lifetime& own) { return own.temporary == nullptr; });
  std::sort(lifetimes.begin(), lifetimes.end(),
            [](const Lifetime& a, const Lifetime& b) { return a.first_command < b.first_command; });
  return lifetimes;
}

struct Arrangement {
  std::vector<std::size_t> block_bytes;
  std::unordered_map<const Allocation*, std::size_t> block_of;
};

Arrangement arrange(const std::vector<Lifetime>& lifetimes) {
  struct Tenancy {
    std::size_t block, last_level;
  };
  Arrangement result;
  std::multimap<std::size_t, Tenancy> busy;   // By last command.
  std::multimap<std::size_t, Tenancy> ended;  // By size, the newest first.
  for (const Lifetime& own : lifetimes) {
    for (; !busy.empty() && busy.begin()->first < own.first_command; busy.erase(busy.begin())) {
      const std::size_t bytes = result.block_bytes[busy.begin()->second.block];
      ended.emplace_hint(ended.lower_bound(bytes), bytes, busy.begin()->second);
    }
    // The smallest block that fits, or else the largest, which then grows.
    const auto search = [&](auto at, const auto& end) {
      for (int tried = 0; at != end && tried < kMostCandidates; ++at, ++tried) {
        if (at->second.last_level < own.first_level) return at;
      }
      return end;
    };
    const auto fitting = ended.lower_bound(own.temporary->bytes);
    auto chosen = search(fitting, ended.end());
    if (chosen == ended.end()) {
      const auto smaller = search(std::make_reverse_iterator(fitting), ended.rend());
      if (smaller != ended.rend()) chosen = std::prev(smaller.base());
    }
    std::size_t block = result.block_bytes.size();
    if (chosen != ended.end()) {
      block = ended.extract(chosen).mapped().block;
    } else {
      result.block_bytes.push_back(1);
    }
    result.block_bytes[block] = std::max(result.block_bytes[block], own.temporary->bytes);
    result.block_of[own.temporary] = block;
    busy.emplace(own.last_command, Tenancy{block, own.last_level});
  }
  return result;
}

// What a copy of `list` needs besides its commands.
void finish_copy(const Recording& list, Recording& copy) {
  // Its handles may be to what has since been dropped.
  for (std::uint32_t slot = 0; list.has_implicit_reads() && slot < list.listing().spaces; ++slot) {
    if (list.slot(slot).allocation->noun != nullptr) copy.hold(*list.slot(slot).allocation);
  }
  copy.count_staged(list.staged_bytes());
}

}  // namespace

std::shared_ptr<Recording> place_temporaries(const Recording& list) {
  const std::vector<Lifetime> lifetimes =
      find_lifetimes(list.has_implicit_reads() ? *with_implicit_reads(list) : list);
  Arrangement arrangement = arrange(lifetimes);
  std::unordered_map<const Allocation*, std::size_t> poisoned_before;
  if (list.device().checker != nullptr) {
    for (const Lifetime& own : lifetimes) poisoned_before[own.temporary] = own.first_command;
  }
  std::vector<AllocationHandle> blocks;
  const auto add_block = [&](std::size_t bytes) {
    blocks.push_back(allocate_block(list.device(), hal::Heap::device, bytes, false));
    blocks.back().get()->label = "temporary";
    blocks.back().get()->scratch = true;
  };
  for (const std::size_t bytes : arrangement.block_bytes) add_block(bytes);

  auto placed = RecordingPool::take(list.device());
  std::size_t command = 0;
  const std::function<void(Draft&)> place = [&](Draft& draft) {
    for (std::size_t operand = 0; operand < draft.operands.size(); ++operand) {
      const Allocation* allocation = draft.operands[operand].allocation;
      if (allocation->kind != Allocation::Kind::temporary) continue;
      // One that only empty dispatches use has no lifetime, but a Program may give them a grid.
      const auto [block, unused] = arrangement.block_of.emplace(allocation, blocks.size());
      if (unused) add_block(std::max<std::size_t>(allocation->bytes, 1));
      draft.relocate(operand, *blocks[block->second].get(), 0);
      const auto first = poisoned_before.find(allocation);
      if (first == poisoned_before.end() || first->second != command) continue;
      draft.operands[operand].flags |= Operand::kFresh;
    }
  };
  for (; command < list.size(); ++command) copy_command(list, command, *placed, place);
  finish_copy(list, *placed);
  return placed;
}

std::shared_ptr<Recording> with_poison(const std::shared_ptr<Recording>& placed) {
  const Recording& list = *placed;
  if (list.device().checker == nullptr) return placed;
  auto copy = RecordingPool::take(list.device());
  for (std::size_t command = 0; command < list.size(); ++command) {
    std::set<const Allocation*> filled;
    for (std::size_t index = 0; index < list.command(command).binding_count; ++index) {
      const Operand operand = list.operand(command, index);
      Allocation& block = *operand.allocation;
      if ((operand.flags & Operand::kFresh) == 0 || !block.scratch ||
          !filled.insert(&block).second) {
        continue;
      }
      Draft& fill = draft_fill(*copy, {block, byte_layout(block.bytes)}, {&kPoison, 1});
      fill.groups = kPoisonMark;
      copy->append(fill);
    }
    copy_command(list, command, *copy, [](Draft&) {});
  }
  finish_copy(list, *copy);
  return copy->size() != list.size() ? copy : placed;
}

}  // namespace plait::detail
