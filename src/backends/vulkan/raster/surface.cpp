#include "backends/vulkan/raster/surface.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace plait::vulkan {
namespace {

// The wait for an image is limited, since a compositor may keep every image of a hidden window.
constexpr std::uint64_t kAcquireTimeoutNanoseconds = 250'000'000;

std::optional<Surface::Size> own_size(const VkSurfaceCapabilitiesKHR& offered) {
  if (offered.currentExtent.width == UINT32_MAX) return {};
  return Surface::Size{offered.currentExtent.width, offered.currentExtent.height};
}

VkSurfaceFormatKHR choose_format(const Adapter& adapter, VkSurfaceKHR surface, bool srgb) {
  const auto offered =
      enumerate<VkSurfaceFormatKHR>(vkGetPhysicalDeviceSurfaceFormatsKHR, adapter.handle, surface);
  if (offered.empty()) fail_call(VK_ERROR_SURFACE_LOST_KHR, "surface: listing its formats");
  constexpr std::array kPlain = {VK_FORMAT_B8G8R8A8_UNORM, VK_FORMAT_R8G8B8A8_UNORM,
                                 VK_FORMAT_A2R10G10B10_UNORM_PACK32,
                                 VK_FORMAT_A2B10G10R10_UNORM_PACK32};
  constexpr std::array kEncoding = {VK_FORMAT_B8G8R8A8_SRGB, VK_FORMAT_R8G8B8A8_SRGB};
  using Formats = std::span<const VkFormat>;
  for (const VkFormat wanted : srgb ? Formats(kEncoding) : Formats(kPlain)) {
    for (const VkSurfaceFormatKHR& one : offered) {
      if (one.format == wanted && one.colorSpace == VK_COLOR_SPACE_SRGB_NONLINEAR_KHR) return one;
    }
  }
  fail(Errc::unsupported, "present: the window has no {} format; present {}",
       srgb ? "sRGB" : "plain", srgb ? "an rgba8_unorm texture" : "a float or sRGB texture");
}

VkPresentModeKHR choose_mode(const Adapter& adapter, VkSurfaceKHR surface, bool vsync) {
  const auto offered = enumerate<VkPresentModeKHR>(vkGetPhysicalDeviceSurfacePresentModesKHR,
                                                   adapter.handle, surface);
  for (const auto mode : {VK_PRESENT_MODE_IMMEDIATE_KHR, VK_PRESENT_MODE_MAILBOX_KHR}) {
    if (!vsync && std::find(offered.begin(), offered.end(), mode) != offered.end()) return mode;
  }
  return VK_PRESENT_MODE_FIFO_KHR;
}

/// The lowest set bit. Among transforms that is the identity, and among alpha modes it is opaque.
template <class Bit>
Bit lowest(VkFlags flags) {
  return static_cast<Bit>(flags & (0 - flags));
}

}  // namespace

struct Surface::Swapchain {
  Swapchain(const Context& context, const Frame& made_for) : handle(context), frame(made_for) {}

  // One for each image: only its next acquisition shows that the semaphore is free again.
  std::deque<Owned<VkSemaphore, &VolkDeviceTable::vkDestroySemaphore>> drawn;
  Owned<VkSwapchainKHR, &VolkDeviceTable::vkDestroySwapchainKHR> handle;
  Frame frame;
  std::vector<VkImage> images;
  std::uint64_t first_id = 0;
  std::uint32_t index = 0;
  bool acquired = false, stale = false;
};

Surface::Surface(const Context& context, Queue& queue, const SurfaceDesc& desc)
    : context_(context), queue_(queue), window_(desc), released_(context) {
  VkBool32 reaches = VK_FALSE;
  check(vkGetPhysicalDeviceSurfaceSupportKHR(context.adapter.handle, queue.family(), window_.get(),
                                             &reaches),
        "surface: asking for the window");
  if (!reaches || (capabilities().supportedUsageFlags & VK_IMAGE_USAGE_TRANSFER_DST_BIT) == 0) {
    fail(Errc::unsupported, "surface: {} cannot show anything in this window",
         context.adapter.traits.info.adapter);
  }
  const VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  check(context.vk.vkCreateFence(context.device, &fence, nullptr, released_.out()),
        "vkCreateFence");
}

Surface::~Surface() {
  if (swapchain_) queue_.drain();
}

VkSurfaceCapabilitiesKHR Surface::capabilities() const {
  VkSurfaceCapabilitiesKHR offered = {};
  const VkResult result =
      vkGetPhysicalDeviceSurfaceCapabilitiesKHR(context_.adapter.handle, window_.get(), &offered);
  // Some drivers report a lost surface as VK_ERROR_UNKNOWN.
  check(result == VK_ERROR_UNKNOWN ? VK_ERROR_SURFACE_LOST_KHR : result,
        "surface: asking for the window");
  return offered;
}

std::optional<Surface::Size> Surface::size() { return own_size(capabilities()); }

