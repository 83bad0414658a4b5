#pragma once

#include <string>

#include <plait/arg.hpp>
#include <plait/parameter.hpp>

namespace plait::detail {

/// For a buffer parameter and an argument of which at least one is a neural layer: why they do not
/// fit, as in "takes ..., but got ...". Empty if they do.
std::string layer_mismatch(const Parameter& parameter, const ArgView& arg);

}  // namespace plait::detail
