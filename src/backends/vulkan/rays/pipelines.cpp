// Ray pipelines, their binding tables, and the commands that trace. Every shader reads the one
// argument block, so a table holds nothing but handles, and is written once.
#include <algorithm>
#include <cstring>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "backends/vulkan/rays/encoders.hpp"
#include "backends/vulkan/rays/family.hpp"
#include "backends/vulkan/shader.hpp"
#include "backends/vulkan/spirv/entry.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/math.hpp"

namespace plait::vulkan {
namespace {

using Group = VkRayTracingShaderGroupCreateInfoKHR;
using Properties = VkPhysicalDeviceRayTracingPipelinePropertiesKHR;

// How far past its instance's hit group a ray can reach: TraceRay's offset and multiplier have four
// bits each, and a bottom level has fewer than 4,096 geometries.
constexpr std::size_t kHitGroupReach = std::size_t{15} * 4096;

static_assert(hal::RayPipelineInfo::kNone == VK_SHADER_UNUSED_KHR);

VkShaderStageFlagBits stage_of(const hal::Artifact& artifact) {
  switch (artifact.signature.stage) {
    case Stage::miss:
      return VK_SHADER_STAGE_MISS_BIT_KHR;
    case Stage::closest_hit:
      return VK_SHADER_STAGE_CLOSEST_HIT_BIT_KHR;
    case Stage::any_hit:
      return VK_SHADER_STAGE_ANY_HIT_BIT_KHR;
    case Stage::intersection:
      return VK_SHADER_STAGE_INTERSECTION_BIT_KHR;
    case Stage::callable:
      return VK_SHADER_STAGE_CALLABLE_BIT_KHR;
    default:
      return VK_SHADER_STAGE_RAYGEN_BIT_KHR;
  }
}

/// In the order of the table's regions: ray generation, miss, hit groups, callables.
std::vector<Group> groups_of(const hal::RayPipelineInfo& info) {
  std::vector<Group> groups;
  const auto add = [&](VkRayTracingShaderGroupTypeKHR type, auto... shaders) {
    groups.push_back(
        {VK_STRUCTURE_TYPE_RAY_TRACING_SHADER_GROUP_CREATE_INFO_KHR, nullptr, type, shaders...});
  };
  constexpr std::uint32_t kNone = VK_SHADER_UNUSED_KHR;
  const auto add_general = [&](std::uint32_t shader) {
    add(VK_RAY_TRACING_SHADER_GROUP_TYPE_GENERAL_KHR, shader, kNone, kNone, kNone);
  };
  add_general(0);
  std::for_each(info.miss.begin(), info.miss.end(), add_general);
  for (const auto& [closest_hit, any_hit, intersection] : info.hit_groups) {
    add(intersection != kNone ? VK_RAY_TRACING_SHADER_GROUP_TYPE_PROCEDURAL_HIT_GROUP_KHR
                              : VK_RAY_TRACING_SHADER_GROUP_TYPE_TRIANGLES_HIT_GROUP_KHR,
        kNone, closest_hit, any_hit, intersection);
  }
  std::for_each(info.callables.begin(), info.callables.end(), add_general);
  return groups;
}

/// One of a pipeline's two forms; see BufferAlignments.
class RayPipelineForm {
 public:
  RayPipelineForm(SharedState& shared, const Properties& properties,
                  const hal::RayPipelineInfo& info, std::span<const Shader> shaders, bool aligned)
      : pipeline_(shared.context) {
    compile(shared, info, shaders, aligned);
    write_table(shared, properties, info);
  }

  VkPipeline pipeline() const { return pipeline_.get(); }
  const VkStridedDeviceAddressRegionKHR* regions() const { return regions_.data(); }

 private:
  void compile(const SharedState& shared, const hal::RayPipelineInfo& info,
               std::span<const Shader> shaders, bool aligned) {
    const Context& context = shared.context;
    std::deque<ShaderModule> modules;
    std::vector<VkPipelineShaderStageCreateInfo> stages;
    hal::Digest key = digest_of(std::array{info.recursion});
    key = digest_of(info.miss, digest_of(info.hit_groups, digest_of(info.callables, key)));
    for (const Shader& shader : shaders) {
      const std::vector<std::uint32_t> code = shader.lower(aligned);
      key = digest_of(code, key);
      stages.push_back(modules.emplace_back(context, code, shader.artifact().name)
                           .as_stage(stage_of(shader.artifact())));
    }
    const std::vector<Group> groups = groups_of(info);
    const VkRayTracingPipelineCreateInfoKHR create = {
        .sType = VK_STRUCTURE_TYPE_RAY_TRACING_PIPELINE_CREATE_INFO_KHR,
        .stageCount = static_cast<std::uint32_t>(stages.size()),
        .pStages = stages.data(),
        .groupCount = static_cast<std::uint32_t>(groups.size()),
        .pGroups = groups.data(),
        .maxPipelineRayRecursionDepth = info.recursion,
        .layout = shared.layout.get(Layout::rays)};
    const CacheFile cache(context, key);
    check_compiled(
        context,
        context.vk.vkCreateRayTracingPipelinesKHR(context.device, VK_NULL_HANDLE, cache.get(), 1,
                                                  &create, nullptr, pipeline_.out()),
        info.shaders[0]->name);
    cache.save();
  }

