#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/lower/plan.hpp"

namespace plait::detail {

struct PlannedList {
  const hal::Graph& graph_of(const Part& part) const {
    return fused_graphs != nullptr ? fused_graphs[&part - plan->data()] : part.graph;
  }

  std::shared_ptr<Recording> recording;
  std::shared_ptr<const Plan> plan;
  /// By part, in place of the plan's, if the list is fused. The recording keeps them alive.
  const hal::Graph* fused_graphs = nullptr;
};

/// For a device that cannot address unified memory: the copies that bring in what one part uses of
/// it, and those that take back what the part wrote. Either is null if there are none.
struct UnifiedCopies {
  PlannedList in, out;
};

/// A list that is ready for the queue.
struct LoweredList : PlannedList {
  std::vector<UnifiedCopies> unified_copies = {};  ///< By part. Empty for most lists.
  /// hal::Batch::replay of the first part; the others count on from there. Zero unless it is a
  /// Program.
  std::uint64_t replay = 0;
};

}  // namespace plait::detail
