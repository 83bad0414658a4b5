// What an entry point takes from outside, matched to its signature. docs/vulkan.md has the
// convention.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <plait/hal/kernel.hpp>

#include "backends/vulkan/spirv/names.hpp"

namespace plait::vulkan::spirv {

/// A global variable that Vulkan would have bound: a buffer, or the values.
struct Resource {
  enum class Kind { unused, buffer, values };

  Id variable = 0;
  Id block = 0;  ///< Its struct type.
  Kind kind = Kind::unused;
  std::size_t parameter = 0;  ///< Of a buffer.
  bool written = false;
};

struct Interface {
  Instruction entry_point;
  std::vector<Resource> resources;
  std::uint64_t shared_bytes = 0;
  bool uses_descriptors = false;  ///< Only generated code does: textures and samplers.

  spv::ExecutionModel stage() const { return static_cast<spv::ExecutionModel>(entry_point[0]); }
};

/// Of a number, or of a vector, matrix or array of them. Otherwise opaque.
DType scalar_of(const Module& module, Id type);

/// The array of no fixed length that a block ends with.
struct Tail {
  Word member, offset, stride;
  Id element;
};
std::optional<Tail> tail_of(const Module& module, Id block);

/// Throws invalid_argument where the code disagrees with the artifact's signature. Gives the module
/// the declared group size where that is a specialisation constant, and moves a foreign kernel's
/// values to their offsets in the argument block.
Interface match_interface(Module& module, const hal::Artifact& artifact);

}  // namespace plait::vulkan::spirv
