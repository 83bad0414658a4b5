#include "backends/vulkan/memory.hpp"

#include <vk_mem_alloc.h>

#include <array>

namespace plait::vulkan {
namespace {

constexpr VkMemoryPropertyFlags kMapped =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;

VkBufferUsageFlags buffer_usage(const FeatureSet& features) {
  VkBufferUsageFlags usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                             VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                             VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT |
                             VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_INDEX_BUFFER_BIT |
                             VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  if (features.acceleration.accelerationStructure) {
    usage |= VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR |
             VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_BIT_KHR;
  }
  if (features.ray_pipeline.rayTracingPipeline)
    usage |= VK_BUFFER_USAGE_SHADER_BINDING_TABLE_BIT_KHR;
  return usage;
}

}  // namespace

Memory::~Memory() { vmaDestroyBuffer(allocator, buffer, allocation); }

Image::~Image() {
  if (handle != VK_NULL_HANDLE) vmaDestroyImage(allocator, handle, allocation);
}

Allocator::Allocator(const Context& context) : context_(context) {
  const VmaVulkanFunctions functions = {.vkGetInstanceProcAddr = vkGetInstanceProcAddr,
                                        .vkGetDeviceProcAddr = vkGetDeviceProcAddr};
  const VmaAllocatorCreateInfo info = {.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT,
                                       .physicalDevice = context.adapter.handle,
                                       .device = context.device,
                                       .preferredLargeHeapBlockSize = 64 << 20,
                                       .pVulkanFunctions = &functions,
                                       .instance = instance(),
                                       .vulkanApiVersion = context.adapter.api_version};
  check(vmaCreateAllocator(&info, &allocator_), "vmaCreateAllocator");
}

Allocator::~Allocator() { vmaDestroyAllocator(allocator_); }

std::unique_ptr<Memory> Allocator::allocate(hal::Heap heap, std::size_t bytes) {
  // The host reads uncached memory a hundred times more slowly than cached.
  auto memory = heap == hal::Heap::device
                    ? create(bytes, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0)
                    : create(bytes, kMapped, VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
  if (memory) memory->heap = heap;
  return memory;
}

bool Allocator::allocate(const VkImageCreateInfo& info, Image& image) {
  const VkDeviceImageMemoryRequirements query = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_IMAGE_MEMORY_REQUIREMENTS, .pCreateInfo = &info};
  VkMemoryRequirements2 needs = {VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2};
  context_.vk.vkGetDeviceImageMemoryRequirements(context_.device, &query, &needs);
  if (needs.memoryRequirements.size > context_.adapter.max_allocation_bytes) return false;

  const VmaAllocationCreateInfo wishes = {.requiredFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
  image.allocator = allocator_;
  const VkResult result =
      vmaCreateImage(allocator_, &info, &wishes, &image.handle, &image.allocation, nullptr);
  if (result == VK_ERROR_DEVICE_LOST) fail_call(result, "allocating memory");
  return result >= 0;
}

std::unique_ptr<Memory> Allocator::allocate_window(std::size_t bytes) {
  return create(bytes, kMapped | VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0);
}

std::unique_ptr<Memory> Allocator::create(std::size_t bytes, VkMemoryPropertyFlags required,
                                          VkMemoryPropertyFlags preferred) {
  if (bytes > context_.adapter.traits.info.max_buffer_bytes) return nullptr;
  const auto& families = context_.families;
  const VkBufferCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = bytes,
      .usage = buffer_usage(context_.adapter.features),
      .sharingMode = families.size() > 1 ? VK_SHARING_MODE_CONCURRENT : VK_SHARING_MODE_EXCLUSIVE,
      .queueFamilyIndexCount = static_cast<std::uint32_t>(families.size()),
      .pQueueFamilyIndices = families.data()};
  VmaAllocationCreateInfo wishes = {.requiredFlags = required, .preferredFlags = preferred};
  if ((required & kMapped) != 0) wishes.flags = VMA_ALLOCATION_CREATE_MAPPED_BIT;

  auto memory = std::make_unique<Memory>();
  memory->allocator = allocator_;
  VmaAllocationInfo placed = {};
  const VkResult result = vmaCreateBufferWithAlignment(
      allocator_, &info, &wishes, 256, &memory->buffer, &memory->allocation, &placed);
  if (result == VK_ERROR_DEVICE_LOST) fail_call(result, "allocating memory");
  if (result < 0) return nullptr;
  const VkBufferDeviceAddressInfo query = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                           .buffer = memory->buffer};
  memory->address = context_.vk.vkGetBufferDeviceAddress(context_.device, &query);
  memory->bytes = bytes;
  if (wishes.flags != 0) memory->host = static_cast<std::byte*>(placed.pMappedData);
  memory->id = next_id_++;
  return memory;
}

std::size_t Allocator::driver_bytes() const {
  std::array<VmaBudget, VK_MAX_MEMORY_HEAPS> heaps = {};
  vmaGetHeapBudgets(allocator_, heaps.data());
  std::size_t total = 0;
  for (const VmaBudget& heap : heaps) total += heap.statistics.blockBytes;
  return total;
}

}  // namespace plait::vulkan
