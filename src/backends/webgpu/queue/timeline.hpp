// Tracks which submitted work is done, and delivers what it read back. Only reached() is
// thread-safe.
//
// The host cannot map a storage buffer. So bytes on their way to staging memory are copied to a
// mappable buffer, and from there by the host once their batch has run, in the order of submission.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "backends/webgpu/queue/encoder.hpp"

namespace plait::webgpu {

class Timeline {
 public:
  Timeline(Context& context, Encoder& encoder) : context_(context), encoder_(encoder) {}

  /// Reads back `from`, which holds the runs of `transfer` one after another and need not be
  /// aligned. The transfer's `to` is a host address.
  void read_back(const Range& from, const hal::Transfer& transfer);

  /// Submits all that is encoded, and returns the point at which it is done and delivered.
  std::uint64_t submit();
  /// Notes and delivers whatever has finished. Never blocks. Throws device_lost.
  void advance();
  bool reached(std::uint64_t point) const { return reached_ >= point; }
  /// Drops what is not yet submitted, with its read-backs, and waits for the rest.
  void abandon();

 private:
  struct Delivery {
    std::uint64_t offset;
    hal::Transfer transfer;
  };
  struct Readback {
    std::unique_ptr<Buffer> buffer;
    std::uint64_t used = 0;
    std::uint64_t point = 0;  // Zero until it is submitted.
    std::vector<Delivery> deliveries = {};
  };

  std::unique_ptr<Buffer> take_buffer(std::uint64_t bytes);
  void deliver(Readback& readback);
  static void on_done(bool success, WGPUStringView message, void* timeline);

  Context& context_;
  Encoder& encoder_;
  // A point is a number of completion callbacks. Those come in the order of submission, except
  // among the callbacks of one poll.
  std::uint64_t awaited_ = 0;
  std::uint64_t called_ = 0;
  std::atomic<std::uint64_t> reached_ = 0;
  std::deque<Readback> readbacks_;
  std::vector<std::unique_ptr<Buffer>> spare_;
};

}  // namespace plait::webgpu
