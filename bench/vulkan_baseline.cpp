#include "vulkan_baseline.hpp"

#define VOLK_IMPLEMENTATION
#include <volk.h>

#include <cstring>
#include <stdexcept>

#include "embedded/vulkan_bump.hpp"

namespace plait::bench {
namespace {

constexpr std::size_t kGroupThreads = 256;
constexpr VkPipelineStageFlags kCompute = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;

void require(VkResult result, const char* step) {
  if (result >= 0) return;
  throw std::runtime_error(std::string("hand-written Vulkan: ") + step + " gave VkResult " +
                           std::to_string(result));
}

VkInstance shared_instance() {
  static VkInstance instance = [] {
    require(volkInitialize(), "loading");
    const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                           .apiVersion = VK_API_VERSION_1_2};
    const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                       .pApplicationInfo = &application};
    VkInstance made = VK_NULL_HANDLE;
    require(vkCreateInstance(&info, nullptr, &made), "the instance");
    volkLoadInstanceOnly(made);
    return made;
  }();
  return instance;
}

VkPhysicalDevice find_adapter(const std::string& name) {
  VkInstance instance = shared_instance();
  std::uint32_t count = 64;
  std::vector<VkPhysicalDevice> all(count);
  require(vkEnumeratePhysicalDevices(instance, &count, all.data()), "listing devices");
  for (VkPhysicalDevice candidate : std::span(all).first(count)) {
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(candidate, &properties);
    if (name == properties.deviceName) return candidate;
  }
  throw std::runtime_error("hand-written Vulkan: no device is called " + name);
}

}  // namespace

struct Storage {
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceMemory memory = VK_NULL_HANDLE;
};

struct VulkanBaseline::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (device == VK_NULL_HANDLE) return;
    vk.vkDestroyFence(device, fence, nullptr);
    vk.vkDestroyCommandPool(device, pool, nullptr);
    vk.vkDestroyPipeline(device, pipeline, nullptr);
    vk.vkDestroyShaderModule(device, shader, nullptr);
    vk.vkDestroyPipelineLayout(device, layout, nullptr);
    vk.vkDestroyDescriptorSetLayout(device, bindings, nullptr);
    for (const Storage& storage : {data, staging}) {
      vk.vkDestroyBuffer(device, storage.buffer, nullptr);
      vk.vkFreeMemory(device, storage.memory, nullptr);
    }
    vk.vkDestroyDevice(device, nullptr);
  }

  // Family 0 is the one that does everything, on every desktop driver.
  void open() {
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(adapter, &properties);
    polls = properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU;
    const float priority = 1;
    const char* const extension = VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME;
    const VkDeviceQueueCreateInfo one_queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                               .queueCount = 1,
                                               .pQueuePriorities = &priority};
    const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                     .queueCreateInfoCount = 1,
                                     .pQueueCreateInfos = &one_queue,
                                     .enabledExtensionCount = 1,
                                     .ppEnabledExtensionNames = &extension};
    require(vkCreateDevice(adapter, &info, nullptr, &device), "the device");
    volkLoadDeviceTable(&vk, device);
    vk.vkGetDeviceQueue(device, 0, 0, &queue);

    const VkCommandPoolCreateInfo pool_info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    require(vk.vkCreateCommandPool(device, &pool_info, nullptr, &pool), "the pool");
    const VkCommandBufferAllocateInfo one_list = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                  nullptr, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY,
                                                  1};
    require(vk.vkAllocateCommandBuffers(device, &one_list, &list), "the command buffer");
    const VkFenceCreateInfo unsignalled = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    require(vk.vkCreateFence(device, &unsignalled, nullptr, &fence), "the fence");
  }

  void allocate(Storage& storage, VkMemoryPropertyFlags flags) const {
    const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                     .size = bytes,
                                     .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                              VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                              VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    require(vk.vkCreateBuffer(device, &info, nullptr, &storage.buffer), "a buffer");
    VkMemoryRequirements needs;
    vk.vkGetBufferMemoryRequirements(device, storage.buffer, &needs);
    VkPhysicalDeviceMemoryProperties offered;
    vkGetPhysicalDeviceMemoryProperties(adapter, &offered);
    VkResult result = VK_ERROR_FEATURE_NOT_PRESENT;
    for (std::uint32_t type = 0; type < offered.memoryTypeCount && result != VK_SUCCESS; ++type) {
      if ((needs.memoryTypeBits & 1U << type) == 0) continue;
      if ((offered.memoryTypes[type].propertyFlags & flags) != flags) continue;
      const VkMemoryAllocateInfo request = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr,
                                            needs.size, type};
      result = vk.vkAllocateMemory(device, &request, nullptr, &storage.memory);
    }
    require(result, "allocating");
    require(vk.vkBindBufferMemory(device, storage.buffer, storage.memory, 0), "binding");
  }

  void compile() {
    const VkDescriptorSetLayoutBinding lane = {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                               VK_SHADER_STAGE_COMPUTE_BIT};
    const VkDescriptorSetLayoutCreateInfo pushed = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .flags = VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR,
        .bindingCount = 1,
        .pBindings = &lane};
    require(vk.vkCreateDescriptorSetLayout(device, &pushed, nullptr, &bindings), "the bindings");
    const VkPushConstantRange amount = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(float)};
    const VkPipelineLayoutCreateInfo both = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .setLayoutCount = 1,
                                             .pSetLayouts = &bindings,
                                             .pushConstantRangeCount = 1,
                                             .pPushConstantRanges = &amount};
    require(vk.vkCreatePipelineLayout(device, &both, nullptr, &layout), "the layout");
    const std::string_view code = embedded::vulkan_bump();
    const VkShaderModuleCreateInfo source = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr,
                                             0, code.size(),
                                             reinterpret_cast<const std::uint32_t*>(code.data())};
    require(vk.vkCreateShaderModule(device, &source, nullptr, &shader), "the shader");
    VkComputePipelineCreateInfo info = {VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO};
    info.stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  nullptr,
                  0,
                  VK_SHADER_STAGE_COMPUTE_BIT,
                  shader,
                  "main"};
    info.layout = layout;
    require(vk.vkCreateComputePipelines(device, nullptr, 1, &info, nullptr, &pipeline),
            "the pipeline");
  }

  void barrier(VkPipelineStageFlags from, VkAccessFlags written, VkPipelineStageFlags to,
               VkAccessFlags used) const {
    const VkMemoryBarrier order = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, written, used};
    vk.vkCmdPipelineBarrier(list, from, to, 0, 1, &order, 0, nullptr, 0, nullptr);
  }

  template <class Record>
  void run(const Record& record) const {
    require(vk.vkResetCommandPool(device, pool, 0), "resetting");
    const VkCommandBufferBeginInfo once = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                           VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    require(vk.vkBeginCommandBuffer(list, &once), "recording");
    record();
    require(vk.vkEndCommandBuffer(list), "recording");
    const VkSubmitInfo work = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &list};
    require(vk.vkQueueSubmit(queue, 1, &work, fence), "submitting");
    // Polling spares the wake-up, unless the device needs this processor itself.
    while (polls && vk.vkGetFenceStatus(device, fence) == VK_NOT_READY) {
    }
    require(vk.vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX), "waiting");
    require(vk.vkResetFences(device, 1, &fence), "resetting");
  }

  void copy(const Storage& from, const Storage& to) const {
    run([&] {
      const VkBufferCopy everything = {0, 0, bytes};
      vk.vkCmdCopyBuffer(list, from.buffer, to.buffer, 1, &everything);
      barrier(VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_WRITE_BIT,
              VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    });
  }

  VkPhysicalDevice adapter = VK_NULL_HANDLE;
  VkDevice device = VK_NULL_HANDLE;
  VolkDeviceTable vk = {};
  VkQueue queue = VK_NULL_HANDLE;
  VkCommandPool pool = VK_NULL_HANDLE;
  VkCommandBuffer list = VK_NULL_HANDLE;
  VkFence fence = VK_NULL_HANDLE;
  VkDescriptorSetLayout bindings = VK_NULL_HANDLE;
  VkPipelineLayout layout = VK_NULL_HANDLE;
  VkShaderModule shader = VK_NULL_HANDLE;
  VkPipeline pipeline = VK_NULL_HANDLE;
  bool polls = false;
  std::size_t bytes = 0;
  Storage data, staging;
  void* mapped = nullptr;
};

