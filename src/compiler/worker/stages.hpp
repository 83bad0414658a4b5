// What an entry point exchanges with other stages.
#pragma once

#include <slang.h>

#include <optional>
#include <string>

#include "compiler/protocol.hpp"

namespace plait::compiler {

/// Empty for a stage that Plait lacks.
std::optional<Stage> stage_of(slang::IEntryPoint& entry);

/// Slang takes a tensor that is not marked `uniform` for an input from another stage, and then
/// never finishes. This marks those of `function` in `source`, and returns whether there were any.
bool mark_uniforms(slang::FunctionReflection& function, std::string& source);

/// Whether a dispatch or a draw passes this parameter of an entry point.
bool is_argument(slang::VariableLayoutReflection& parameter);

/// Sets `inputs` and `outputs`, given `stage`. Throws for a parameter that is neither an argument
/// nor something that this stage can exchange.
void reflect_stage(slang::ProgramLayout& program, shader::Interface& interface);

}  // namespace plait::compiler