bool Surface::acquire(const Frame& frame) {
  if (const VkResult shown = std::exchange(shown_, VK_SUCCESS); shown != VK_SUCCESS) {
    swapchain_->stale = true;
    if (shown != VK_ERROR_OUT_OF_DATE_KHR) check(shown, "present: showing the frame before");
  }
  // A window that is being dragged to a new size can outdate a swapchain as soon as it is made.
  for (int attempt = 0; attempt < 3; ++attempt) {
    const VkSurfaceCapabilitiesKHR offered = capabilities();
    const VkExtent2D least = offered.minImageExtent;
    const VkExtent2D most = offered.maxImageExtent;
    Frame wanted = frame;
    wanted.size = own_size(offered).value_or(
        Size{std::min(std::max(frame.size[0], least.width), most.width),
             std::min(std::max(frame.size[1], least.height), most.height)});
    if (wanted.size[0] == 0 || wanted.size[1] == 0) return false;
    if (!swapchain_ || swapchain_->stale || swapchain_->frame.size != wanted.size ||
        swapchain_->frame.vsync != wanted.vsync || swapchain_->frame.srgb != wanted.srgb) {
      rebuild(wanted, offered);
      if (!swapchain_) continue;
    }
    if (swapchain_->acquired) return true;
    const VkResult result = wait_for_image();
    swapchain_->stale = result < 0 || result == VK_SUBOPTIMAL_KHR;
    if (result == VK_ERROR_OUT_OF_DATE_KHR) continue;
    check(result, "present: waiting for an image");
    return swapchain_->acquired;
  }
  return false;
}

// The host waits, so that no queue is held up by the display.
VkResult Surface::wait_for_image() {
  const VolkDeviceTable& vk = context_.vk;
  VkFence fence = released_.get();
  const VkResult result = vk.vkAcquireNextImageKHR(context_.device, swapchain_->handle.get(),
                                                   kAcquireTimeoutNanoseconds, VK_NULL_HANDLE,
                                                   fence, &swapchain_->index);
  if (result != VK_SUCCESS && result != VK_SUBOPTIMAL_KHR) return result;
  check(vk.vkWaitForFences(context_.device, 1, &fence, VK_TRUE, UINT64_MAX), "vkWaitForFences");
  check(vk.vkResetFences(context_.device, 1, &fence), "vkResetFences");
  swapchain_->acquired = true;
  return result;
}

// Leaves no swapchain if the window changed in the meantime.
void Surface::rebuild(const Frame& frame, const VkSurfaceCapabilitiesKHR& offered) {
  const VolkDeviceTable& vk = context_.vk;
  const VkSurfaceFormatKHR format = choose_format(context_.adapter, window_.get(), frame.srgb);
  if (swapchain_) queue_.drain();
  const std::unique_ptr<Swapchain> old = std::move(swapchain_);
  const std::uint32_t most_images = offered.maxImageCount == 0 ? UINT32_MAX : offered.maxImageCount;
  const VkSwapchainCreateInfoKHR info = {
      .sType = VK_STRUCTURE_TYPE_SWAPCHAIN_CREATE_INFO_KHR,
      .surface = window_.get(),
      .minImageCount = std::min(std::max(offered.minImageCount, 3U), most_images),
      .imageFormat = format.format,
      .imageColorSpace = format.colorSpace,
      .imageExtent = {frame.size[0], frame.size[1]},
      .imageArrayLayers = 1,
      .imageUsage = VK_IMAGE_USAGE_TRANSFER_DST_BIT,
      .preTransform = lowest<VkSurfaceTransformFlagBitsKHR>(offered.supportedTransforms),
      .compositeAlpha = lowest<VkCompositeAlphaFlagBitsKHR>(offered.supportedCompositeAlpha),
      .presentMode = choose_mode(context_.adapter, window_.get(), frame.vsync),
      .clipped = VK_TRUE,
      .oldSwapchain = old ? old->handle.get() : VK_NULL_HANDLE};
  auto made = std::make_unique<Swapchain>(context_, frame);
  const VkResult result =
      vk.vkCreateSwapchainKHR(context_.device, &info, nullptr, made->handle.out());
  if (result < 0) capabilities();  // Says so if the cause is that the window has gone.
  if (result == VK_ERROR_OUT_OF_DATE_KHR) return;
  if (result == VK_ERROR_NATIVE_WINDOW_IN_USE_KHR) {
    fail(Errc::invalid_argument, "present: another surface is showing frames in this window");
  }
  check(result, "present: making the swapchain");

  made->images =
      enumerate<VkImage>(vk.vkGetSwapchainImagesKHR, context_.device, made->handle.get());
  made->first_id = std::exchange(images_made_, images_made_ + made->images.size());
  const VkSemaphoreCreateInfo semaphore = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
  while (made->drawn.size() < made->images.size()) {
    check(vk.vkCreateSemaphore(context_.device, &semaphore, nullptr,
                               made->drawn.emplace_back(context_).out()),
          "vkCreateSemaphore");
  }
  swapchain_ = std::move(made);
}

Surface::Target Surface::target() const {
  const Swapchain& chain = *swapchain_;
  return {chain.images[chain.index], chain.frame.size, chain.first_id + chain.index,
          chain.drawn[chain.index].get()};
}

void Surface::show() noexcept {
  VkSemaphore drawn = target().drawn;
  VkSwapchainKHR swapchain = swapchain_->handle.get();
  swapchain_->acquired = false;
  shown_ = queue_.present({.sType = VK_STRUCTURE_TYPE_PRESENT_INFO_KHR,
                           .waitSemaphoreCount = 1,
                           .pWaitSemaphores = &drawn,
                           .swapchainCount = 1,
                           .pSwapchains = &swapchain,
                           .pImageIndices = &swapchain_->index});
}

}  // namespace plait::vulkan
