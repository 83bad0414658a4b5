#include "core/record/buffer_replacements.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "core/list/operands.hpp"
#include "core/list/transfers.hpp"

namespace plait::detail {

BufferReplacements::BufferReplacements(std::span<const std::pair<AnyBuffer, AnyBuffer>> pairs)
    : pairs_(pairs), used_(pairs.size()) {
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    const BufferView from = pairs[index].first;
    const BufferView to = pairs[index].second;
    if (!lie_alike(from.layout, to.layout)) {
      fail(Errc::invalid_argument, "rebind: {} is {}, but its replacement, {}, is {}",
           from.allocation.name(), describe(from.layout), to.allocation.name(),
           describe(to.layout));
    }
    if (const auto why = layout_difference(to.layout.type, from.layout.type); !why.empty()) {
      fail(Errc::invalid_argument, "rebind: {} holds {}, but in its replacement, {}, {}",
           from.allocation.name(), to_string(from.layout.type), to.allocation.name(), why);
    }
    views_[&from.allocation].all.push_back(index);
  }
  for (auto& [allocation, views] : views_) {
    if (views.all.size() == 1) continue;
    for (const std::uint64_t index : views.all) {
      views.by_bytes.insert(cover(BufferView(pairs[index].first).layout).footprint, index);
    }
  }
}

std::optional<std::size_t> BufferReplacements::pair_for(const Draft& draft, std::size_t operand) {
  const Operand& own = draft.operands[operand];
  const auto views = views_.find(own.allocation);
  if (views == views_.end()) return std::nullopt;
  std::span<const std::uint64_t> candidates = views->second.all;
  if (candidates.size() > 1 && !own.bytes.empty()) {
    candidates_.clear();
    views->second.by_bytes.collect(own.bytes, candidates_);
    std::ranges::sort(candidates_);
    candidates = candidates_;
  }
  std::optional<std::size_t> found;
  for (const std::size_t index : candidates) {
    const BufferView whole = pairs_[index].first;
    if (!is_view_of(draft, operand, &whole.allocation, whole.layout)) continue;
    if (found && !own.bytes.empty()) {
      fail(Errc::invalid_argument, "rebind: {} is a view of both replacement {} and {}",
           draft.name(operand), *found, index);
    }
    found = index;
  }
  return found;
}

bool BufferReplacements::apply(const Recording& list, Draft& draft) {
  bool changed = false;
  for (std::size_t operand = 0; operand < draft.operands.size(); ++operand) {
    const auto index = pair_for(draft, operand);
    if (!index) continue;
    const BufferView from = pairs_[*index].first;
    const BufferView to = pairs_[*index].second;
    draft.relocate(operand, to.allocation, to.layout.first_byte - from.layout.first_byte);
    check_operand(list, draft, operand);
    used_[*index] = changed = true;
  }
  return changed;
}

void BufferReplacements::check_all_used() const {
  for (std::size_t index = 0; index < used_.size(); ++index) {
    if (used_[index]) continue;
    fail(Errc::invalid_argument, "rebind: the program uses no view of {}; was it replaced before?",
         BufferView(pairs_[index].first).allocation.name());
  }
}

}  // namespace plait::detail
