#include "core/lower/pipeline.hpp"

#include <array>
#include <atomic>

#include "core/lower/fusion.hpp"
#include "core/lower/passes.hpp"
#include "core/state/resource.hpp"

namespace plait::detail {
namespace {

struct ListPass {
  Phase phase;
  bool (*is_needed)(const Recording& list);
  std::shared_ptr<Recording> (*run)(const Recording& list);
};

constexpr std::array<ListPass, 5> kListPasses = {{
    {Phase::finish, [](const Recording& list) { return list.has().temporaries; },
     place_temporaries},
    {Phase::change, [](const Recording& list) { return list.has().textures; }, align_texels},
    {Phase::change,
     [](const Recording& list) {
       return list.has().placed_temporaries && list.device().checker != nullptr;
     },
     poison_temporaries},
    {Phase::submission, [](const Recording& list) { return list.has().implicit_reads; },
     add_implicit_reads},
    {Phase::submission, [](const Recording& list) { return list.has().loops; }, add_loop_operands},
}};

void apply(const ListPass& pass, std::shared_ptr<Recording>& list) {
  if (!pass.is_needed(*list)) return;
  if (auto changed = pass.run(*list)) list = std::move(changed);
}

LoweredList with_unified_copies(PlannedList list) {
  LoweredList lowered = {std::move(list)};
  if (lowered.recording->has().host_copies) lowered.unified_copies = make_unified_copies(lowered);
  return lowered;
}

// `whole` is a copy of `list` that holds more resources.
std::vector<std::uint64_t> resources_added(const Recording& list, const Recording& whole) {
  std::vector<std::uint64_t> ids;
  for (std::uint32_t slot = list.listing().spaces; slot < whole.listing().spaces; ++slot) {
    ids.push_back(static_cast<const Resource*>(whole.slot(slot).allocation)->object().id);
  }
  return ids;
}

bool holds_later_handles(const Recording& list, const Recording& whole) {
  for (std::uint32_t slot = list.listing().spaces; slot < whole.listing().spaces; ++slot) {
    if (!whole.slot(slot).allocation->is_structure) return true;
  }
  return false;
}

}  // namespace

std::shared_ptr<Recording> run_passes(Phase phase, std::shared_ptr<Recording> list) {
  for (const ListPass& pass : kListPasses) {
    if (pass.phase == phase) apply(pass, list);
  }
  return list;
}

LoweredList lower(std::shared_ptr<Recording> list) {
  list->device().check();
  for (const ListPass& pass : kListPasses) apply(pass, list);
  std::shared_ptr<const Plan> plan = plan_for(*list);
  return with_unified_copies(fused_if_ready({std::move(list), std::move(plan)}));
}

PlannedList ProgramLowering::planned(const std::shared_ptr<Recording>& list) {
  if (!rewritten_) rewritten_ = run_passes(Phase::change, list);
  std::shared_ptr<Recording> whole = run_passes(Phase::submission, rewritten_);
  if (!plan_ || whole != rewritten_) plan_ = plan_for(*whole);
  return {std::move(whole), plan_};
}

LoweredList ProgramLowering::lower(const std::shared_ptr<Recording>& list) {
  static std::atomic<std::uint64_t> replays = 1;
  const std::uint64_t additions = list->has().handles ? list->device().handles.additions() : 0;
  if (last_.recording && additions == handle_additions_ &&
      !(awaits_fusion_ && fusion_->is_settled())) {
    if (awaits_fusion_) fusion_->note_submission(last_);
    return last_;
  }

  PlannedList whole = planned(list);
  std::vector<std::uint64_t> added = resources_added(*rewritten_, *whole.recording);
  // A Program must not keep alive a texture that got its handle after the Program was recorded.
  const bool may_keep = !holds_later_handles(*rewritten_, *whole.recording);
  fusion_ = find_fusion(whole, false, std::move(fusion_));
  awaits_fusion_ = fusion_ && !fusion_->is_settled();
  if (awaits_fusion_) fusion_->note_submission(whole);
  if (fusion_ && !awaits_fusion_) whole = fusion_->apply(whole);
  LoweredList lowered = with_unified_copies(std::move(whole));
  const bool same = last_.replay != 0 && lowered.plan == last_.plan &&
                    lowered.fused_graphs == last_.fused_graphs && added == added_resources_;
  lowered.replay = same ? last_.replay : replays.fetch_add(lowered.plan->size() + 1);

  last_ = lowered;
  handle_additions_ = additions;
  added_resources_ = std::move(added);
  if (!may_keep) last_.recording = nullptr;
  return lowered;
}

void ProgramLowering::optimize(const std::shared_ptr<Recording>& list) {
  const PlannedList whole = planned(list);
  // The one that is found may have begun to compile for other values.
  do {
    fusion_ = find_fusion(whole, true, std::move(fusion_));
    if (!fusion_) return;
    fusion_->settle(whole);
  } while (!fusion_->fits(*whole.recording));
  is_optimized_ = true;
  last_.recording = nullptr;
}

std::vector<Schedule::Launch> ProgramLowering::launches() const {
  return is_optimized_ && fusion_ && fusion_->is_settled() ? fusion_->launches()
                                                           : std::vector<Schedule::Launch>();
}

void ProgramLowering::values_changed() {
  rewritten_ = nullptr;
  is_optimized_ = false;
  last_ = {};
}

void ProgramLowering::shape_changed() {
  values_changed();
  plan_ = nullptr;
}

}  // namespace plait::detail
