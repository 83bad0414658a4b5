#include "core/queue/unset_buffers.hpp"

#include <set>

#include "base/error.hpp"
#include "core/common/recorded_index.hpp"
#include "core/state/allocation.hpp"

namespace plait::detail {

std::vector<Allocation*> check_unset_buffers(const Recording& list, const char* what) {
  std::set<Allocation*> written;
  const schedule::Listing listing = list.listing();
  for (const schedule::Item& item : listing.items) {
    for (const schedule::RangeAccess& accessed : listing.accesses(item)) {
      Allocation* allocation = list.slot(accessed.space).allocation;
      if (!allocation->unset.load(std::memory_order_relaxed)) continue;
      if (accessed.access != Access::read) written.insert(allocation);
      if (written.contains(allocation)) continue;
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
