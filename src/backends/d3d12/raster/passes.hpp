#pragma once

#include "backends/d3d12/raster/blits.hpp"

namespace plait::d3d12 {

/// Records an Op::render. A resource cannot be in the state for vertices and in that for unordered
/// access at once. So where a pass both reads and writes one, it writes a copy of those bytes.
void encode_pass(Encoder& encoder, Blits& blits, std::uint32_t command);

}  // namespace plait::d3d12