  // Each region starts at a multiple of the base alignment, and each record at a multiple of the
  // handle alignment. A region without shaders gets one null handle and a stride of zero, so that
  // every index finds that handle. No shader can check the sum that chooses a hit group, so null
  // handles follow the hit groups as far as that sum can go.
  void write_table(SharedState& shared, const Properties& properties,
                   const hal::RayPipelineInfo& info) {
    const std::array<std::size_t, 4> counts = {1, info.miss.size(), info.hit_groups.size(),
                                               info.callables.size()};
    const std::size_t handle = properties.shaderGroupHandleSize;
    const std::size_t stride = round_up(handle, properties.shaderGroupHandleAlignment);
    const std::size_t base = properties.shaderGroupBaseAlignment;
    std::size_t bytes = base;
    std::size_t groups = 0;
    for (std::size_t at = 0; at < counts.size(); ++at) {
      const std::size_t records = counts[at] + (at == 2 ? kHitGroupReach : 0);
      regions_[at] = {0, counts[at] != 0 ? stride : 0, (counts[at] != 0 ? records : 1) * stride};
      bytes += round_up(regions_[at].size, base);
      groups += counts[at];
    }
    table_ = shared.allocator.allocate_window(bytes);
    if (!table_) table_ = shared.allocator.allocate(hal::Heap::shared, bytes);
    if (!table_) fail(Errc::out_of_memory, "the device has no room for a shader binding table");

    std::vector<std::byte> handles(groups * handle);
    check(shared.context.vk.vkGetRayTracingShaderGroupHandlesKHR(
              shared.context.device, pipeline(), 0, static_cast<std::uint32_t>(groups),
              handles.size(), handles.data()),
          "vkGetRayTracingShaderGroupHandlesKHR");
    std::memset(table_->host, 0, bytes);
    const std::byte* next = handles.data();
    std::uint64_t end = table_->address;
    for (std::size_t at = 0; at < counts.size(); ++at) {
      regions_[at].deviceAddress = round_up(end, base);
      end = regions_[at].deviceAddress + regions_[at].size;
      std::byte* records = table_->host + (regions_[at].deviceAddress - table_->address);
      for (std::size_t index = 0; index < counts[at]; ++index, next += handle) {
        std::memcpy(records + index * stride, next, handle);
      }
    }
  }

  OwnedPipeline pipeline_;
  std::unique_ptr<Memory> table_;
  std::array<VkStridedDeviceAddressRegionKHR, 4> regions_ = {};
};

class RayPipeline final : public hal::RayPipeline {
 public:
  RayPipeline(SharedState& shared, const Properties& properties, const hal::RayPipelineInfo& made)
      : hal::RayPipeline(made), shared_(shared), properties_(properties) {
    shaders_.reserve(info.shaders.size());
    for (const auto& shader : info.shaders) shaders_.emplace_back(shared.context.adapter, shader);
    aligned_.emplace(shared_, properties_, info, shaders_, true);
  }

  bool uses_descriptors() const {
    return std::any_of(shaders_.begin(), shaders_.end(), std::mem_fn(&Shader::uses_descriptors));
  }

  const RayPipelineForm& form_for(const std::byte* arguments) const {
    const auto fits = [&](const Shader& own) {
      return own.alignments().fit(artifact(), arguments);
    };
    if (std::all_of(shaders_.begin(), shaders_.end(), fits)) return *aligned_;
    const std::lock_guard lock(mutex_);
    if (!unaligned_) unaligned_.emplace(shared_, properties_, info, shaders_, false);
    return *unaligned_;
  }

