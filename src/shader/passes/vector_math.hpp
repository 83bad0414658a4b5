// SPIR-V's operations that mix the lanes of vectors and matrices, written out in scalars.
#pragma once

#include "shader/builder.hpp"

namespace plait::shader {

/// The scalars of the result, given those of each operand; a matrix's vectors follow each other.
/// Returns nothing if `instruction` is no such operation.
Ids expand_vector_math(Builder& builder, const Instruction& instruction,
                       const std::vector<Ids>& operands);

}  // namespace plait::shader
