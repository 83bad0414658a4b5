#include "core/loops/runner.hpp"

#include "core/loops/rounds.hpp"

namespace plait::detail {

LoopRunner::LoopRunner(hal::Device& device, const DeviceOptions& options) : device_(device) {
  if (options.profile) timers_ = static_cast<hal::Timers*>(device.family(hal::Timers::kName));
  if (options.profile || options.checked) return;
  native_ = static_cast<hal::Loops*>(device.family(hal::Loops::kName));
  if (RoundKernels::exist_for(device.traits())) kernels_ = std::make_unique<RoundKernels>(device);
}

LoopRunner::~LoopRunner() = default;

std::shared_ptr<hal::Fence> LoopRunner::submit(const hal::Batch& batch, const SharedFences& after,
                                               bool& driven) {
  std::vector<hal::Fence*> fences;
  for (const auto& fence : after) fences.push_back(fence.get());
  if (native_ != nullptr && native_->runs_loops_of(batch)) return device_.submit(batch, fences);

  std::unique_ptr<LoopScript> spare = spares_.take(batch.replay);
  if (!spare) spare = std::make_unique<LoopScript>(device_, kernels_.get());
  const std::shared_ptr<LoopScript> script(spare.release(), [this](LoopScript* own) {
    spares_.give_back(std::unique_ptr<LoopScript>(own));
  });
  script->prepare(batch);
  const auto& steps = script->steps();
  driven = timers_ != nullptr || steps.size() != 1 || steps[0].kind != LoopScript::Step::Kind::once;
  if (driven) return drive_loops(device_, timers_, batch, script, after);
  // The script lasts as long as the fence.
  return {device_.submit(script->piece(steps[0].piece), fences).release(),
          [held = script](const hal::Fence* fence) mutable {
            delete fence;
            held = nullptr;
          }};
}

}  // namespace plait::detail
