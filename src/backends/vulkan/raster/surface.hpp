// A window's swapchain. Its images are only ever the target of the blit that presents a frame, so
// no list or texture refers to one, and the swapchain can be made anew between any two frames.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <plait/hal/raster.hpp>

#include "backends/vulkan/queues.hpp"
#include "backends/vulkan/raster/window.hpp"

namespace plait::vulkan {

class Surface final : public hal::Surface {
 public:
  /// The image that has been acquired.
  struct Target {
    VkImage image;
    Size size;
    std::uint64_t id;   ///< Never used again by this surface.
    VkSemaphore drawn;  ///< To be signalled when the image is ready to be shown.
  };

  /// `queue` is the graphics queue. Throws as hal::Raster::create_surface does.
  Surface(const Context& context, Queue& queue, const SurfaceDesc& desc);
  ~Surface() override;

  std::optional<Size> size() override;
  bool acquire(const Frame& frame) override;

  Target target() const;
  /// Presents the image. Call it once the batch that signals the target's semaphore is submitted.
  /// The next acquire() reports any failure.
  void show() noexcept;

 private:
  struct Swapchain;

  VkSurfaceCapabilitiesKHR capabilities() const;
  void rebuild(const Frame& frame, const VkSurfaceCapabilitiesKHR& offered);
  VkResult wait_for_image();

  const Context& context_;
  Queue& queue_;
  Window window_;
  Owned<VkFence, &VolkDeviceTable::vkDestroyFence> released_;
  std::unique_ptr<Swapchain> swapchain_;
  std::uint64_t images_made_ = 0;
  VkResult shown_ = VK_SUCCESS;  ///< The result of presenting the latest frame.
};

inline Surface& surface_of(const hal::Batch& batch, const hal::Command& present) {
  return static_cast<Surface&>(*batch.bindings(present)[1].memory);
}

}  // namespace plait::vulkan
