#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <plait/hal/device.hpp>

namespace plait::rocm {

/// Turns generated HIP source into code for an arch. AMD has no code that suits every chip, so the
/// back end's own kernels are source, and so may those of a bundle be.
using Compile = std::vector<std::byte> (*)(std::string_view source, const std::string& arch);

std::shared_ptr<hal::Provider> make_provider(Compile compile);

}  // namespace plait::rocm
