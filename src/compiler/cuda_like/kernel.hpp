#pragma once

#include <string>

#include "compiler/cuda_like/dialect.hpp"

namespace plait::compiler {

/// The whole source of a lowered kernel and its twins. It sets the artifact's entry, and raises the
/// alignments in its signature. Throws unsupported.
std::string print_with_twins(shader::Form& form, const Dialect& dialect, hal::Artifact& artifact);

}  // namespace plait::compiler