VulkanBaseline::VulkanBaseline(const std::string& adapter, std::size_t floats)
    : state_(std::make_unique<State>()) {
  State& s = *state_;
  s.adapter = find_adapter(adapter);
  s.bytes = floats * sizeof(float);
  s.open();
  s.compile();
  s.allocate(s.data, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  s.allocate(s.staging, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT |
                            VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
  require(s.vk.vkMapMemory(s.device, s.staging.memory, 0, s.bytes, 0, &s.mapped), "mapping");
  s.run([&] { s.vk.vkCmdFillBuffer(s.list, s.data.buffer, 0, s.bytes, 0); });
}

VulkanBaseline::~VulkanBaseline() = default;

void VulkanBaseline::bump(std::size_t dispatches, std::size_t lanes, std::size_t lane_floats,
                          std::size_t dispatches_per_barrier) {
  const State& s = *state_;
  s.run([&] {
    const std::size_t lane_bytes = lane_floats * sizeof(float);
    const float amount = 1;
    s.vk.vkCmdBindPipeline(s.list, VK_PIPELINE_BIND_POINT_COMPUTE, s.pipeline);
    for (std::size_t i = 0; i < dispatches; ++i) {
      if (i != 0 && i % dispatches_per_barrier == 0) {
        s.barrier(kCompute, VK_ACCESS_SHADER_WRITE_BIT, kCompute,
                  VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
      }
      const VkDescriptorBufferInfo range = {s.data.buffer, i % lanes * lane_bytes, lane_bytes};
      const VkWriteDescriptorSet lane = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                         .descriptorCount = 1,
                                         .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                         .pBufferInfo = &range};
      s.vk.vkCmdPushDescriptorSetKHR(s.list, VK_PIPELINE_BIND_POINT_COMPUTE, s.layout, 0, 1, &lane);
      s.vk.vkCmdPushConstants(s.list, s.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof amount,
                              &amount);
      s.vk.vkCmdDispatch(s.list, lane_floats / kGroupThreads, 1, 1);
    }
  });
}

void VulkanBaseline::write(std::span<const float> from) {
  std::memcpy(state_->mapped, from.data(), state_->bytes);
  state_->copy(state_->staging, state_->data);
}

void VulkanBaseline::read(std::span<float> to) {
  state_->copy(state_->data, state_->staging);
  std::memcpy(to.data(), state_->mapped, state_->bytes);
}

}  // namespace plait::bench
