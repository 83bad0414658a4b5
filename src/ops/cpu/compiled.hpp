#pragma once

#include <plait/capabilities.hpp>

namespace plait::ops::cpu {

/// All that the fast paths of this build need.
Capabilities compiled_capabilities();

}  // namespace plait::ops::cpu
