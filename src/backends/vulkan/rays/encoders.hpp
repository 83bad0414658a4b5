#pragma once

#include <span>

#include "backends/vulkan/encoder.hpp"

namespace plait::vulkan {

const Encoder& build_encoder();
/// For a dispatch of a ray pipeline.
const Encoder& trace_encoder();

/// Does what build_encoder() would for each, in one call, which lets a driver overlap them.
void record_builds(const Canvas& canvas, const hal::Batch& batch,
                   std::span<const hal::Command* const> builds);

}  // namespace plait::vulkan
