#include "backends/vulkan/encoder.hpp"

#include "backends/vulkan/raster/encoders.hpp"
#include "backends/vulkan/rays/encoders.hpp"

namespace plait::vulkan {

const Encoder* encoder_for(hal::Op op) {
  switch (op) {
    case hal::Op::clear_texture:
    case hal::Op::copy_texture:
    case hal::Op::downsample:
    case hal::Op::present:
      return &texture_transfer_encoder();
    case hal::Op::render:
      return &pass_encoder();
    case hal::Op::build:
      return &build_encoder();
    default:
      return nullptr;
  }
}

}  // namespace plait::vulkan
