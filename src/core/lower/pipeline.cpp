#include "core/lower/pipeline.hpp"

#include <array>
#include <atomic>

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

// `plan` may be null.
LoweredList planned(std::shared_ptr<Recording> list, std::shared_ptr<const Plan> plan) {
  if (!plan) plan = plan_for(*list);
  LoweredList lowered = {{std::move(list), std::move(plan)}};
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
  return planned(std::move(list), nullptr);
}

LoweredList ProgramLowering::lower(const std::shared_ptr<Recording>& list) {
  static std::atomic<std::uint64_t> replays = 1;
  const std::uint64_t additions = list->has().handles ? list->device().handles.additions() : 0;
  if (last_.recording && additions == handle_additions_) return last_;

  if (!rewritten_) rewritten_ = run_passes(Phase::change, list);
  const std::shared_ptr<Recording> whole = run_passes(Phase::submission, rewritten_);
  LoweredList lowered = planned(whole, whole == rewritten_ ? last_.plan : nullptr);
  std::vector<std::uint64_t> added = resources_added(*rewritten_, *whole);
  const bool same = last_.replay != 0 && lowered.plan == last_.plan && added == added_resources_;
  lowered.replay = same ? last_.replay : replays.fetch_add(lowered.plan->size() + 1);

  last_ = lowered;
  handle_additions_ = additions;
  added_resources_ = std::move(added);
  // A Program must not keep alive a texture that got its handle after the Program was recorded.
  if (holds_later_handles(*rewritten_, *whole)) last_.recording = nullptr;
  return lowered;
}

void ProgramLowering::values_changed() {
  rewritten_ = nullptr;
  last_ = {{nullptr, std::move(last_.plan)}};
}

void ProgramLowering::shape_changed() {
  rewritten_ = nullptr;
  last_ = {};
}

}  // namespace plait::detail
