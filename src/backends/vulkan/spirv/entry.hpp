// The entry point that is put in front of a kernel's own. It finds the argument block. In a compute
// kernel it also works out where in the whole grid the thread is, and whether it is to run.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include <plait/hal/kernel.hpp>

#include "backends/vulkan/spirv/names.hpp"

namespace plait::vulkan::spirv {

/// The push constants of every pipeline.
struct LaunchConstants {
  std::uint64_t block = 0;  ///< The address of the argument block.
  /// Not zero where several dispatches, each one group deep, are launched as one: z then counts
  /// them, and their blocks are this many bytes apart. Draws are merged alike, into the instances
  /// of one.
  std::uint32_t stride = 0;
  std::uint32_t unused = 0;
  std::array<std::uint32_t, 3> first_group = {};
  std::uint32_t padding = 0;
};

inline constexpr const char* kEntryName = "main";

/// Private variables that the new entry point sets before it calls the old one.
struct Inputs {
  Id block = 0;               ///< Takes the argument block's address.
  std::map<Word, Id> fields;  ///< Each takes the 64 bits at this offset in the block.
  std::vector<std::pair<spv::BuiltIn, Id>> built_ins;
  /// For merged draws: the varying that tells the fragment stage which of them it belongs to.
  std::optional<Word> layer_location;
  Id lane_zero = 0;  ///< If there is one, it takes a zero that seems to depend on the lane.
};

/// Whether the new entry point provides this built-in, in place of the device.
bool is_provided(spv::BuiltIn built_in, const Inputs& inputs);

/// Makes it the module's only entry point.
void add_entry_point(Module& module, const Instruction& old_entry, const hal::Artifact& artifact,
                     const Inputs& inputs);

}  // namespace plait::vulkan::spirv
