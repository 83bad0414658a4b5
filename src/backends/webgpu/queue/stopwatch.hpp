// Timestamps around the commands of a batch. Not thread-safe.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <plait/hal/timers.hpp>

#include "backends/webgpu/queue/timeline.hpp"

namespace plait::webgpu {

/// One batch's. The timeline delivers into it.
struct Laps {
  std::vector<hal::Timing> timings() const;

  float period = 1;
  std::vector<std::uint64_t> ticks;  ///< Two for each lap.
  std::vector<std::uint32_t> commands;
  std::vector<std::size_t> ends;  ///< Of each lap's, in `commands`.
};

class Stopwatch {
 public:
  /// Does nothing unless it is `wanted` and the device has timestamps.
  Stopwatch(Encoder& encoder, Timeline& timeline, bool wanted);

  bool runs() const { return queries_ != nullptr; }
  /// Null unless it runs. The result must last until the batch is done or abandoned.
  std::shared_ptr<Laps> begin(const hal::Batch& batch);
  void start() {
    if (runs()) stamp(true);
  }
  /// What was encoded since start() ran these commands.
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
