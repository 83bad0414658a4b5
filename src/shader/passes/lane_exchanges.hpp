#pragma once

#include "shader/form.hpp"

namespace plait::shader {

/// Makes the subgroup operations that need extensions of ballots and shuffles: rotations, the votes
/// of a quad, partitions, and sums and the like within those. If `target_lacks` says so of another
/// sum or the like, that is made of them too.
void define_lane_exchanges(Form& form,
                           bool (*target_lacks)(const Instruction&, spv::GroupOperation) = nullptr);

}  // namespace plait::shader
