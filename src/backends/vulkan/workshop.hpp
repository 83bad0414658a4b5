#pragma once

#include "backends/vulkan/built_ins.hpp"
#include "backends/vulkan/descriptors.hpp"
#include "backends/vulkan/memory.hpp"

namespace plait::vulkan {

/// What a device's recordings, textures and pipelines share.
struct Workshop {
  explicit Workshop(const Adapter& adapter) : context(adapter) {}

  Context context;
  Allocator allocator{context};
  Layout layout{context};
  Descriptors descriptors{context, layout};
  BuiltIns built_ins{context, layout};
  bool timed = false, labelled = false;  ///< What recordings have Markers for.
};

}  // namespace plait::vulkan
