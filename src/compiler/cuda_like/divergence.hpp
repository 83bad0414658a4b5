// Where the lanes of a subgroup may differ. What cannot be told is taken to differ.
#pragma once

#include <unordered_set>

#include "shader/form.hpp"

namespace plait::compiler {

struct Divergence {
  /// Values and variables that may differ between lanes that are together.
  std::unordered_set<shader::Id> varying;
  /// Operations across lanes that may run while some lanes of the subgroup are elsewhere.
  std::unordered_set<shader::Id> apart;
};

/// A subgroup operation, or a barrier for a subgroup.
bool crosses_lanes(const shader::Form& form, const shader::Instruction& instruction);

Divergence find_divergence(const shader::Form& form);

}  // namespace plait::compiler
