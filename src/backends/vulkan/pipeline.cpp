#include "backends/vulkan/pipeline.hpp"

#include <array>
#include <cstring>

#include "backends/vulkan/descriptors.hpp"
#include "backends/vulkan/spirv/entry.hpp"
#include "backends/vulkan/spirv/names.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "os/files.hpp"

namespace plait::vulkan {
namespace {

constexpr std::uint64_t kMostBytes = std::uint64_t{512} << 20;
constexpr std::uint64_t kWritesPerTrim = 256;

// Capabilities stand first, behind the five words of the header.
bool has_capability(std::span<const std::uint32_t> code, spv::Capability first,
                    std::uint32_t count = 1) {
  constexpr std::uint32_t kCapability = 2 << 16 | spirv::word(spv::Op::OpCapability);
  for (std::size_t at = 5; at + 1 < code.size() && code[at] == kCapability; at += 2) {
    if (code[at + 1] - spirv::word(first) < count) return true;
  }
  return false;
}

std::string sealed(std::string_view data) {
  const Digest digest = digest_of(data);
  return std::string(reinterpret_cast<const char*>(&digest), sizeof digest).append(data);
}

}  // namespace

CacheFile::CacheFile(const Context& context, Digest pipeline) : context_(context), cache_(context) {
  const std::string folder = cache_folder("vulkan");
  if (folder.empty()) return;
  const VkPhysicalDeviceProperties& device = context.adapter.properties;
  const std::array driver = {device.vendorID, device.deviceID, device.driverVersion};
  const Digest key = digest_of(driver, digest_of(device.pipelineCacheUUID, pipeline));
  path_ = text("{}/{:016x}{:016x}", folder, key.high, key.low);
  trims_ = key.low % kWritesPerTrim == 0;

  const std::string file = try_read_file(path_).value_or("");
  const std::string_view data =
      std::string_view(file).substr(std::min(file.size(), sizeof(Digest)));
  found_ = file == sealed(data);
  const VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                          .initialDataSize = found_ ? data.size() : 0,
                                          .pInitialData = data.data()};
  check(context.vk.vkCreatePipelineCache(context.device, &info, nullptr, cache_.out()),
        "vkCreatePipelineCache");
}

void CacheFile::save() const {
  if (path_.empty() || found_) return;
  const auto read = context_.vk.vkGetPipelineCacheData;
  std::size_t size = 0;
  if (read(context_.device, get(), &size, nullptr) != VK_SUCCESS) return;
  std::string data(size, '\0');
  if (read(context_.device, get(), &size, data.data()) != VK_SUCCESS) return;
  data.resize(size);
  try {
    write_file_atomically(path_, sealed(data));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a full disk costs only time.
  }
  if (trims_) trim_cache("vulkan", kMostBytes);
}

Layout::Layout(const Context& context)
    : set_(context), layouts_{Handle(context), Handle(context), Handle(context)} {
  if (context.adapter.draws) Descriptors::create_layout(context, set_.out());
  for (const Kind kind : {compute, graphics, rays}) {
    if (kind == graphics && !context.adapter.draws) continue;
    if (kind == rays && !context.adapter.features.ray_pipeline.rayTracingPipeline) continue;
    const VkPushConstantRange range = {stages(kind), 0, sizeof(spirv::LaunchConstants)};
    const VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .setLayoutCount = context.adapter.draws ? 1U : 0U,
                                             .pSetLayouts = set_.out(),
                                             .pushConstantRangeCount = 1,
                                             .pPushConstantRanges = &range};
    check(context.vk.vkCreatePipelineLayout(context.device, &info, nullptr, layouts_[kind].out()),
          "vkCreatePipelineLayout");
  }
}

void check_compiled(const Context& context, VkResult result, const std::string& name) {
  if (result >= 0) return;
  fail(Errc::compile_failed, "kernel '{}': {} could not compile it: {} (VkResult {})", name,
       context.adapter.traits.info.adapter, describe(result), static_cast<int>(result));
}

ShaderModule::ShaderModule(const Context& context, std::span<const std::uint32_t> code,
                           const std::string& name)
    : handle_(context) {
  const VkShaderModuleCreateInfo source = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = code.size_bytes(),
                                           .pCode = code.data()};
  check_compiled(context,
                 context.vk.vkCreateShaderModule(context.device, &source, nullptr, handle_.out()),
                 name);
}

VkPipelineShaderStageCreateInfo ShaderModule::as_stage(VkShaderStageFlagBits stage) const {
  return {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
          .stage = stage,
          .module = handle_.get(),
          .pName = spirv::kEntryName};
}

Pipeline::Pipeline(const Context& context, const Layout& layout,
                   std::span<const std::uint32_t> code, const hal::Artifact& artifact)
    : handle_(context) {
  const Adapter& adapter = context.adapter;
  const CacheFile cache(context, digest_of(code));
  const ShaderModule shader(context, code, artifact.name);
  VkComputePipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                      .stage = shader.as_stage(VK_SHADER_STAGE_COMPUTE_BIT),
                                      .layout = layout.get(Layout::compute)};

  // Intel's driver otherwise picks a width for each shader, and still reports its widest.
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo width = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = static_cast<std::uint32_t>(adapter.traits.info.subgroup_size)};
  const bool matrices = has_capability(code, spv::Capability::CooperativeMatrixKHR);
  // From the basic capability to quads, each of which implies the first.
  const bool subgroups = matrices || has_capability(code, spv::Capability::GroupNonUniform, 8);
  if (subgroups && adapter.fixes_subgroup_size) info.stage.pNext = &width;
  if (matrices && adapter.features.v13.computeFullSubgroups &&
      artifact.signature.group_size[0] % width.requiredSubgroupSize == 0) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  }
  check_compiled(context,
                 context.vk.vkCreateComputePipelines(context.device, cache.get(), 1, &info, nullptr,
                                                     handle_.out()),
                 artifact.name);
  cache.save();
}

}  // namespace plait::vulkan
