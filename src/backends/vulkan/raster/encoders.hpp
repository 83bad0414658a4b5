// The commands of the raster family.
#pragma once

#include "backends/vulkan/encoder.hpp"

namespace plait::vulkan {

/// For clear_texture, copy_texture, downsample and present.
const Encoder& texture_transfer_encoder();
const Encoder& pass_encoder();

}  // namespace plait::vulkan
