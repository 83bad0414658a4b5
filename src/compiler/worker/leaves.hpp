// The types that are one parameter of a dispatch.
#pragma once

#include <slang.h>

#include <string>

#include "shader/interface.hpp"

namespace plait::compiler {

/// Thrown for a type that cannot be passed. The reason follows the parameter's name.
struct Refusal {
  std::string reason;
};

/// Whether it holds no resource and no pointer.
bool is_data(slang::TypeLayoutReflection& layout);
bool is_tensor(slang::TypeLayoutReflection& layout);
/// Whether it is a struct of Plait's own that stands for a buffer.
bool is_one_parameter(slang::TypeLayoutReflection& layout);

/// Sets the binding's alignment, and all of its parameter but the name. Sizes are those of C.
void describe_leaf(slang::TypeLayoutReflection& layout, slang::TypeReflection& type,
                   slang::ProgramLayout& program, shader::Binding& binding);

}  // namespace plait::compiler
