// In place of fusion.cpp and core/fuse, for a build without the compiler. No list gets a Fusion.
#include "core/fuse/background.hpp"
#include "core/fuse/sketch.hpp"
#include "core/lower/fusion.hpp"

namespace plait::detail {

bool has_fusible_commands(const Recording& /*list*/) { return false; }

void stop_fusing() {}

std::shared_ptr<Fusion> find_fusion(const PlannedList& /*list*/, bool /*insists*/,
                                    std::shared_ptr<Fusion> /*own*/) {
  return nullptr;
}

PlannedList fused_if_ready(PlannedList list) { return list; }

// NOLINTBEGIN(readability-convert-member-functions-to-static)
void Fusion::note_submission(const PlannedList& /*list*/) {}
void Fusion::settle(const PlannedList& /*list*/) {}
bool Fusion::fits(const Recording& /*list*/) const { return true; }
PlannedList Fusion::apply(const PlannedList& list) const { return list; }
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace plait::detail
