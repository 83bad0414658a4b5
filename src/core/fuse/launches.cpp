#include "core/fuse/launches.hpp"

#include <unordered_map>

#include "base/error.hpp"
#include "core/fuse/candidates.hpp"
#include "core/fuse/design.hpp"

namespace plait::detail {
namespace {

constexpr std::size_t kMostKernels = 64;  // For one list.

class LaunchPlanner {
 public:
  LaunchPlanner(const Sketch& sketch, const Checkpoint& checkpoint)
      : sketch_(sketch), checkpoint_(checkpoint), pieces_(make_pieces(sketch, checkpoint)) {}

  std::vector<PlannedLaunch> plan(std::span<const schedule::Item> section) {
    std::vector<PlannedLaunch> launches;
    for (Candidate& candidate : find_candidates(sketch_, pieces_, section)) {
      if (!candidate.fusible) {
        launches.push_back({std::move(candidate.commands), std::move(candidate.reason)});
        continue;
      }
      for (std::span<const std::uint32_t> rest = candidate.commands; !rest.empty();) {
        Design design = design_kernel(sketch_, pieces_, rest);
        const auto held = rest.first(design.commands);
        rest = rest.subspan(design.commands);
        launches.push_back({{held.begin(), held.end()}, std::move(candidate.reason)});
        if (design.recipe) compile(design, launches.back());
        if (rest.empty()) break;
        candidate.reason =
            text("#{} does not join #{}: {}", rest[0], held.back(), design.why_no_more);
      }
    }
    return launches;
  }

 private:
  struct Compiled {
    std::shared_ptr<const hal::Artifact> artifact;
    std::string failure = {};
  };

  const Compiled& compiled(const Design& design) {
    const auto [entry, is_new] = compiled_.try_emplace(digest_of(design.name, design.key));
    if (!is_new) return entry->second;
    if (compiled_.size() > kMostKernels) {
      return entry->second = {nullptr, text("the list has {} fused kernels already", kMostKernels)};
    }
    checkpoint_();
    try {
      return entry->second = {
                 compiler::compile_fused(*design.recipe, design.key, design.name, sketch_.target)};
    } catch (const Error& error) {
      return entry->second = {nullptr, text("their kernel does not compile: {}", error.what())};
    }
  }

  // A target may ask more of a buffer in the fused kernel than it did in the command's own.
  bool is_aligned(const FusedDispatch& dispatch, const hal::Signature& signature) const {
    for (std::size_t index = 0; index < dispatch.buffers.size(); ++index) {
      const FusedDispatch::Buffer& buffer = dispatch.buffers[index];
      const auto& use = sketch_.uses[sketch_.items[buffer.command].first_access + buffer.operand];
      const std::uint64_t address = sketch_.address_at(buffer.command, use.address_at);
      if ((address + buffer.shift) % signature.placements[index].alignment != 0) return false;
    }
    return true;
  }

  void compile(Design& design, PlannedLaunch& launch) {
    const Compiled& code = compiled(design);
    if (code.artifact && is_aligned(design.dispatch, code.artifact->signature)) {
      launch.artifact = code.artifact;
      launch.dispatch = std::move(design.dispatch);
    } else {
      launch.reason = code.artifact ? "their kernel needs a buffer more aligned" : code.failure;
    }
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
