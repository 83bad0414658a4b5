// From Slang's reflection of a parameter to Plait's.
#pragma once

#include <slang.h>

#include <string>

#include "compiler/kernel_info.hpp"

namespace plait::compiler {

std::string name_of(slang::TypeReflection& type);

bool is_handle(slang::TypeReflection& type);

/// With its type arguments applied.
slang::TypeReflection& declared_type(slang::VariableLayoutReflection& variable);

/// Opaque for anything but a scalar that the host has too.
DType scalar_dtype(slang::TypeReflection& type);

/// Throws unsupported, naming the parameter and the type, for what a dispatch cannot pass.
Argument reflect_argument(slang::ProgramLayout& program,
                          slang::VariableLayoutReflection& parameter);

}  // namespace plait::compiler
