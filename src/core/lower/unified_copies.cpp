#include "core/common/layout.hpp"
#include "core/list/transfers.hpp"
#include "core/lower/passes.hpp"
#include "core/state/device_state.hpp"

namespace plait::detail {
namespace {

// The copies count as writes in both directions, so that they are ordered against every other use.
PlannedList copies_for(const Recording& list, const Part& part, bool inward) {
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
  return copies->size() != 0 ? PlannedList{copies, plan_for(*copies)} : PlannedList{};
}

}  // namespace

std::vector<UnifiedCopies> make_unified_copies(const PlannedList& list) {
  std::vector<UnifiedCopies> copies;
  for (const Part& part : *list.plan) {
    copies.emplace_back();
    if (part.kind != Kind::batch) continue;
    copies.back() = {copies_for(*list.recording, part, true),
                     copies_for(*list.recording, part, false)};
  }
  return copies;
}

}  // namespace plait::detail
