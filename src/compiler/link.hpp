// Joins the stages of a pipeline, each of which was compiled alone. It edits their code and needs
// no Slang, so it serves bundles too.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include <plait/hal/kernel.hpp>

namespace plait::compiler {

/// Returns the same stages, rewritten to take one argument block. They have equal parameters,
/// placements and features: parameters of one name are one, and stand in the order of their first
/// appearance. A vertex stage's outputs move to the locations of the fragment stage's inputs, which
/// are matched by semantic where both have one, and otherwise by name.
///
/// Throws invalid_argument, naming it, for a parameter that two stages declare differently, and for
/// an input that has no output or another type. Throws unsupported past the limits of a dispatch.
std::vector<std::shared_ptr<const hal::Artifact>> link(
    std::span<const std::shared_ptr<const hal::Artifact>> stages);

}  // namespace plait::compiler
