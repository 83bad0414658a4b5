#include "backends/vulkan/pipeline.hpp"

#include <array>
#include <cstring>

#include "backends/vulkan/spirv/entry.hpp"
#include "backends/vulkan/spirv/module.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/hash.hpp"

namespace plait::vulkan {
namespace {

constexpr std::uint64_t kMostBytes = std::uint64_t{512} << 20;
constexpr std::uint64_t kWritesPerTrim = 256;

// Capabilities stand first, behind the five words of the header.
bool uses_subgroups(std::span<const std::uint32_t> code) {
  constexpr std::uint32_t kCapability = 2 << 16 | spirv::word(spv::Op::OpCapability);
  for (std::size_t at = 5; at + 1 < code.size() && code[at] == kCapability; at += 2) {
    // From the basic one to quads, each of which implies the first.
    if (code[at + 1] - spirv::word(spv::Capability::GroupNonUniform) < 8) return true;
  }
  return false;
}

/// A VkPipelineCache of one pipeline, with a file of its own: nothing has to be merged, and
/// processes cannot undo each other's work. Drivers trust these bytes, so a digest comes first.
class CacheFile {
 public:
  CacheFile(const Context& context, std::span<const std::uint32_t> code)
      : context_(context), cache_(context) {
    const std::string folder = cache_folder("vulkan");
    if (folder.empty()) return;
    const VkPhysicalDeviceProperties& device = context.adapter.properties;
    const std::array driver = {device.vendorID, device.deviceID, device.driverVersion};
    const Digest key = digest_of(code, digest_of(driver, digest_of(device.pipelineCacheUUID)));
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

  VkPipelineCache get() const { return cache_.get(); }

  void save() const {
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

 private:
  static std::string sealed(std::string_view data) {
    const Digest digest = digest_of(data);
    return std::string(reinterpret_cast<const char*>(&digest), sizeof digest).append(data);
  }

  const Context& context_;
  Owned<VkPipelineCache, &VolkDeviceTable::vkDestroyPipelineCache> cache_;
  std::string path_;
  bool found_ = false, trims_ = false;
};

}  // namespace

Layout::Layout(const Context& context) : handle_(context) {
  const VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                     sizeof(spirv::LaunchConstants)};
  const VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                           .pushConstantRangeCount = 1,
                                           .pPushConstantRanges = &range};
  check(context.vk.vkCreatePipelineLayout(context.device, &info, nullptr, handle_.out()),
        "vkCreatePipelineLayout");
}

Pipeline::Pipeline(const Context& context, const Layout& layout,
                   std::span<const std::uint32_t> code, const std::string& name)
    : handle_(context) {
  const CacheFile cache(context, code);
  Owned<VkShaderModule, &VolkDeviceTable::vkDestroyShaderModule> shader(context);
  const VkShaderModuleCreateInfo source = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = code.size_bytes(),
                                           .pCode = code.data()};
  VkResult result = context.vk.vkCreateShaderModule(context.device, &source, nullptr, shader.out());
  if (result >= 0) {
    // Intel's driver otherwise picks a width for each shader, and still reports its widest.
    const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo width = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize =
            static_cast<std::uint32_t>(context.adapter.traits.info.subgroup_size)};
    const VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .pNext = context.adapter.fixes_subgroup_size && uses_subgroups(code) ? &width
                                                                                       : nullptr,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = shader.get(),
                  .pName = spirv::kEntryName},
        .layout = layout.get()};
    result = context.vk.vkCreateComputePipelines(context.device, cache.get(), 1, &info, nullptr,
                                                 handle_.out());
  }
  if (result < 0) {
    fail(Errc::compile_failed, "kernel '{}': {} could not compile it: {} (VkResult {})", name,
         context.adapter.traits.info.adapter, describe(result), static_cast<int>(result));
  }
  cache.save();
}

}  // namespace plait::vulkan
