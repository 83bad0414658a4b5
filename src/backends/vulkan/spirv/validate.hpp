// SPIRV-Tools' validator, loaded at the first use: only foreign kernels need it.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace plait::vulkan::spirv {

/// What is wrong with `code` as a Vulkan shader with scalar block layout, or nothing.
/// Throws backend_unavailable if the validator cannot be loaded.
std::string find_fault(std::span<const std::uint32_t> code);

}  // namespace plait::vulkan::spirv
