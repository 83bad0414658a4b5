// What passes into and out of a vertex or fragment shader, as single scalars and vectors.
#pragma once

#include <slang.h>

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/kernel_info.hpp"

namespace plait::compiler {

/// In capitals and without its index, or empty.
std::string semantic_of(slang::VariableLayoutReflection& variable);

/// Appends the parts of a parameter or a result, as an input or as an output. `argument` is as in
/// Port. Throws unsupported for a type or a system value that this stage cannot have there.
void reflect_ports(slang::ProgramLayout& program, slang::VariableLayoutReflection& variable,
                   std::uint32_t argument, Stage stage, bool output, std::vector<Port>& ports);

}  // namespace plait::compiler
