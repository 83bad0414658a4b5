// From reflection to a signature.
//
// Reflection cannot say whether a kernel reaches a barrier or computes in doubles. So the entry
// point is compiled once as the user wrote it, to SPIR-V, whose instructions say so exactly.
#pragma once

#include <string>
#include <vector>

#include "compiler/kernel_info.hpp"
#include "compiler/protocol.hpp"

namespace plait::compiler {

/// How to compile for reflection alone. Slang's own buffer types are in force.
Emission reflecting_emission(hal::Format format = hal::Format::spirv);

/// Throws what the source or the constants deserve. `constants` is from constants_module.
Reflection reflect(const std::vector<SourceFile>& files, const std::string& name,
                   const std::string& constants);

/// Throws unsupported past the limits of a dispatch, and invalid_argument for an empty group.
KernelInfo describe(Reflection reflection);

/// Throws unsupported if one argument block cannot hold the parameters. `subject` has them.
void check_argument_limits(const hal::Signature& signature, std::string_view subject);

}  // namespace plait::compiler
