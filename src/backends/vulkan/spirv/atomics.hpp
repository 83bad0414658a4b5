// Arithmetic on floats in one atomic step is optional in Vulkan, apart for buffers and for group
// memory. Where a device lacks it, a loop of compare-and-swap does the same.
#pragma once

#include <functional>
#include <optional>

#include "backends/vulkan/spirv/names.hpp"

namespace plait::vulkan::spirv {

struct Atomic {
  Op op;
  Word bits;
  bool shared;  ///< It is on group memory.
};
using HasAtomic = std::function<bool(const Atomic&)>;

/// Takes a lowered module. Returns an atomic that the device lacks and that is still in it, if any.
std::optional<Atomic> replace_missing_atomics(Module& module, const HasAtomic& offered);

}  // namespace plait::vulkan::spirv
