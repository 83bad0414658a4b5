// Lowering: all that happens to a list between recording and the queue. The passes run in one fixed
// order, then the list is planned and perhaps fused, and then the plan gets its copies of unified
// memory. Whatever takes analysis is cached by the list's shape.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <plait/schedule.hpp>

#include "core/lower/lowered_list.hpp"

namespace plait::detail {

/// A Program keeps the result of each phase for as long as that stays right. Other lists go through
/// all three at their one submission.
enum class Phase : std::uint8_t {
  finish,      ///< Once. Commands keep their indices, by which Program::set finds them.
  change,      ///< Again after each change to the Program. Commands may come and go.
  submission,  ///< Again whenever something gets a bindless handle.
};

/// Returns `list` itself if no pass of the phase changes it.
std::shared_ptr<Recording> run_passes(Phase phase, std::shared_ptr<Recording> list);

/// For a list that is submitted once. `list` is left as it is, and may be the result's recording.
LoweredList lower(std::shared_ptr<Recording> list);

/// Lowers one Program, and keeps its replay number for as long as its batches stay the same.
/// Not thread-safe.
class ProgramLowering {
 public:
  /// `list` has been through Phase::finish. It is the last call's, unless a change was announced.
  LoweredList lower(const std::shared_ptr<Recording>& list);

  /// Waits until `list` is fused, so that the next call of `lower` gives it so.
  void optimize(const std::shared_ptr<Recording>& list);
  /// Empty unless it has been optimised since its last change.
  std::vector<Schedule::Launch> launches() const;

  /// The Program's values or grids have changed, but its commands access what they did.
  void values_changed();
  void shape_changed();

 private:
  PlannedList planned(const std::shared_ptr<Recording>& list);

  std::shared_ptr<Recording> rewritten_;  // After Phase::change.
  std::shared_ptr<const Plan> plan_;      // Before fusion.
  std::shared_ptr<Fusion> fusion_;        // The latest that suited.
  bool awaits_fusion_ = false, is_optimized_ = false;
  LoweredList last_;                    // It has no recording while that must be made again.
  std::uint64_t handle_additions_ = 0;  // When that was made.
  std::vector<std::uint64_t> added_resources_;  // The ids of what Phase::submission added to it.
};

}  // namespace plait::detail
