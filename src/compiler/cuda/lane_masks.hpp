// A warp's lanes run apart and join when the hardware likes, so each operation across lanes has to
// name those that take part. They are the lanes that the form's structure says are together.
#pragma once

#include "shader/form.hpp"

namespace plait::compiler {

/// Gives every instruction that crosses_lanes() one more operand, the u32 mask of its lanes. It is
/// a constant where a whole warp is known to be together.
void add_lane_masks(shader::Form& form);

}  // namespace plait::compiler
