// Render passes.
//
// Within one pass WebGPU cannot use a WGPUBuffer both for writing and in any other way, and many of
// Plait's buffers share one. Where that comes up, what the pass writes is a copy.
#pragma once

#include <plait/hal/raster.hpp>

#include "backends/webgpu/queue/encoder.hpp"

namespace plait::webgpu {

void encode_pass(Encoder& encoder, const hal::Batch& batch, const hal::Command& command);

}  // namespace plait::webgpu
