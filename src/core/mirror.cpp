#include "core/mirror.hpp"

#include "core/device_state.hpp"
#include "core/layout.hpp"
#include "core/transfers.hpp"

namespace plait::detail {

std::shared_ptr<Recording> mirror_copies(const Recording& list, const Part& part, bool inward) {
  auto copies = RecordingPool::take(list.device());
  for (const schedule::Usage& usage : part.summary) {
    Allocation& root = *list.slot(usage.space).allocation;
    if (root.mirror.get() == nullptr) continue;
    for (const Access access : schedule::kAccesses) {
      if (!inward && access == Access::read) continue;
      for (const schedule::Footprint& bytes : usage.of(access)) {
        Layout layout = byte_layout(bytes.rows * bytes.run, bytes.begin);
        layout.dense = bytes.dense();
        layout.shape = {bytes.rows, bytes.run};
        layout.strides = {bytes.pitch, 1};
        const Side host = {*root.mirror.get(), layout};
        const Side device = {root, layout};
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
