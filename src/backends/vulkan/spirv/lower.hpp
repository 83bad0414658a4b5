// Rewrites an ordinary shader, with descriptor bindings, to take its buffers and values from an
// argument block through device addresses.
//
// That is why buffers need no descriptors here. Nothing about a dispatch's arguments is recorded in
// a command buffer, and no limit on bindings (alignment, size, number, emptiness) applies, to
// generated and foreign kernels alike.
#pragma once

#include <optional>
#include <span>

#include <plait/hal/kernel.hpp>

#include "backends/vulkan/spirv/interface.hpp"
#include "backends/vulkan/spirv/module.hpp"

namespace plait::vulkan::spirv {

/// Of each parameter's address, if it is a buffer.
struct Alignments {
  Words required;   ///< That of the widest scalar in an element.
  Words preferred;  ///< That of a whole element, up to 16 bytes, which makes a float4 one load.
};
Alignments find_alignments(const Module& module, const Interface& interface,
                           const hal::Signature& signature);

/// The result assumes `alignments`. It has one entry point, kEntryName, which takes
/// LaunchConstants. `layer_location` is that of Inputs.
Module lower(Module module, const Interface& interface, const hal::Artifact& artifact,
             std::span<const Word> alignments, std::optional<Word> layer_location);

}  // namespace plait::vulkan::spirv
