// The parameters of an entry point of any stage.
#pragma once

#include <slang.h>

#include <optional>
#include <string>

#include "compiler/protocol.hpp"

namespace plait::compiler {

/// Empty for a stage that Plait lacks.
std::optional<Stage> stage_of(slang::IEntryPoint& entry);

/// Slang takes a tensor that is not marked `uniform` for an input from another stage, and fails.
/// This marks those of `function` in `source`, and returns whether there were any.
bool mark_uniforms(slang::FunctionReflection& function, std::string& source);

/// Sets `arguments`, `inputs` and `outputs`, given `stage`.
void reflect_parameters(slang::ProgramLayout& program, Reflection& reflection);

}  // namespace plait::compiler
