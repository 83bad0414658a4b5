// The parts of Printer::expression, one to a file.
#pragma once

#include "compiler/c/printer.hpp"

namespace plait::compiler::c {

/// Arithmetic, a comparison or a cast. Empty for any other instruction.
std::string scalar_expression(Printer& printer, const shader::Instruction& instruction);

std::string atomic_expression(Printer& printer, const shader::Instruction& instruction);

/// The call of printf. Its format is written anew, so that each conversion gets an argument of the
/// type that it expects, whatever the user's text says.
std::string print_expression(Printer& printer, const shader::Instruction& instruction);

/// The f32 of a half, and any other value as it is.
std::string widened(Printer& printer, shader::Id value);

}  // namespace plait::compiler::c
