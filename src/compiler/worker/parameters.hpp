// From Slang's reflection of parameters to Plait's. A parameter that holds resources is taken apart
// into leaves with dotted names.
#pragma once

#include <slang.h>

#include "compiler/protocol.hpp"

namespace plait::compiler {

/// Sets the bindings and the specializations, and makes the SPIR-V's slots agree with them. Throws
/// unsupported, naming the parameter and the remedy, for what a dispatch cannot pass. A global is
/// refused only if the code has it.
void reflect_parameters(slang::ProgramLayout& program, Translation& translation);

}  // namespace plait::compiler
