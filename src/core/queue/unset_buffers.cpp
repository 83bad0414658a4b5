#include "core/queue/unset_buffers.hpp"

#include <set>

#include "base/error.hpp"
#include "core/common/recorded_index.hpp"
#include "core/state/allocation.hpp"

namespace plait::detail {

std::vector<Allocation*> check_unset_buffers(const Recording& list, const char* what) {
  const auto is_unset = [](const Allocation* one) {
    return one->unset.load(std::memory_order_relaxed);
  };
  std::set<Allocation*> written;
  const schedule::Listing listing = list.listing();
  for (const schedule::Item& item : listing.items) {
    // A built-in kernel is given its output in the place of inputs that it does not use.
    for (const schedule::RangeAccess& accessed : listing.accesses(item)) {
      Allocation* allocation = list.slot(accessed.space).allocation;
      if (accessed.access != Access::read && is_unset(allocation)) written.insert(allocation);
    }
    for (const schedule::RangeAccess& accessed : listing.accesses(item)) {
      Allocation* allocation = list.slot(accessed.space).allocation;
      if (!is_unset(allocation) || written.contains(allocation)) continue;
      fail(
          Errc::invalid_argument,
          "{}: {} (command {}) reads {}, but the list that fills it has not been submitted; submit "
          "that first",
          what, list.name(item.command), recorded_index(list.command(0), item.command),
          allocation->name());
    }
  }
  return {written.begin(), written.end()};
}

}  // namespace plait::detail
