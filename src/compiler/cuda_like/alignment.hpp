#pragma once

#include "shader/form.hpp"

namespace plait::compiler {

/// Lets one instruction move a vector of 2 or 4 lanes. It raises the alignment of such accesses,
/// and in the signature that of their buffers, never past what whole elements keep.
void align_vectors(shader::Form& form);

/// The most that the alignment of an access of `type` can use.
shader::Word widest_access(const shader::Type* type);

/// The type that an OpLoad or an OpStore moves in device memory. Null for any other instruction.
const shader::Type* moved_type(const shader::Form& form, const shader::Instruction& instruction);

}  // namespace plait::compiler
