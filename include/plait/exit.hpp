#pragma once

#include <plait/api.hpp>

namespace plait {

/// Waits now, as exit will, for the released work of all devices and for its callbacks. A binding
/// calls it while its language can still run them. Returns false if it gave up, which it says on
/// standard error. `interrupted` is asked every 20 ms, and true makes it give up.
PLAIT_API bool finish_before_exit(bool (*interrupted)() = nullptr);

}  // namespace plait
