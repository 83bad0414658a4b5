// A logical device and what every part of the back end needs of it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backends/vulkan/adapter.hpp"
#include "backends/vulkan/api.hpp"

namespace plait::vulkan {

inline constexpr std::uint32_t kMaxComputeQueues = 8;
inline constexpr std::uint32_t kMaxQueues = kMaxComputeQueues + 2;

/// What a batch needs, and what a queue is used for. Graphics batches go to the first queue, whose
/// role is `graphics` only if it is to get nothing else.
enum class QueueRole { compute, upload, download, graphics };

/// A queue that the device is created with, and what it is for.
struct QueuePlace {
  std::uint32_t family, index;
  QueueRole role;
  friend bool operator==(const QueuePlace&, const QueuePlace&) = default;
};

/// The queues that run shaders, in order of preference, then at most one for each direction of
/// transfer. `vendor` is the PCI identifier.
std::vector<QueuePlace> choose_queues(std::span<const VkQueueFamilyProperties> families,
                                      std::uint32_t vendor);

class Context {
 public:
  explicit Context(const Adapter& physical);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  /// Loads a function that volk's table lacks. It becomes null if the device lacks it too.
  template <class Function>
  void load(Function& function, const char* name) const {
    function = reinterpret_cast<Function>(vkGetDeviceProcAddr(device, name));
  }

  const Adapter& adapter;
  std::vector<QueuePlace> queues;
  std::vector<std::uint32_t> families;  ///< The families of `queues`, each once.
  VkDevice device = VK_NULL_HANDLE;
  VolkDeviceTable vk = {};
};

/// Owns an object of a device. `Destroy` is a member of VolkDeviceTable.
template <class Handle, auto Destroy>
class Owned {
 public:
  explicit Owned(const Context& context) : context_(context) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { (context_.vk.*Destroy)(context_.device, handle_, nullptr); }

  Handle get() const { return handle_; }
  Handle* out() { return &handle_; }  ///< Where the call that creates the object puts it.

 private:
  const Context& context_;
  Handle handle_ = VK_NULL_HANDLE;
};

}  // namespace plait::vulkan
