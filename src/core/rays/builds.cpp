// Builds and refits of acceleration structures, as commands.
#include <plait/commands.hpp>

#include "base/error.hpp"
#include "core/common/internal.hpp"
#include "core/list/operands.hpp"
#include "core/record/commands_state.hpp"
#include "core/state/structure_state.hpp"

namespace plait {

using namespace detail;

namespace {

void add_buffer(Recording& list, const AnyBuffer& buffer, Access access, std::size_t address_at) {
  if (!buffer) return;
  Draft& draft = list.draft();
  Allocation& allocation = Internal::allocation(buffer);
  const Layout& layout = Internal::layout(buffer);
  draft.store(address_at, allocation.address() + layout.first_byte);
  add_operand(list, draft,
              make_operand(allocation, layout, access, address_at,
                           access == Access::write ? Operand::kOverwrites : 0));
}

void record_build(Commands& commands, const Structure& structure, bool refit) {
  Recording& list = recording_of(commands);
  const char* const what = refit ? "refit" : "build";
  require_rays(list.device(), what);
  check_outside_bodies(commands, what, "submitting must know which structures are up to date");
  StructureState& state = StructureState::of(structure);
  if (state.device.get() != &list.device()) {
    fail(Errc::wrong_device, "{}: {} is of another device ({}) than the list's ({})", what,
         state.name(), state.device->traits.info.id, list.device().traits.info.id);
  }
  if (refit && !state.info().refittable) {
    fail(Errc::invalid_argument, "refit: {} was not made refittable; build it instead",
         state.name());
  }
  // As a temporary, the scratch memory is shared with other builds, as far as that adds no barrier.
  const std::size_t bytes = refit ? state.sizes.refit_scratch : state.sizes.build_scratch;
  const AnyBuffer scratch = commands.temporary(DType::u8, {std::max<std::size_t>(bytes, 256)});

  using Input = hal::Build::Input;
  Draft& draft = list.draft();
  draft.begin(Kind::batch, hal::Op::build,
              sizeof(hal::Build) + state.inputs.size() * sizeof(Input));
  draft.store(0, hal::Build{0, refit ? 1U : 0U});
  draft.operands.push_back(state.whole(Access::write));
  if (!refit) draft.operands[0].flags = Operand::kOverwrites;
  add_buffer(list, scratch, Access::write, offsetof(hal::Build, scratch));
  std::size_t at = sizeof(hal::Build);
  for (const auto& [primitives, indices] : state.inputs) {
    add_buffer(list, primitives, Access::read, at + offsetof(Input, primitives));
    add_buffer(list, indices, Access::read, at + offsetof(Input, indices));
    at += sizeof(Input);
  }
  for (const BottomLevel& bottom : state.bottoms) {
    draft.operands.push_back(StructureState::of(bottom).whole(Access::read));
  }
  list.append(draft);
}

}  // namespace

void Commands::build(const Structure& structure) { record_build(*this, structure, false); }

void Commands::refit(const Structure& structure) { record_build(*this, structure, true); }

}  // namespace plait
