// Generated shaders, rewritten so that one WebGPU command does the work of many. Their uniform then
// holds argument blocks one after another, and each thread finds its own.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <plait/hal/raster.hpp>

namespace plait::webgpu {

/// The size of such a uniform, which every device can bind.
inline constexpr std::uint32_t kMergedBytes = 16384;

/// Each group reads the block that its z index counts to.
std::string merge_dispatches(std::string_view source, const hal::Artifact& artifact);

/// Each instance reads the block that its index counts to, so draws of one instance need no bind
/// group between them, and equal ones become a single draw. Returns nothing if the pipeline has a
/// use of its own for that index, or no room among its `varyings` to pass it on.
std::vector<std::string> merge_draws(std::span<const std::string> sources,
                                     const hal::RenderPipelineInfo& info, std::uint32_t varyings);

}  // namespace plait::webgpu
