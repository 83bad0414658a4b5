// The scalar operations that shader/lower.hpp lists, as WGSL expressions.
#pragma once

#include "compiler/wgsl/code.hpp"

namespace plait::compiler::wgsl_text {

/// Returns nothing for an instruction of another kind.
std::string arithmetic(Code& code, const Instruction& instruction);

}  // namespace plait::compiler::wgsl_text
