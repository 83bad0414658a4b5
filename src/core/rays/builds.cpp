// Builds and refits as commands. Whether a structure is built depends on the order of submission,
// so that alone is checked then: tracing one that is not could hang the device.
#include <plait/commands.hpp>

#include "base/error.hpp"
#include "core/checked/poison.hpp"
#include "core/common/internal.hpp"
#include "core/list/operands.hpp"
#include "core/rays/rays.hpp"
#include "core/record/commands_state.hpp"
#include "core/state/structure_state.hpp"

namespace plait {

using namespace detail;

namespace {

bool is_refit(const std::byte* data) {
  return reinterpret_cast<const hal::Build*>(data)->refit != 0;
}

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
  StructureState& state = StructureState::of(structure);
  if (state.device.get() != &list.device()) {
    fail(Errc::wrong_device, "{}: {} is of another device ({}) than the list's ({})", what,
         state.name(), state.device->traits.info.id, list.device().traits.info.id);
  }
  if (refit && !state.info().refittable) {
    fail(Errc::invalid_argument, "refit: {} was not made refittable; build it instead",
         state.name());
  }
  // Its memory is then shared with other builds, as far as that adds no barrier.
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

class Walk {
 public:
  Walk(const Recording& list, const char* what) : list_(list), what_(what) {}

  void run() {
    const schedule::Listing listing = list_.listing();
    try {
      for (const schedule::Item& item : listing.items) {
        command_ = item.command;
        const hal::Command& command = list_.command(command_);
        if (command.op == hal::Op::none) continue;
        for (const schedule::RangeAccess& accessed : listing.accesses(item)) {
          Allocation& allocation = *list_.slot(accessed.space).allocation;
          if (!allocation.is_structure) continue;
          StructureState& structure = StructureState::of(allocation);
          if (accessed.access == Access::read) {
            read(structure);
          } else {
            build(structure, is_refit(list_.data(command_)));
          }
        }
      }
    } catch (...) {
      for (; !undo_.empty(); undo_.pop_back()) undo_.back().first->built = undo_.back().second;
      throw;
    }
  }

 private:
  void require_built(const StructureState& structure) const {
    if (structure.built != 0) return;
    fail(Errc::invalid_argument,
         "{}: {} (command {}) needs {}, which has never been built; record its build first", what_,
         list_.name(command_), recorded_index(list_.command(0), command_), structure.name());
  }

  void read(const StructureState& structure) {
    if (std::exchange(fresh_, &structure) == &structure) return;
    require_built(structure);
    for (const BottomLevel& handle : structure.bottoms) {
      const StructureState& bottom = StructureState::of(handle);
      if (bottom.built < structure.built) continue;
      fail(Errc::invalid_argument,
           "{}: {} (command {}) uses {}, which is out of date since {} was built or refitted; "
           "refit or build the top level after it",
           what_, list_.name(command_), recorded_index(list_.command(0), command_),
           structure.name(), bottom.name());
    }
  }

  void build(StructureState& structure, bool refit) {
    static std::uint64_t builds = 0;  // Guarded by the queue's lock.
    if (refit) require_built(structure);
    undo_.emplace_back(&structure, structure.built);
    structure.built = ++builds;
    fresh_ = nullptr;
  }

  const Recording& list_;
  const char* what_;
  std::size_t command_ = 0;
  const StructureState* fresh_ = nullptr;  // Checked since the last build.
  std::vector<std::pair<StructureState*, std::uint64_t>> undo_;
};

}  // namespace

void Commands::build(const Structure& structure) { record_build(*this, structure, false); }

void Commands::refit(const Structure& structure) { record_build(*this, structure, true); }

std::string detail::build_name(const Allocation& structure, const std::byte* data) {
  return text("{} of {}", is_refit(data) ? "refit" : "build", structure.name());
}

// A replacement has the type and strides of what it replaces, but a box needs more than a float.
void detail::check_build(const Draft& draft) {
  const hal::StructureInfo& info = StructureState::of(*draft.operands[0].allocation).info();
  const std::uint64_t alignment = info.primitive == hal::Primitive::box ? 8 : 4;
  for (const auto& input : reinterpret_cast<const hal::Build*>(draft.data.data())->inputs(info)) {
    if (input.primitives % alignment == 0) continue;
    fail(Errc::invalid_argument, "{}: its geometry must start at a multiple of {} bytes",
         draft.name(), alignment);
  }
}

void detail::admit_structures(const Recording& list, const char* what) { Walk(list, what).run(); }

}  // namespace plait
