// SPIR-V's scalar operations that give two results, in terms of those that give one.
#pragma once

#include <array>

#include "shader/builder.hpp"

namespace plait::shader {

/// Carries, wide products, modf and frexp.
bool has_two_results(const Instruction& instruction);

/// For one lane. `b` is the second operand, if there is one, and `second` the second result's type.
std::array<Id, 2> expand_two_results(Builder& builder, const Instruction& instruction, Id a, Id b,
                                     const Type* second);

}  // namespace plait::shader
