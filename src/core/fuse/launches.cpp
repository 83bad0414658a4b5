// docs/fusion.md says what joins. The finer rules:
//
// - One kernel of a launch may have barriers, group memory or subgroup operations.
// - A fill or a copy joins if a kernel or an operation of the list has the same view, and on a GPU
//   also if it is strided and moves 256 KiB or more.
// - On a GPU, a stencil takes in cheap element-wise commands before it, and runs them again for
//   each neighbour. Their result must be a temporary that nothing else uses, and the stencil must
//   not write what they read.
// - A reduction, a norm or a product takes in the commands that make a dense input which it reads
//   once, and those that take the whole of its dense output. They have no loops or barriers, and
//   stay apart if a few threads would get all their work.
// - On a GPU, a launch of 2^18 threads or more gives each thread several elements, and moves 16
//   bytes at a time where the views allow it. A single command gains from that too. Where a kernel
//   uses its index for more than finding its own elements, and on the CPU, all views must fit one
//   grid of three axes whose rows have at least 16 elements.
// - Kernels with loops and fewer than 2^17 threads stay apart if they could run side by side.
// - On the CPU, an element-wise operation keeps its vector loop unless it joins another command, or
//   would have to be gathered or converted for that loop. `power`, the elementary functions and a
//   lone operation on f16 always keep it.
//
// A list has at most 64 fused kernels. Beside those of its Programs, a device keeps the latest
// 2,048.
#include "core/fuse/launches.hpp"

#include <iterator>
#include <unordered_map>

#include "base/error.hpp"
#include "core/fuse/candidates.hpp"
#include "core/fuse/tiles.hpp"

namespace plait::detail {
namespace {

constexpr std::size_t kMostKernels = 64;  // For one list.

class LaunchPlanner {
 public:
  LaunchPlanner(const Sketch& sketch, const Checkpoint& checkpoint)
      : sketch_(sketch), checkpoint_(checkpoint), pieces_(make_pieces(sketch, checkpoint)) {}

  std::vector<PlannedLaunch> plan(std::span<const schedule::Item> section) {
    const std::vector<Candidate> candidates = find_candidates(sketch_, pieces_, section);
    std::vector<Proposal> proposals;
    for (const Candidate& candidate : candidates) propose(candidate, proposals);
    std::vector<PlannedLaunch> launches;
    for (std::span<Proposal> rest = proposals; !rest.empty();) {
      std::size_t taken = add_tiles(rest, launches);
      if (taken == 0) add_alone(rest[taken++], launches);
      rest = rest.subspan(taken);
    }
    return launches;
  }

 private:
  struct Proposal {
    Design design;
    std::string reason;
  };
  struct Compiled {
    std::shared_ptr<const hal::Artifact> artifact;
    std::string failure = {};
  };

  void propose(const Candidate& candidate, std::vector<Proposal>& proposals) const {
    std::string reason = candidate.reason;
    for (std::span<const std::uint32_t> rest = candidate.commands; !rest.empty();) {
      Design design = candidate.fusible ? design_kernel(sketch_, pieces_, rest) : Design{rest};
      const auto held = design.commands;
      const char* const why = design.why_no_more;
      if (held.size() == 1 && pieces_[held[0]].pass && !design.gains)
        design = design_pass(sketch_, pieces_[held[0]], held);
      proposals.push_back({std::move(design), std::exchange(reason, {})});
      rest = rest.subspan(held.size());
      if (!rest.empty()) reason = text("#{} does not join #{}: {}", rest[0], held.back(), why);
    }
  }

  void add_alone(Proposal& proposal, std::vector<PlannedLaunch>& launches) {
    const auto commands = proposal.design.commands;
    const bool is_fused = proposal.design.gains && compile(proposal);
    launches.push_back({{commands.begin(), commands.end()}, std::move(proposal.reason)});
    if (is_fused) launches.back().dispatch = std::move(proposal.design.dispatch);
  }

  // Returns how many of the first proposals have become one launch, if any.
  std::size_t add_tiles(std::span<Proposal> proposals, std::vector<PlannedLaunch>& launches) {
    TileChain chain(sketch_, pieces_);
    std::size_t count = 0;
    while (count < proposals.size() && chain.add(proposals[count].design)) ++count;
    if (!chain.pays()) return 0;
    std::vector<std::uint32_t> commands;
    for (Proposal& stage : proposals.first(count)) {
      if (!compile(stage)) return 0;
      std::ranges::copy(stage.design.commands, std::back_inserter(commands));
    }
    std::ranges::sort(commands);
    FusedDispatch dispatch = chain.dispatch(name_of_launch(pieces_, commands) + " in tiles");
    launches.push_back({std::move(commands), std::move(proposals[0].reason), std::move(dispatch)});
    return count;
  }

  const Compiled& compiled(const Design& design) {
    const std::string name = name_of_launch(pieces_, design.commands);
    const auto [entry, is_new] = compiled_.try_emplace(digest_of(name, design.key));
    if (!is_new) return entry->second;
    if (compiled_.size() > kMostKernels) {
      return entry->second = {nullptr, text("the list has {} fused kernels already", kMostKernels)};
    }
    checkpoint_();
    try {
      return entry->second = {
                 compiler::compile_fused(design.recipe.value(), design.key, name, sketch_.target)};
    } catch (const Error& error) {
      return entry->second = {nullptr, text("their kernel does not compile: {}", error.what())};
    }
  }

  // A target may ask more of a buffer in the fused kernel than it did in the command's own.
  bool is_aligned(const FusedDispatch& dispatch, const hal::Signature& signature) const {
    for (std::size_t index = 0; index < dispatch.buffers.size(); ++index) {
      if (dispatch.address_of(sketch_, index) % signature.placements[index].alignment != 0)
        return false;
    }
    return true;
  }

  // Gives the dispatch its artifact, or else the proposal its reason.
  bool compile(Proposal& proposal) {
    FusedDispatch& dispatch = proposal.design.dispatch;
    if (dispatch.artifact) return true;
    const Compiled& code = compiled(proposal.design);
    if (code.artifact && is_aligned(dispatch, code.artifact->signature)) {
      dispatch.artifact = code.artifact;
      return true;
    }
    proposal.reason = code.artifact ? "their kernel needs a buffer more aligned" : code.failure;
    return false;
  }

  const Sketch& sketch_;
  const Checkpoint& checkpoint_;
  std::vector<Piece> pieces_;
  std::unordered_map<Digest, Compiled, Digest::Hash> compiled_;
};

}  // namespace

PlannedLaunches plan_launches(const Sketch& sketch, const Checkpoint& checkpoint) {
  LaunchPlanner planner(sketch, checkpoint);
  PlannedLaunches launches;
  launches.reserve(sketch.sections.size());
  for (const Sketch::Section& section : sketch.sections) {
    launches.push_back(planner.plan(section.items));
  }
  return launches;
}

}  // namespace plait::detail
