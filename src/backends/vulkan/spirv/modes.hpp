// The execution modes that depend on the device, and so are chosen when a shader is loaded.
#pragma once

#include <array>

#include "backends/vulkan/spirv/names.hpp"

namespace plait::vulkan::spirv {

struct OfferedModes {
  /// Which widths may differ in a mode, numbered as Vulkan does.
  enum class Independence { only_32, all, none };
  using Widths = std::array<bool, 3>;  ///< For floats of 16, 32 and 64 bits.

  Widths keeps_specials = {}, keeps_subnormals = {}, flushes_subnormals = {};
  Widths rounds_to_even = {}, rounds_to_zero = {};
  Independence subnormals = Independence::none, rounding = Independence::none;
  bool reconverges = false;

  /// Null if it is no mode of floats.
  const Widths* widths_with(spv::ExecutionMode mode) const;
};

/// Without these modes a driver may assume that there is no NaN, infinity or
/// negative zero, flush any subnormal number, and round to half as it likes. Also takes back the
/// request for reconvergence if the device cannot grant it.
void choose_modes(Module& module, const OfferedModes& offered);

}  // namespace plait::vulkan::spirv
