// The device's queues, each with a timeline semaphore that counts its finished batches.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <mutex>
#include <span>

#include "backends/vulkan/context.hpp"

namespace plait::vulkan {

class Queue;

/// The end of one batch on its queue's timeline.
struct Point {
  Queue* queue = nullptr;
  std::uint64_t value = 0;
};

class Queue {
 public:
  Queue(const Context& context, QueuePlace place);

  std::uint32_t family() const { return place_.family; }
  /// `finished` is a binary semaphore to signal beside the timeline.
  Point submit(VkCommandBuffer commands, std::span<const Point> after,
               VkSemaphore finished = VK_NULL_HANDLE);
  VkResult present(const VkPresentInfoKHR& info);
  /// Waits until the queue is idle. There is no other way to learn that a present is over.
  void drain();

 private:
  friend class Queues;
  bool reached(std::uint64_t value);
  void probe();
  std::uint64_t refresh();
  std::uint64_t load();

  const Context& context_;
  const QueuePlace place_;
  VkQueue handle_ = VK_NULL_HANDLE;
  Owned<VkSemaphore, &VolkDeviceTable::vkDestroySemaphore> timeline_;
  std::mutex mutex_;  ///< Guards handle_, and keeps the timeline's values in order.
  std::atomic<std::uint64_t> submitted_ = 0, completed_ = 0;
  std::atomic<std::uint64_t> claims_ = 0;  ///< Batches that are being prepared for it.
};

class Queues {
 public:
  /// Makes its queue count as busy, so that threads that submit at the same moment spread out.
  class Claim {
   public:
    explicit Claim(Queue& queue) : queue_(queue) { ++queue.claims_; }
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim() { --queue_.claims_; }
    Queue& queue() const { return queue_; }

   private:
    Queue& queue_;
  };

  explicit Queues(const Context& context);
  Queues(const Queues&) = delete;
  Queues& operator=(const Queues&) = delete;
  ~Queues();

  /// Prefers a queue whose last batch is in `after`, since the new batch has to wait for that
  /// anyway. Otherwise takes the queue with the least to do.
  Claim choose(QueueRole role, std::span<const Point> after);
  Queue& graphics() { return queues_[0]; }
  /// These two throw if the device is lost, even where the driver does not report that to waiters.
  bool reached(Point point);
  void wait(Point point);

 private:
  const Context& context_;
  std::deque<Queue> queues_;
  std::mutex mutex_;  ///< Makes choosing and claiming one step.
  std::atomic<std::chrono::steady_clock::time_point> probed_ = std::chrono::steady_clock::now();
};

}  // namespace plait::vulkan
