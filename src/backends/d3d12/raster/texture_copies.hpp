#pragma once

#include "backends/d3d12/queue/encoder.hpp"

namespace plait::d3d12 {

/// Records an Op::copy_texture. Direct3D wants rows 256 bytes apart and images 512, so others go
/// through scratch memory.
void copy_texture(Encoder& encoder, const hal::Command& command);

}  // namespace plait::d3d12
