// Copies to, from and between textures. WebGPU wants a buffer's rows 256 bytes apart, and cannot
// copy into depth32_float. Those go by way of a scratch buffer.
#pragma once

#include <plait/hal/raster.hpp>

#include "backends/webgpu/queue/transfers.hpp"
#include "backends/webgpu/textures/blits.hpp"

namespace plait::webgpu {

void clear_texture(Encoder& encoder, const hal::TextureView& whole);
void copy_texture(Encoder& encoder, Transfers& transfers, Blits& blits, const hal::Batch& batch,
                  const hal::Command& command);

}  // namespace plait::webgpu
