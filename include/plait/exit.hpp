// Exit waits for released work, its callbacks, and whatever those release or submit. It does so
// before static objects are destroyed, and again before the drivers shut down. It leaves alone what
// is held behind an event or a commit. It gives up, with a warning, once one part of a list has
// taken 30 seconds, or once work that was submitted during exit has gone on for 10.
#pragma once

#include <plait/api.hpp>

namespace plait {

/// Waits now, as exit will, for the released work of all devices and for its callbacks. A binding
/// calls it while its language can still run them. Returns false if it gave up, which it says on
/// standard error. `interrupted` is asked every 20 ms, and true makes it give up.
PLAIT_API bool finish_before_exit(bool (*interrupted)() = nullptr);

}  // namespace plait
