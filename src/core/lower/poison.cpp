#include <set>

#include "core/checked/poison.hpp"
#include "core/common/layout.hpp"
#include "core/list/copy_command.hpp"
#include "core/list/loops.hpp"
#include "core/list/transfers.hpp"
#include "core/lower/passes.hpp"
#include "core/state/allocation.hpp"

namespace plait::detail {
namespace {

// For the temporaries that the commands [first, last) are the first to use.
void append_poison(const Recording& list, std::size_t first, std::size_t last, Recording& to) {
  std::set<const Allocation*> filled;
  for (std::size_t command = first; command < last; ++command) {
    for (std::size_t index = 0; index < list.command(command).binding_count; ++index) {
      const Operand operand = list.operand(command, index);
      Allocation& block = *operand.allocation;
      if ((operand.flags & Operand::kFresh) == 0 || !block.scratch ||
          !filled.insert(&block).second) {
        continue;
      }
      Draft& fill = draft_fill(to, {block, byte_layout(block.bytes)}, {&kPoison, 1});
      fill.inserted = true;
      to.append(fill);
    }
  }
}

}  // namespace

std::shared_ptr<Recording> poison_temporaries(const Recording& list) {
  auto copy = RecordingPool::take(list.device());
  for (std::size_t command = 0; command < list.size();) {
    const std::size_t next = next_outside(list, command);
    append_poison(list, command, next, *copy);
    for (; command < next; ++command) copy_command(list, command, *copy, [](Draft&) {});
  }
  copy->inherit_from(list);
  return copy->size() != list.size() ? copy : nullptr;
}

}  // namespace plait::detail
