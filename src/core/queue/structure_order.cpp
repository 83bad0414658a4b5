#include "core/queue/structure_order.hpp"

#include <set>

#include "base/error.hpp"
#include "core/common/recorded_index.hpp"
#include "core/state/structure_state.hpp"

namespace plait::detail {
namespace {

class StructureCheck {
 public:
  StructureCheck(const Recording& list, const char* what) : list_(list), what_(what) {}

  void run() {
    const schedule::Listing listing = list_.listing();
    try {
      for (const schedule::Item& item : listing.items) {
        command_ = item.command;
        const hal::Command& command = list_.command(command_);
        if (command.op == hal::Op::none || hal::is_loop(command.op)) continue;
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
    if (!checked_.insert(&structure).second) return;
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
    checked_.clear();
  }

  const Recording& list_;
  const char* what_;
  std::size_t command_ = 0;
  std::set<const StructureState*> checked_;  // Since the last build.
  std::vector<std::pair<StructureState*, std::uint64_t>> undo_;
};

}  // namespace

void admit_structures(const Recording& list, const char* what) { StructureCheck(list, what).run(); }

}  // namespace plait::detail
