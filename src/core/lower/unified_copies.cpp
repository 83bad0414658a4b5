#include "core/lower/unified_copies.hpp"

#include "core/common/layout.hpp"
#include "core/list/transfers.hpp"
#include "core/state/device_state.hpp"

namespace plait::detail {

std::shared_ptr<Recording> unified_copies(const Recording& list, const Part& part, bool inward) {
  auto copies = RecordingPool::take(list.device());
  for (const schedule::Usage& usage : part.summary) {
    Allocation& root = *list.slot(usage.space).allocation;
    if (root.host_copy.get() == nullptr) continue;
    for (const Access access : schedule::kAccesses) {
      if (!inward && access == Access::read) continue;
      for (const schedule::Footprint& bytes : usage.of(access)) {
        Layout layout = byte_layout(bytes.rows * bytes.run, bytes.begin);
        layout.dense = bytes.dense();
        layout.shape = {bytes.rows, bytes.run};
        layout.strides = {bytes.pitch, 1};
        const BufferView host = {*root.host_copy.get(), layout};
        const BufferView device = {root, layout};
        Draft& draft =
            inward ? draft_copy(*copies, host, device) : draft_copy(*copies, device, host);
        draft.operands[inward ? 1 : 0].access = Access::write;
        copies->append(draft);
      }
    }
  }
  return copies;
}

}  // namespace plait::detail
