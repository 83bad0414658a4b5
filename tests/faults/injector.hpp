// The provider "faulty": a real back end, of which one call is made to fail.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include <plait/device.hpp>

namespace plait::test {

enum class Fault {
  device_lost,  ///< Every later call fails too.
  out_of_memory,
  execution_failed,
  bad_alloc,
  null_once,  ///< Only of what allocates.
  null_for_good,
};

/// The message of each error that is injected.
inline constexpr const char* kInjected = "an injected fault";

struct Injector {
  /// Makes the call after the next `skipped` ones fail. A batch's outcome counts as one.
  void arm(Fault kind, int skipped) {
    fault = kind;
    fired = false;
    countdown = skipped;
  }
  void disarm() { arm(Fault::null_once, -1); }

  std::atomic<Fault> fault = Fault::null_once;
  std::atomic<int> countdown = -1;
  std::atomic<bool> fired = false;
  std::atomic<int> alive = 0;          ///< Devices and fences.
  std::atomic<int> dropped_early = 0;  ///< Fences of running work, while the device was well.
  std::function<void()> on_poll;       ///< Runs in each Fence::done, if it is set before the first.
  std::function<void()> on_submit;     ///< Likewise, in each Device::submit.
};

/// A device of its own on top of `real`, which must be otherwise idle. With `discrete`, it has
/// neither shared memory nor interop, and its fences must be polled.
Device open_faulty(const Device& real, const std::shared_ptr<Injector>& injector,
                   bool discrete = false, const DeviceOptions& options = {});

}  // namespace plait::test
