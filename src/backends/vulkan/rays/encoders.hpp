#pragma once

#include <span>

#include "backends/vulkan/encoder.hpp"

namespace plait::vulkan {

const Encoder& build_encoder();
/// The encoder for a dispatch of a ray pipeline.
const Encoder& trace_encoder();

/// Does what build_encoder() would for each, in one call, which lets a driver overlap them.
void record_builds(const Recorder& recorder, const hal::Batch& batch,
                   std::span<const hal::Command* const> builds);

}  // namespace plait::vulkan
