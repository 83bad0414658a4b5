// A render pipeline. It makes one WebGPU pipeline for each variant that its draws need.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <plait/hal/raster.hpp>

#include "backends/webgpu/driver/pipeline.hpp"
#include "backends/webgpu/textures/objects.hpp"

namespace plait::webgpu {

inline WGPUIndexFormat index_format(std::uint16_t bytes) {
  return pick(bytes / 2,
              {WGPUIndexFormat_Undefined, WGPUIndexFormat_Uint16, WGPUIndexFormat_Uint32});
}

/// Only the constructor may run at the same time as other calls on the device.
class RenderPipeline final : public hal::Kernel {
 public:
  /// Throws as hal::Device::create_kernel does.
  RenderPipeline(const Context& context, const hal::RenderPipelineInfo& info);

  struct Key {
    Objects::Variant objects;
    std::uint16_t index_bytes = 0;  ///< Only for strips, whose pipeline fixes it.
    bool merged = false;            ///< See merging.hpp.
    friend auto operator<=>(const Key&, const Key&) = default;
  };
  struct Native {
    BufferLayout buffers;
    Objects::Layout objects;
    Handle<WGPURenderPipeline> handle;
  };
  /// Compiled on first use. Throws compile_failed.
  const Native& native(const Key& key) const;

  const std::vector<BufferSlot>& buffers() const { return buffers_; }
  /// Other than the report.
  bool writes_buffers() const {
    const std::uint32_t parameters = interface_.buffers - (signature().report != 0 ? 1 : 0);
    return interface_.read_only + 1 != 1U << parameters;
  }
  const Objects& objects() const { return objects_; }
  std::size_t vertex_buffers() const { return info_.vertex_buffers.size(); }
  bool strips() const;
  /// Counts draws that could be merged, and returns whether to merge them. The merged variant is
  /// not worth compiling until a few have added up.
  bool worth_merging(std::size_t draws) const;

 private:
  const Context& context_;
  hal::RenderPipelineInfo info_;
  std::vector<std::string> sources_;  // Vertex, then fragment if there is one.
  Objects objects_;
  std::vector<BufferSlot> buffers_;
  Interface interface_;
  mutable std::optional<std::vector<std::string>> merged_sources_;  // Empty if it cannot merge.
  mutable std::size_t mergeable_ = 0;
  mutable std::map<Key, Native> natives_;
};

}  // namespace plait::webgpu
