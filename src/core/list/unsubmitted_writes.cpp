#include "core/list/unsubmitted_writes.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "core/common/settings.hpp"
#include "core/list/recording.hpp"
#include "core/state/device_state.hpp"

namespace plait::detail {

void OpenLists::check_read(const char* what, const Allocation& root,
                           const schedule::Footprint& bytes) {
  const std::lock_guard lock(mutex_);
  for (UnsubmittedWrites* unsubmitted : open_) {
    const std::lock_guard own(unsubmitted->mutex_);
    const auto found = unsubmitted->writes_.find(&root);
    if (unsubmitted->warned_ || found == unsubmitted->writes_.end()) continue;
    std::vector<std::uint64_t> places;
    found->second.index.collect(bytes, places);
    if (places.empty()) continue;
    const UnsubmittedWrites::Write& write = found->second.in_order[std::ranges::min(places)];
    warn(
        text("{}: {} would be written by {}, command {} of a list that has not been submitted; "
             "this sees the old contents",
             what, root.name(), write.name, write.command));
    unsubmitted->warned_ = true;
  }
}

void OpenLists::check_reads(const char* what, const Recording& list) {
  for (const schedule::RangeAccess& accessed : list.listing().all_accesses) {
    if (accessed.access != Access::read) continue;
    check_read(what, *list.slot(accessed.space).allocation, accessed.bytes);
  }
}

UnsubmittedWrites::UnsubmittedWrites(OpenLists& all, Recording& list) : all_(all), list_(list) {
  const std::lock_guard lock(all_.mutex_);
  all_.open_.insert(this);
  list_.report_to(this);
}

UnsubmittedWrites::~UnsubmittedWrites() {
  list_.report_to(nullptr);
  if (list_.device().inherited()) return;  // The lock may be held by a thread that is gone.
  const std::lock_guard lock(all_.mutex_);
  all_.open_.erase(this);
}

void UnsubmittedWrites::note(std::size_t command, const std::string& name,
                             std::span<const Operand> operands) {
  const std::lock_guard lock(mutex_);
  for (const Operand& operand : operands) {
    if (operand.access == Access::read) continue;
    schedule::Footprint bytes = operand.bytes;
    bytes.begin += operand.allocation->origin;
    auto& [in_order, index] = writes_[operand.allocation->root];
    if (!in_order.empty() && in_order.back().bytes == bytes) continue;
    in_order.push_back({bytes, command, name});
    index.insert(bytes, in_order.size() - 1);
  }
}

void UnsubmittedWrites::truncate(std::size_t count) noexcept {
  const std::lock_guard lock(mutex_);
  for (auto& [root, writes] : writes_) {
    auto& [in_order, index] = writes;
    for (; !in_order.empty() && in_order.back().command >= count; in_order.pop_back()) {
      index.erase(in_order.back().bytes, in_order.size() - 1);
    }
  }
}

}  // namespace plait::detail
