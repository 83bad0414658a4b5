#include "backends/vulkan/encoder.hpp"

#include "backends/vulkan/rays/encoders.hpp"

namespace plait::vulkan {

const Encoder* encoder_for(hal::Op op) {
  switch (op) {
    case hal::Op::build:
      return &build_encoder();
    default:
      return nullptr;
  }
}

}  // namespace plait::vulkan
