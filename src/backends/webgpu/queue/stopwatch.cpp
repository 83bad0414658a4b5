#include "backends/webgpu/queue/stopwatch.hpp"

#include "base/math.hpp"
#include "base/profiling.hpp"

namespace plait::webgpu {
namespace {

constexpr std::uint32_t kQueries = 1024;

}  // namespace

std::vector<hal::Timing> Laps::timings() const {
  std::vector<hal::Timing> timings;
  for (std::size_t lap = 0, first = 0; lap < ends.size(); first = ends[lap++]) {
    share_time(std::span(commands).subspan(first, ends[lap] - first),
               ticks_to_nanoseconds(ticks[2 * lap], period),
               ticks_to_nanoseconds(ticks[2 * lap + 1], period), timings);
  }
  return timings;
}

Stopwatch::Stopwatch(Encoder& encoder, Timeline& timeline, bool wanted)
    : encoder_(encoder), timeline_(timeline) {
  const Context& context = encoder.context();
  if (!wanted || !context.has(WGPUNativeFeature_TimestampQueryInsidePasses)) return;
  const WGPUQuerySetDescriptor descriptor = {nullptr, {}, WGPUQueryType_Timestamp, kQueries};
  queries_.reset(api().DeviceCreateQuerySet(context.device(), &descriptor));
  resolved_ = std::make_unique<Buffer>(context, kQueries * sizeof(std::uint64_t),
                                       WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc);
}

std::shared_ptr<Laps> Stopwatch::begin(const hal::Batch& batch) {
  if (!runs()) return nullptr;
  auto laps = std::make_shared<Laps>();
  laps->period = api().QueueGetTimestampPeriod(encoder_.context().queue());
  laps->ticks.resize(2 * batch.graph->nodes.size());
  laps_ = laps.get();
  used_ = 0;
  return laps;
}

void Stopwatch::stamp(bool opens) {
  if (opens) encoder_.flush_if_due();  // Submitting in mid-lap would count the wait for the host.
  encoder_.write_timestamp(queries_.get(), used_++);
}

void Stopwatch::add_lap(std::span<const std::uint32_t> commands) {
  stamp(false);
  laps_->commands.insert(laps_->commands.end(), commands.begin(), commands.end());
  laps_->ends.push_back(laps_->commands.size());
  if (used_ != kQueries) return;
  collect();
  encoder_.flush();
}

void Stopwatch::collect() {
  if (used_ == 0) return;
  api().CommandEncoderResolveQuerySet(encoder_.command(), queries_.get(), 0, used_,
                                      resolved_->handle(), 0);
  hal::Transfer delivery = {};
  delivery.to = address_of(&laps_->ticks[2 * laps_->ends.size() - used_]);
  delivery.run = used_ * sizeof(std::uint64_t);
  timeline_.read_back({resolved_.get(), 0, delivery.run}, delivery);
  used_ = 0;
}

}  // namespace plait::webgpu
