// Timestamps around the commands of a batch. Not thread-safe.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <plait/hal/timers.hpp>

#include "backends/webgpu/queue/timeline.hpp"

namespace plait::webgpu {

/// The timestamps of one batch. A lap is a pair of them, around one or more commands.
struct Laps {
  std::vector<hal::Timing> timings() const;

  float period = 1;
  std::vector<std::uint64_t> ticks;  ///< Two for each lap.
  std::vector<std::uint32_t> commands;
  std::vector<std::size_t> ends;  ///< Where each lap's commands end in `commands`.
};

class Stopwatch {
 public:
  /// Does nothing unless it is `wanted` and the device has timestamps.
  Stopwatch(Encoder& encoder, Timeline& timeline, bool wanted);

  bool runs() const { return queries_ != nullptr; }
  /// Starts timing a batch, or returns null if timing is off. The result must last until the batch
  /// is done or abandoned.
  std::shared_ptr<Laps> begin(const hal::Batch& batch);
  void start() {
    if (runs()) stamp(true);
  }
  /// Ends a lap, and notes that it ran these commands of the batch.
  void stop(std::span<const std::uint32_t> commands) {
    if (runs()) add_lap(commands);
  }
  /// Reads back the timestamps so far.
  void collect();

 private:
  void stamp(bool opens);
  void add_lap(std::span<const std::uint32_t> commands);

  Encoder& encoder_;
  Timeline& timeline_;
  Handle<WGPUQuerySet> queries_;
  std::unique_ptr<Buffer> resolved_;
  Laps* laps_ = nullptr;
  std::uint32_t used_ = 0;
};

}  // namespace plait::webgpu
