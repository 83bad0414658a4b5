// A warp's lanes run apart and join when the hardware likes, so each operation across lanes has to
// name those that take part. They are the lanes that the form's structure says are together.
// AMD's waves run in step, but its compiler does not keep to that structure, so they need masks
// too.
#pragma once

#include "compiler/cuda_like/dialect.hpp"

namespace plait::compiler {

/// Gives every instruction that crosses_lanes() one more operand, the mask of its lanes. It is
/// a constant where a whole warp is known to be together.
void add_lane_masks(shader::Form& form, LaneMasks masks = LaneMasks::of_32);

}  // namespace plait::compiler
