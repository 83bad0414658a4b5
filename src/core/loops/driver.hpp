// Follows a script on a thread of its own, or from a page's event loop.
#pragma once

#include <memory>
#include <vector>

#include <plait/hal/timers.hpp>

#include "core/loops/script.hpp"

namespace plait::detail {

using SharedFences = std::vector<std::shared_ptr<hal::Fence>>;

/// Starts the script of `original` behind `after`. The fence is not the device's, so no batch can
/// be submitted behind it. `timers` is null unless the commands are to be timed.
std::shared_ptr<hal::Fence> drive_loops(hal::Device& device, hal::Timers* timers,
                                        const hal::Batch& original,
                                        std::shared_ptr<const LoopScript> script,
                                        SharedFences after);

/// Of such a fence, once it is done: one for each time that a command ran, in the order of that.
std::vector<hal::Timing> take_loop_timings(hal::Fence& fence);

}  // namespace plait::detail
