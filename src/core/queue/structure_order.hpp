// Whether an acceleration structure is built depends on the order of submission, so it is checked
// then. Tracing one that is not built could hang the device.
#pragma once

#include "core/list/recording.hpp"

namespace plait::detail {

/// Takes note of the list's builds. Throws, and changes nothing, if it uses a structure that is not
/// ready by then. Call it under the queue's lock, once nothing else can refuse the list.
void admit_structures(const Recording& list, const char* what);

}  // namespace plait::detail
