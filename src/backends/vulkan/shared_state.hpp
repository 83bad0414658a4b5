#pragma once

#include "backends/vulkan/built_ins.hpp"
#include "backends/vulkan/descriptors.hpp"
#include "backends/vulkan/memory.hpp"

namespace plait::vulkan {

/// What a device's command buffers, textures and pipelines share.
struct SharedState {
  explicit SharedState(const Adapter& adapter) : context(adapter) {}

  Context context;
  Allocator allocator{context};
  Layout layout{context};
  Descriptors descriptors{context, layout};
  BuiltIns built_ins{context, layout};
  bool timed = false, labelled = false;  ///< Whether command buffers get timestamps, and labels.
};

}  // namespace plait::vulkan