 private:
  SharedState& shared_;
  const Properties& properties_;
  std::vector<Shader> shaders_;
  std::optional<RayPipelineForm> aligned_;
  mutable std::mutex mutex_;
  mutable std::optional<RayPipelineForm> unaligned_;  ///< Compiled when it is first needed.
};

/// Its bytes in the table are the argument block, then for an indirect grid a ClampBlock and the
/// clamped counts.
class TraceEncoder final : public Encoder {
 public:
  CommandNeeds outline(const hal::Batch& batch, const hal::Command& command,
                       hal::Digest& key) const override {
    const bool indirect = batch.header(command).indirect != 0;
    const RayPipelineForm& form = pipeline_of(command).form_for(batch.data(command));
    const std::array<std::uint64_t, 6> recorded = {
        command.kernel->id(), form.regions()->deviceAddress,
        command.groups[0],    command.groups[1],
        command.groups[2],    indirect ? 1U : 0U};
    key = digest_of(recorded, key);
    CommandNeeds needs = {VK_PIPELINE_STAGE_RAY_TRACING_SHADER_BIT_KHR,
                          VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_ACCELERATION_STRUCTURE_READ_BIT_KHR,
                          VK_ACCESS_SHADER_WRITE_BIT, command.data_bytes};
    if (indirect) {
      needs.stages |= VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT;
      needs.reads |= VK_ACCESS_INDIRECT_COMMAND_READ_BIT;
      needs.table_bytes += sizeof(ClampBlock) + sizeof(GroupCounts);
    }
    return needs;
  }

  void record(const Recorder& recorder, const hal::Batch& batch,
              const hal::Command& command) const override {
    const RayPipeline& pipeline = pipeline_of(command);
    const RayPipelineForm& form = pipeline.form_for(batch.data(command));
    const bool indirect = batch.header(command).indirect != 0;
    const std::uint64_t clamp = recorder.table + command.data_bytes;
    if (indirect) record_clamp(recorder, clamp);
    if (pipeline.uses_descriptors())
      recorder.shared.descriptors.bind(recorder.commands, Layout::rays);
    bind(recorder, Layout::rays, form.pipeline(), recorder.table);
    const auto* table = form.regions();
    if (indirect) {
      recorder.vk.vkCmdTraceRaysIndirectKHR(recorder.commands, table, table + 1, table + 2,
                                            table + 3, clamp + sizeof(ClampBlock));
    } else {
      recorder.vk.vkCmdTraceRaysKHR(recorder.commands, table, table + 1, table + 2, table + 3,
                                    command.groups[0], command.groups[1], command.groups[2]);
    }
  }

  void write(const hal::Batch& batch, const hal::Command& command, std::byte* host,
             std::uint64_t address) const override {
    std::memcpy(host, batch.data(command), command.data_bytes);
    if (batch.header(command).indirect == 0) return;
    ClampBlock fields(command.groups, command.groups);
    fields.asked.address = batch.header(command).indirect;
    fields.clamped.address = address + command.data_bytes + sizeof fields;
    std::memcpy(host + command.data_bytes, &fields, sizeof fields);
  }

 private:
  static const RayPipeline& pipeline_of(const hal::Command& command) {
    return static_cast<const RayPipeline&>(*command.kernel);
  }

  static void bind(const Recorder& recorder, Layout::Kind kind, VkPipeline pipeline,
                   std::uint64_t block) {
    const spirv::LaunchConstants constants = {.block = block};
    recorder.vk.vkCmdBindPipeline(recorder.commands,
                                  kind == Layout::rays ? VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR
                                                       : VK_PIPELINE_BIND_POINT_COMPUTE,
                                  pipeline);
    recorder.vk.vkCmdPushConstants(recorder.commands, recorder.shared.layout.get(kind),
                                   Layout::stages(kind), 0, sizeof constants, &constants);
  }

  static void record_clamp(const Recorder& recorder, std::uint64_t block) {
    bind(recorder, Layout::compute, recorder.shared.built_ins.pipeline(BuiltIn::clamp), block);
    recorder.vk.vkCmdDispatch(recorder.commands, 1, 1, 1);
    const VkMemoryBarrier counts = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                    VK_ACCESS_SHADER_WRITE_BIT,
                                    VK_ACCESS_INDIRECT_COMMAND_READ_BIT};
    recorder.vk.vkCmdPipelineBarrier(recorder.commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                                     VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT, 0, 1, &counts, 0, nullptr,
                                     0, nullptr);
  }
};

}  // namespace

const Encoder& trace_encoder() {
  static constexpr TraceEncoder kEncoder;
  return kEncoder;
}

std::unique_ptr<hal::RayPipeline> Rays::create_pipeline(const hal::RayPipelineInfo& info) {
  return std::make_unique<RayPipeline>(shared_, pipelines_, info);
}

}  // namespace plait::vulkan
