#pragma once

#include <string>

#include "compiler/c/printer.hpp"

namespace plait::compiler {

/// The expression for a subgroup operation that has its mask of lanes. It adds instructions to the
/// table of `form`, which is the printer's, and to no tree.
std::string subgroup_expression(c::Printer& printer, shader::Form& form, shader::Id id);

}  // namespace plait::compiler
