#include "backends/vulkan/encoder.hpp"

namespace plait::vulkan {

const Encoder* encoder_for(hal::Op op) {
  switch (op) {
    default:
      return nullptr;
  }
}

}  // namespace plait::vulkan
