// Acceleration structures, and the commands that build them.
#include <vector>

#include "backends/vulkan/rays/encoders.hpp"
#include "backends/vulkan/rays/family.hpp"
#include "base/hash.hpp"
#include "base/math.hpp"

namespace plait::vulkan {
namespace {

static_assert(sizeof(hal::InstanceRecord) == sizeof(VkAccelerationStructureInstanceKHR));

struct Structure final : hal::Structure {
  explicit Structure(const Context& context) : native(context) {}

  std::unique_ptr<vulkan::Memory> storage;
  Owned<VkAccelerationStructureKHR, &VolkDeviceTable::vkDestroyAccelerationStructureKHR> native;
};

VkAccelerationStructureTypeKHR type_of(const hal::StructureInfo& info) {
  return info.primitive == hal::Primitive::instance
             ? VK_ACCELERATION_STRUCTURE_TYPE_TOP_LEVEL_KHR
             : VK_ACCELERATION_STRUCTURE_TYPE_BOTTOM_LEVEL_KHR;
}

VkAccelerationStructureGeometryKHR translate(hal::Primitive primitive, const hal::Geometry& own,
                                             const hal::Build::Input& input) {
  // A driver may otherwise show one primitive to an any-hit shader twice.
  VkAccelerationStructureGeometryKHR result = {
      .sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_GEOMETRY_KHR,
      .flags = static_cast<VkGeometryFlagsKHR>(
          own.opaque ? VK_GEOMETRY_OPAQUE_BIT_KHR
                     : VK_GEOMETRY_NO_DUPLICATE_ANY_HIT_INVOCATION_BIT_KHR)};
  if (primitive == hal::Primitive::triangle) {
    result.geometryType = VK_GEOMETRY_TYPE_TRIANGLES_KHR;
    result.geometry.triangles = {
        .sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_GEOMETRY_TRIANGLES_DATA_KHR,
        .vertexFormat = VK_FORMAT_R32G32B32_SFLOAT,
        .vertexData = {input.primitives},
        .vertexStride = own.stride,
        .maxVertex = std::max(own.vertices, 1U) - 1,
        .indexType = own.index_bytes == 0   ? VK_INDEX_TYPE_NONE_KHR
                     : own.index_bytes == 2 ? VK_INDEX_TYPE_UINT16
                                            : VK_INDEX_TYPE_UINT32,
        .indexData = {input.indices}};
  } else if (primitive == hal::Primitive::box) {
    result.geometryType = VK_GEOMETRY_TYPE_AABBS_KHR;
    result.geometry.aabbs = {
        .sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_GEOMETRY_AABBS_DATA_KHR,
        .data = {input.primitives},
        .stride = own.stride};
  } else {
    result.geometryType = VK_GEOMETRY_TYPE_INSTANCES_KHR;
    result.flags = 0;
    result.geometry.instances = {
        .sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_GEOMETRY_INSTANCES_DATA_KHR,
        .data = {input.primitives}};
  }
  return result;
}

/// A structure as Vulkan's calls take it.
struct Description {
  Description(const hal::StructureInfo& own, std::span<const hal::Build::Input> inputs) {
    for (std::size_t at = 0; at < inputs.size(); ++at) {
      geometries.push_back(translate(own.primitive, own.geometries[at], inputs[at]));
      ranges.push_back({.primitiveCount = own.geometries[at].count});
    }
    info = {.sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_BUILD_GEOMETRY_INFO_KHR,
            .type = type_of(own),
            .flags = VK_BUILD_ACCELERATION_STRUCTURE_PREFER_FAST_TRACE_BIT_KHR,
            .geometryCount = static_cast<std::uint32_t>(geometries.size()),
            .pGeometries = geometries.data()};
    if (own.refittable) info.flags |= VK_BUILD_ACCELERATION_STRUCTURE_ALLOW_UPDATE_BIT_KHR;
  }

  std::vector<VkAccelerationStructureGeometryKHR> geometries;
  std::vector<VkAccelerationStructureBuildRangeInfoKHR> ranges;
  VkAccelerationStructureBuildGeometryInfoKHR info = {};
};

const Structure& target_of(const hal::Batch& batch, const hal::Command& command) {
  return static_cast<const Structure&>(*batch.bindings(command)[0].memory);
}

class BuildEncoder final : public Encoder {
 public:
  CommandNeeds outline(const hal::Batch& batch, const hal::Command& command,
                       hal::Digest& key) const override {
    key = digest_of(std::span(batch.data(command), command.data_bytes), key);
    // Another buffer may later get the same address, and the command buffer is not valid for that
    // one. So the key includes the buffers' ids.
    for (const hal::Binding& binding : batch.bindings(command)) {
      const auto* buffer = dynamic_cast<const Memory*>(binding.memory);
      const std::array id = {
          buffer != nullptr ? buffer->id : static_cast<const hal::Object*>(binding.memory)->id};
      key = digest_of(id, key);
    }
    return {VK_PIPELINE_STAGE_ACCELERATION_STRUCTURE_BUILD_BIT_KHR,
            VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_ACCELERATION_STRUCTURE_READ_BIT_KHR,
            VK_ACCESS_ACCELERATION_STRUCTURE_WRITE_BIT_KHR};
  }

