#include "backends/webgpu/queue/timeline.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "backends/common/transfer_parts.hpp"
#include "base/math.hpp"

namespace plait::webgpu {
namespace {

constexpr std::uint64_t kLeastReadbackBytes = std::uint64_t{64} << 10;
constexpr std::size_t kMaxSpareBuffers = 16;

}  // namespace

std::unique_ptr<Buffer> Timeline::take_buffer(std::uint64_t bytes) {
  const std::uint64_t size = std::bit_ceil(std::max(bytes, kLeastReadbackBytes));
  const auto found = std::find_if(spare_.begin(), spare_.end(),
                                  [&](const auto& buffer) { return buffer->bytes() == size; });
  if (found == spare_.end())
    return std::make_unique<Buffer>(context_, size, WGPUBufferUsage_MapRead);
  std::unique_ptr<Buffer> buffer = std::move(*found);
  spare_.erase(found);
  return buffer;
}

void Timeline::read_back(const Range& from, const hal::Transfer& transfer) {
  const std::uint64_t lead = from.offset % 4;
  const std::uint64_t bytes = round_up(lead + from.bytes, 4);
  if (readbacks_.empty() || readbacks_.back().point != 0 ||
      readbacks_.back().used + bytes > readbacks_.back().buffer->bytes()) {
    readbacks_.push_back({take_buffer(bytes)});
  }
  Readback& readback = readbacks_.back();
  encoder_.copy({from.buffer, from.offset - lead, bytes}, *readback.buffer, readback.used);
  readback.deliveries.push_back({readback.used + lead, transfer});
  readback.used += bytes;
}

void Timeline::on_done(bool success, WGPUStringView message, void* timeline) {
  auto& self = *static_cast<Timeline*>(timeline);
  if (!success) self.context_.lose(from_wgpu(message));
  ++self.called_;
}

std::uint64_t Timeline::submit() {
  encoder_.flush();
  const auto on_mapped = [](WGPUMapAsyncStatus status, WGPUStringView message, void* self, void*) {
    on_done(status == WGPUMapAsyncStatus_Success, message, self);
  };
  const auto on_run = [](WGPUQueueWorkDoneStatus status, WGPUStringView message, void* self,
                         void*) {
    on_done(status == WGPUQueueWorkDoneStatus_Success, message, self);
  };

  auto first = readbacks_.end();
  while (first != readbacks_.begin() && std::prev(first)->point == 0) --first;
  awaited_ += static_cast<std::uint64_t>(readbacks_.end() - first) + 1;
  for (; first != readbacks_.end(); ++first) {
    first->point = awaited_;
    api().BufferMapAsync(first->buffer->handle(), WGPUMapMode_Read, 0, first->used,
                         {nullptr, WGPUCallbackMode_AllowProcessEvents, on_mapped, this, nullptr});
  }
  api().QueueOnSubmittedWorkDone(
      context_.queue(), {nullptr, WGPUCallbackMode_AllowProcessEvents, on_run, this, nullptr});
  context_.check(Errc::execution_failed, "run a list");
  return awaited_;
}

void Timeline::deliver(Readback& readback) {
  const auto* mapped = static_cast<const std::byte*>(
      api().BufferGetConstMappedRange(readback.buffer->handle(), 0, readback.used));
  for (const auto& [offset, transfer] : readback.deliveries) {
    hal::Transfer unpacking = with_packed_source(transfer);
    unpacking.from = address_of(mapped + offset);
    copy_on_host(unpacking);
  }
  api().BufferUnmap(readback.buffer->handle());
  if (spare_.size() == kMaxSpareBuffers) spare_.erase(spare_.begin());
  spare_.push_back(std::move(readback.buffer));
}

void Timeline::advance() {
  context_.check(Errc::execution_failed, "finish a list");
  api().DevicePoll(context_.device(), 0, nullptr);
  context_.check(Errc::execution_failed, "finish a list");
  while (!readbacks_.empty() && readbacks_[0].point != 0 && readbacks_[0].point <= called_) {
    deliver(readbacks_[0]);
    readbacks_.pop_front();
  }
  reached_ = called_;
}

void Timeline::abandon() {
  encoder_.abandon();
  while (!readbacks_.empty() && readbacks_.back().point == 0) readbacks_.pop_back();
  const std::uint64_t point = submit();
  // What is still running touches no memory of the host's, and later work runs behind it.
  if constexpr (kInBrowser) return;
  while (!reached(point)) {
    api().DevicePoll(context_.device(), 1, nullptr);
    advance();
  }
}

}  // namespace plait::webgpu
