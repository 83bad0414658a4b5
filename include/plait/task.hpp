// Starting code that waits, from code that must not.
#pragma once

#include <functional>

#include <plait/api.hpp>

namespace plait {

/// Runs `task` soon, where it may wait: on one of Plait's threads, or in a browser on a stack that
/// can be suspended. An event handler or a callback can hand its waiting to one. It must not throw.
PLAIT_API void start_task(std::function<void()> task);

}  // namespace plait
