// A list follows the one that it depends on, or else goes to the least busy compute queue. One that
// only copies much to or from the host goes to a copy queue, and one with a pass, a texture
// transfer or a present to the graphics queue. On AMD that gets no other list, since Linux stops
// work there sooner.
//
// On an H100 the two copy queues seem to share an engine, but moving either direction to another
// kind of queue is slower.
#include "backends/vulkan/queues.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include "os/threads.hpp"

namespace plait::vulkan {
namespace {

// Waking a thread that sleeps in the driver takes tens of microseconds, so a short wait polls.
constexpr std::chrono::milliseconds kPollTime{2};
constexpr std::chrono::nanoseconds kProbePeriod = std::chrono::seconds(1);

}  // namespace

Queue::Queue(const Context& context, QueuePlace place)
    : context_(context), place_(place), timeline_(context) {
  context.vk.vkGetDeviceQueue(context.device, place.family, place.index, &handle_);
  const VkSemaphoreTypeCreateInfo type = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                          .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
  check(context.vk.vkCreateSemaphore(context.device, &info, nullptr, timeline_.out()),
        "vkCreateSemaphore");
}

Point Queue::submit(VkCommandBuffer commands, std::span<const Point> after, VkSemaphore finished) {
  // One wait for each queue, on its latest point.
  std::array<VkSemaphore, kMaxQueues> timelines = {};
  std::array<std::uint64_t, kMaxQueues> values = {};
  std::array<VkPipelineStageFlags, kMaxQueues> stages = {};
  stages.fill(VK_PIPELINE_STAGE_ALL_COMMANDS_BIT);
  std::uint32_t waits = 0;
  for (const Point& point : after) {
    if (point.value <= point.queue->completed_) continue;
    std::uint32_t slot = 0;
    while (slot < waits && timelines[slot] != point.queue->timeline_.get()) ++slot;
    waits = std::max(waits, slot + 1);
    timelines[slot] = point.queue->timeline_.get();
    values[slot] = std::max(values[slot], point.value);
  }

  const auto lock = lock_briskly(mutex_);
  const std::uint64_t value = submitted_ + 1;
  const std::array signals = {timeline_.get(), finished};
  const std::array signal_values = {value, value};
  const std::uint32_t signal_count = finished != VK_NULL_HANDLE ? 2 : 1;
  const VkTimelineSemaphoreSubmitInfo points = {
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .waitSemaphoreValueCount = waits,
      .pWaitSemaphoreValues = values.data(),
      .signalSemaphoreValueCount = signal_count,
      .pSignalSemaphoreValues = signal_values.data()};
  const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                             .pNext = &points,
                             .waitSemaphoreCount = waits,
                             .pWaitSemaphores = timelines.data(),
                             .pWaitDstStageMask = stages.data(),
                             .commandBufferCount = 1,
                             .pCommandBuffers = &commands,
                             .signalSemaphoreCount = signal_count,
                             .pSignalSemaphores = signals.data()};
  check(context_.vk.vkQueueSubmit(handle_, 1, &info, VK_NULL_HANDLE), "vkQueueSubmit");
  submitted_ = value;
  return {this, value};
}

VkResult Queue::present(const VkPresentInfoKHR& info) {
  const auto lock = lock_briskly(mutex_);
  return context_.vk.vkQueuePresentKHR(handle_, &info);
}

void Queue::drain() {
  const auto lock = lock_briskly(mutex_);
  context_.vk.vkQueueWaitIdle(handle_);  // A lost device has nothing left to wait for.
}

std::uint64_t Queue::refresh() {
  std::uint64_t value = 0;
  check(context_.vk.vkGetSemaphoreCounterValue(context_.device, timeline_.get(), &value),
        "running a list");
  // Some drivers release the waiters of a lost device this way, and report success.
  if (value == UINT64_MAX) fail_call(VK_ERROR_DEVICE_LOST, "running a list");
  std::uint64_t known = completed_;
  while (known < value && !completed_.compare_exchange_weak(known, value)) {
  }
  return value;
}

bool Queue::reached(std::uint64_t value) { return completed_ >= value || refresh() >= value; }

// After some faults NVIDIA's driver neither advances a timeline nor fails its waiters, and only the
// next submission reports the loss. So this submits nothing to a queue that is still busy. It skips
// a locked queue, since another thread is about to submit there.
void Queue::probe() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || reached(submitted_)) return;
  const VkSubmitInfo nothing = {VK_STRUCTURE_TYPE_SUBMIT_INFO};
  check(context_.vk.vkQueueSubmit(handle_, 1, &nothing, VK_NULL_HANDLE), "running a list");
}

std::uint64_t Queue::load() {
  const std::uint64_t claimed = claims_;
  const std::uint64_t last = submitted_;
  return claimed + (reached(last) ? 0 : last - std::min<std::uint64_t>(last, completed_));
}

Queues::Queues(const Context& context) : context_(context) {
  for (const QueuePlace& place : context.queues) queues_.emplace_back(context, place);
}

Queues::~Queues() { context_.vk.vkDeviceWaitIdle(context_.device); }

bool Queues::reached(Point point) {
  if (point.queue->reached(point.value)) return true;
  const auto now = std::chrono::steady_clock::now();
  if (auto last = probed_.load();
      now - last >= kProbePeriod && probed_.compare_exchange_strong(last, now)) {
    for (Queue& queue : queues_) queue.probe();  // The point may be waiting for any of them.
  }
  return false;
}

void Queues::wait(Point point) {
  if (!context_.adapter.traits.info.software) {
    spin_until(kPollTime, [&] { return point.queue->reached(point.value); });
  }
  VkSemaphore timeline = point.queue->timeline_.get();
  const VkSemaphoreWaitInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                    .semaphoreCount = 1,
                                    .pSemaphores = &timeline,
                                    .pValues = &point.value};
  while (!reached(point)) {
    check(context_.vk.vkWaitSemaphores(context_.device, &info, kProbePeriod.count()),
          "running a list");
  }
}

Queues::Claim Queues::choose(QueueRole role, std::span<const Point> after) {
  if (role == QueueRole::graphics) return Claim(graphics());
  if (role != QueueRole::compute && queues_.back().place_.role != QueueRole::compute) {
    const bool both = queues_.back().place_.role == QueueRole::download;
    return Claim(queues_[queues_.size() - (both && role == QueueRole::upload ? 2 : 1)]);
  }
  if (queues_.size() == 1) return Claim(queues_[0]);

  const auto lock = lock_briskly(mutex_);
  for (const auto& [queue, value] : after) {
    if (queue->place_.role == QueueRole::compute && value == queue->submitted_ &&
        queue->claims_ == 0) {
      return Claim(*queue);
    }
  }
  Queue* best = nullptr;
  std::uint64_t least = UINT64_MAX;
  for (Queue& queue : queues_) {
    if (least == 0) break;
    if (queue.place_.role != QueueRole::compute) continue;
    if (const std::uint64_t load = queue.load(); load < least) {
      least = load;
      best = &queue;
    }
  }
  return Claim(*best);
}

}  // namespace plait::vulkan
