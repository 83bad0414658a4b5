#pragma once

#include <plait/hal/rays.hpp>

#include "backends/vulkan/shared_state.hpp"

namespace plait::vulkan {

/// It can be made for any device, but used only with acceleration structures.
class Rays final : public hal::Rays {
 public:
  explicit Rays(SharedState& shared);

  const hal::RayLimits& limits() const override { return limits_; }
  hal::StructureSizes measure(const hal::StructureInfo& info) const override;
  std::unique_ptr<hal::Structure> create_structure(const hal::StructureInfo& info) override;
  std::unique_ptr<hal::RayPipeline> create_pipeline(const hal::RayPipelineInfo& info) override;

 private:
  SharedState& shared_;
  VkPhysicalDeviceRayTracingPipelinePropertiesKHR pipelines_ = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_RAY_TRACING_PIPELINE_PROPERTIES_KHR};
  hal::RayLimits limits_;
};

}  // namespace plait::vulkan
