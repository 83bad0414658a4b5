// Rewrites an ordinary shader, with descriptor bindings, to take its buffers and values from an
// argument block through device addresses.
//
// That is why buffers need no descriptors here. Nothing about a dispatch's arguments is recorded in
// a command buffer, and no limit on bindings (alignment, size, number, emptiness) applies.
#pragma once

#include <optional>
#include <span>

#include <plait/hal/kernel.hpp>

#include "backends/vulkan/spirv/interface.hpp"
#include "backends/vulkan/spirv/names.hpp"

namespace plait::vulkan::spirv {

/// Of each parameter's address, if it is a buffer.
struct Alignments {
  Words required;   ///< That of the widest scalar in an element.
  Words preferred;  ///< That of a whole element, up to 16 bytes, which makes a float4 one load.
};
Alignments find_alignments(const Module& module, const Interface& interface,
                           const hal::Signature& signature);

struct Form {
  std::span<const Word> alignments;    ///< What the code may assume.
  std::optional<Word> layer_location;  ///< That of Inputs.
  /// lavapipe loads from an address that all lanes share even where none of them is active, as in
  /// a short branch that is not taken. This makes each address that may be wrong seem to differ by
  /// lane.
  bool masks_loads = false;
};

/// The result has one entry point, kEntryName, which takes LaunchConstants.
Module lower(Module module, const Interface& interface, const hal::Artifact& artifact,
             const Form& form);

}  // namespace plait::vulkan::spirv