  void record(const Recorder& recorder, const hal::Batch& batch,
              const hal::Command& command) const override {
    record_builds(recorder, batch, std::array{&command});
  }
};

}  // namespace

const Encoder& build_encoder() {
  static constexpr BuildEncoder kEncoder;
  return kEncoder;
}

void record_builds(const Recorder& recorder, const hal::Batch& batch,
                   std::span<const hal::Command* const> builds) {
  std::vector<Description> descriptions;
  descriptions.reserve(builds.size());
  // Some drivers take only one type of structure in a call.
  std::array<std::vector<VkAccelerationStructureBuildGeometryInfoKHR>, 2> infos;
  std::array<std::vector<const VkAccelerationStructureBuildRangeInfoKHR*>, 2> ranges;
  for (const hal::Command* command : builds) {
    const auto& build = *reinterpret_cast<const hal::Build*>(batch.data(*command));
    const Structure& target = target_of(batch, *command);
    const Description& own = descriptions.emplace_back(target.info, build.inputs(target.info));
    auto& info = infos[own.info.type].emplace_back(own.info);
    info.dstAccelerationStructure = target.native.get();
    info.scratchData = {build.scratch};
    if (build.refit != 0) {
      info.mode = VK_BUILD_ACCELERATION_STRUCTURE_MODE_UPDATE_KHR;
      info.srcAccelerationStructure = target.native.get();
    }
    ranges[own.info.type].push_back(own.ranges.data());
  }
  for (std::size_t type = 0; type < infos.size(); ++type) {
    if (infos[type].empty()) continue;
    recorder.vk.vkCmdBuildAccelerationStructuresKHR(recorder.commands,
                                                    static_cast<std::uint32_t>(infos[type].size()),
                                                    infos[type].data(), ranges[type].data());
  }
}

Rays::Rays(SharedState& shared) : shared_(shared) {
  const Adapter& adapter = shared.context.adapter;
  if (!adapter.features.acceleration.accelerationStructure) return;
  VkPhysicalDeviceAccelerationStructurePropertiesKHR structures = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ACCELERATION_STRUCTURE_PROPERTIES_KHR};
  if (adapter.features.ray_pipeline.rayTracingPipeline) structures.pNext = &pipelines_;
  VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &structures};
  vkGetPhysicalDeviceProperties2(adapter.handle, &all);
  limits_ = {.geometries = structures.maxGeometryCount,
             .primitives = structures.maxPrimitiveCount,
             .instances = structures.maxInstanceCount,
             .recursion = pipelines_.maxRayRecursionDepth,
             .threads = pipelines_.maxRayDispatchInvocationCount,
             .indirect = adapter.features.ray_pipeline.rayTracingPipelineTraceRaysIndirect != 0};
  const VkPhysicalDeviceLimits& grid = adapter.properties.limits;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    limits_.extent[axis] =
        std::uint64_t{grid.maxComputeWorkGroupCount[axis]} * grid.maxComputeWorkGroupSize[axis];
  }
}

hal::StructureSizes Rays::measure(const hal::StructureInfo& info) const {
  const Description description(info, std::vector<hal::Build::Input>(info.geometries.size()));
  std::vector<std::uint32_t> counts;
  counts.reserve(info.geometries.size());
  for (const hal::Geometry& geometry : info.geometries) counts.push_back(geometry.count);
  VkAccelerationStructureBuildSizesInfoKHR sizes = {
      VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_BUILD_SIZES_INFO_KHR};
  shared_.context.vk.vkGetAccelerationStructureBuildSizesKHR(
      shared_.context.device, VK_ACCELERATION_STRUCTURE_BUILD_TYPE_DEVICE_KHR, &description.info,
      counts.data(), &sizes);
  return {sizes.accelerationStructureSize, sizes.buildScratchSize, sizes.updateScratchSize};
}

std::unique_ptr<hal::Structure> Rays::create_structure(const hal::StructureInfo& info) {
  const Context& context = shared_.context;
  const std::size_t bytes = measure(info).bytes;
  auto structure = std::make_unique<Structure>(context);
  structure->storage = shared_.allocator.allocate(hal::Heap::device, round_up(bytes, 256));
  if (!structure->storage) return nullptr;
  const VkAccelerationStructureCreateInfoKHR create = {
      .sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_CREATE_INFO_KHR,
      .buffer = structure->storage->buffer,
      .size = bytes,
      .type = type_of(info)};
  check(context.vk.vkCreateAccelerationStructureKHR(context.device, &create, nullptr,
                                                    structure->native.out()),
        "vkCreateAccelerationStructureKHR");
  const VkAccelerationStructureDeviceAddressInfoKHR query = {
      .sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_DEVICE_ADDRESS_INFO_KHR,
      .accelerationStructure = structure->native.get()};
  structure->handle = context.vk.vkGetAccelerationStructureDeviceAddressKHR(context.device, &query);
  return structure;
}

}  // namespace plait::vulkan
