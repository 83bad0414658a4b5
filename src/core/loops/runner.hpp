// Submits the batches that have loops. It takes the first of these ways that can run a loop:
//
// 1. The back end runs it, if it has the family hal::Loops.
// 2. It runs in rounds; see rounds.hpp. If one round is enough, the batch stays one batch.
// 3. The host tests the condition before each turn. On the CPU that costs nothing more.
//
// A checked or profiled device always takes the third, so that each turn is an ordinary batch.
#pragma once

#include <memory>

#include <plait/hal/loops.hpp>

#include "core/checked/spares.hpp"
#include "core/loops/driver.hpp"

namespace plait::detail {

/// Thread-safe.
class LoopRunner {
 public:
  LoopRunner(hal::Device& device, const DeviceOptions& options);
  LoopRunner(const LoopRunner&) = delete;
  LoopRunner& operator=(const LoopRunner&) = delete;
  ~LoopRunner();

  /// As hal::Device::submit. Sets `driven` if the fence is that of drive_loops.
  std::shared_ptr<hal::Fence> submit(const hal::Batch& batch, const SharedFences& after,
                                     bool& driven);

 private:
  hal::Device& device_;
  hal::Timers* timers_ = nullptr;
  hal::Loops* native_ = nullptr;
  std::unique_ptr<RoundKernels> kernels_;
  Spares<LoopScript> spares_;
};

}  // namespace plait::detail
