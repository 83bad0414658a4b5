#include "backends/vulkan/markers.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/profiling.hpp"

namespace plait::vulkan {
namespace {

constexpr std::uint32_t kPoolQueries = 256;

}  // namespace

Markers::Markers(const SharedState& shared, std::uint32_t family) : context_(shared.context) {
  const VkQueueFamilyProperties queue = enumerate<VkQueueFamilyProperties>(
      vkGetPhysicalDeviceQueueFamilyProperties, context_.adapter.handle)[family];
  if (shared.timed) clock_bits_ = queue.timestampValidBits;
  labels_ = shared.labelled && (queue.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
}

std::uint32_t Markers::stamp(VkPipelineStageFlagBits stage) {
  if (count_ == pools_.size() * kPoolQueries) {
    const VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                        .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                        .queryCount = kPoolQueries};
    VkQueryPool* pool = pools_.emplace_back(context_).out();
    check(context_.vk.vkCreateQueryPool(context_.device, &info, nullptr, pool),
          "vkCreateQueryPool");
  }
  context_.vk.vkCmdWriteTimestamp(buffer_, stage, pools_[count_ / kPoolQueries].get(),
                                  count_ % kPoolQueries);
  return count_++;
}

void Markers::begin(VkCommandBuffer commands, const hal::Batch& batch) {
  buffer_ = commands;
  batch_ = &batch;
  while (pools_.size() > 1) pools_.pop_back();
  count_ = 0;
  units_ = {};
  commands_ = {};
  if (clock_bits_ != 0) stamp(VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT);
}

void Markers::open(std::span<const std::uint32_t> commands) {
  const auto count = static_cast<std::uint32_t>(commands.size());
  if (labels_) {
    std::string name = as_utf8(label_of(batch_->commands[commands[0]]));
    if (count > 1) name += text(" and {} more", count - 1);
    const VkDebugUtilsLabelEXT label = {.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT,
                                        .pLabelName = name.c_str()};
    vkCmdBeginDebugUtilsLabelEXT(buffer_, &label);
  }
  if (clock_bits_ == 0) return;
  const bool first = level_start_ == count_ - 1;
  units_.push_back({level_start_, first ? level_start_ : stamp(VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT),
                    0, static_cast<std::uint32_t>(commands_.size()), count});
  commands_.insert(commands_.end(), commands.begin(), commands.end());
}

void Markers::close() {
  if (clock_bits_ != 0) units_.back().end = stamp(VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT);
  if (labels_) vkCmdEndDebugUtilsLabelEXT(buffer_);
}

// The host resets the queries, because a copy queue cannot.
void Markers::rewind() const {
  for (std::uint32_t first = 0; first < count_; first += kPoolQueries) {
    context_.vk.vkResetQueryPool(context_.device, pools_[first / kPoolQueries].get(), 0,
                                 std::min(count_ - first, kPoolQueries));
  }
}

std::vector<hal::Timing> Markers::read() const {
  std::vector<std::uint64_t> ticks(count_);
  for (std::uint32_t first = 0; first < count_; first += kPoolQueries) {
    const std::uint32_t count = std::min(count_ - first, kPoolQueries);
    if (context_.vk.vkGetQueryPoolResults(context_.device, pools_[first / kPoolQueries].get(), 0,
                                          count, count * sizeof ticks[0], &ticks[first],
                                          sizeof ticks[0], VK_QUERY_RESULT_64_BIT) != VK_SUCCESS) {
      return {};
    }
  }
  // Times are signed differences: a narrow clock may wrap during the batch, and a stamp at the top
  // of the pipe may precede an earlier one at the bottom.
  const auto time = [&](std::uint32_t query) {
    const std::uint32_t spare = 64 - clock_bits_;
    const auto since = static_cast<std::int64_t>((ticks[query] - ticks[0]) << spare) >> spare;
    return ticks_to_nanoseconds(ticks[0] + std::max<std::int64_t>(since, 0),
                                context_.adapter.properties.limits.timestampPeriod);
  };
  std::vector<hal::Timing> timings;
  timings.reserve(commands_.size());
  for (const Unit& unit : units_) {
    share_time(std::span(commands_).subspan(unit.first_command, unit.command_count),
               std::max(time(unit.level_start), time(unit.start)), time(unit.end), timings);
  }
  return timings;
}

}  // namespace plait::vulkan
