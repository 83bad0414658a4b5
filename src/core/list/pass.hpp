// A render pass is one command, which grows at the end of its recording. Each draw is checked as a
// draft of its own, by the code that checks dispatches. To change a draw, it is loaded into such
// a draft again, so there is one set of rules.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include <plait/hal/raster.hpp>

#include "core/list/recording.hpp"
#include "core/state/pipeline_state.hpp"
#include "schedule/overlap_index.hpp"

namespace plait::detail {

class PassState {
 public:
  /// Records `list.draft()`, which has a hal::Pass and the attachments.
  explicit PassState(Recording& into);
  PassState(const PassState&) = delete;
  PassState& operator=(const PassState&) = delete;
  /// Takes the command back, unless it was finished.
  ~PassState();

  /// Throws unless the pipeline suits the attachments.
  void use(const std::shared_ptr<const PipelineState>& pipeline) {
    if (pipeline.get() != pipeline_) change_pipeline(pipeline);
  }
  /// Adds `list.draft()`, whose first `geometry` operands are no parameters. Returns its index.
  std::size_t add(hal::DrawCall draw, std::size_t geometry);
  /// For the draws that follow.
  hal::DrawState& change_state() {
    state_changed_ = true;
    return state_;
  }
  /// Returns the command's index.
  std::size_t finish();

  Recording& list;
  const hal::Pass header;

 private:
  // What the draws so far do to one allocation.
  struct Uses {
    bool overlap(const schedule::Footprint& bytes);

    std::uint64_t begin = UINT64_MAX, end = 0;  // Bound all of them.
    std::vector<schedule::Footprint> unindexed;
    schedule::OverlapIndex index;
    std::uint64_t indexed = 0;
  };

  void change_pipeline(const std::shared_ptr<const PipelineState>& pipeline);
  void check_other_draws(const Draft& draft);
  void note(const Allocation& root, const schedule::Footprint& bytes, Access access);
  bool is_last_geometry(const Draft& draft, std::size_t geometry) const;

  const std::size_t command_;
  std::size_t attachments_;  // How many of the command's operands are.
  PassFormats formats_;
  const PipelineState* pipeline_ = nullptr;
  hal::DrawState state_;
  std::uint32_t draws_ = 0, states_ = 0;
  bool state_changed_ = true, finished_ = false;

  std::array<Operand, kMaxVertexBuffers + 2> geometry_;  // Of the last draw.
  std::size_t geometry_count_ = 0;
  std::uint32_t geometry_at_ = 0;

  // Kept only once a shader writes something, by root and access.
  std::unordered_map<const Allocation*, std::array<Uses, 3>> uses_;
  bool writes_ = false;
};

/// How many of the pass's operands, from `draw.arguments` on, are the draw's arguments.
inline std::size_t argument_operands(const hal::DrawCall& draw) {
  return std::ranges::count_if(draw.pipeline->signature().parameters,
                               [](const Parameter& each) { return each.access.has_value(); });
}

/// How many of the pass's operands, the first ones, are attachments.
std::size_t attachment_operands(const hal::Pass& pass);

/// Makes `into` that draw of a recorded pass. Returns how many of its operands are no parameters.
std::size_t load_draw(const Recording& list, std::size_t command, const hal::DrawCall& draw,
                      Draft& into);

/// Throws if an operand of the draw, from `first` on, is part of an attachment of the pass.
void check_attachments(const Recording& list, std::size_t command, const Draft& draw,
                       std::size_t first);
/// Throws, since `which` draw ("an earlier") has a conflicting access to the operand's bytes.
[[noreturn]] void refuse_unordered(const Draft& draw, std::size_t operand, const char* which,
                                   Access access);

inline const hal::Pass& pass_of(const Recording& list, std::size_t command) {
  return *reinterpret_cast<const hal::Pass*>(list.data(command));
}

}  // namespace plait::detail
