#pragma once

#include "shader/form.hpp"

namespace plait::shader {

/// For Vulkan and WebGPU. Makes the subgroup operations that need extensions of ballots and
/// shuffles: rotations, the votes of a quad, partitions, and sums and the like within those.
void define_lane_exchanges(Form& form);

}  // namespace plait::shader
