// Textures, samplers and structures as arguments.
#pragma once

#include <cstddef>
#include <string>

#include <plait/arg.hpp>

#include "core/list/recording.hpp"

namespace plait::detail {

/// Checks `arg` against the parameter, and makes it operand `operand`, which may be the next.
void pack_object(const Recording& list, Draft& draft, const Parameter& parameter,
                 const hal::Placement& placement, std::size_t operand, const ArgView& arg);
/// "a value", "a buffer", "texture 'sky'" and so on.
std::string describe(const ArgView& arg);

}  // namespace plait::detail
