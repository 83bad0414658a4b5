#pragma once

#include <plait/capabilities.hpp>

namespace plait::ops::cpu {

/// The capabilities that this build has fast paths for.
Capabilities compiled_capabilities();

}  // namespace plait::ops::cpu
