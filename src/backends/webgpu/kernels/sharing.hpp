// A driver may take it that two bindings never hold the same bytes, and reorder a load from one and
// a store to the other; RADV does. So buffers that overlap are reached through one variable.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <plait/hal/kernel.hpp>

namespace plait::webgpu {

/// For each buffer of a kernel, one of those that it shares with, the same for them all. They must
/// be bound to the same range.
using Sharing = std::vector<std::uint32_t>;

/// Rewrites a generated kernel. Throws unsupported if two of the buffers need atomic operations
/// that one variable cannot have.
std::string share_variables(std::string_view source, const hal::Artifact& artifact,
                            const Sharing& sharing);

}  // namespace plait::webgpu
