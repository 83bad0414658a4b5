// What a generated shader takes from outside. Its values are the argument block. In bundles of
// format version 1 the i-th buffer may be at binding i of set 0.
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
};

struct Interface {
  Instruction entry_point;
  std::vector<Resource> resources = {};
  std::uint64_t shared_bytes = 0;
  std::uint64_t local_bytes = 0;  ///< Of the arrays that each thread has its own copy of.
  bool uses_descriptors = false;  ///< For textures and samplers.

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

/// Throws std::out_of_range for code that does not suit the signature.
Interface find_interface(const Module& module, const hal::Signature& signature);

}  // namespace plait::vulkan::spirv
