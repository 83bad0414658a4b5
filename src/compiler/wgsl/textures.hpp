#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

namespace plait::compiler {

/// Makes the uses of textures valid, and alike to Vulkan's. Each must name its texture, as after
/// specialise_pointers.
///
/// A texture that is sampled with a comparison becomes a depth texture, and its binding is added to
/// `compared`. A storage texture that is never read becomes write-only, which more formats allow.
/// Throws unsupported for what WGSL cannot do with a texture, in a fragment shader or another.
std::string mend_textures(std::string_view source, bool fragment, std::set<std::int64_t>& compared);

}  // namespace plait::compiler
