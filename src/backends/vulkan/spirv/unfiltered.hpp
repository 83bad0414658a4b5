// Vulkan allows no filtering sampler on a texture of integers, not even to gather. Every sampler
// has a twin without filters at the next, odd index of Descriptors, which such uses take instead.
#pragma once

#include "backends/vulkan/spirv/names.hpp"

namespace plait::vulkan::spirv {

void sample_integers_unfiltered(Module& module);

}  // namespace plait::vulkan::spirv
