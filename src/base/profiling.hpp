// What the core and the back ends share for profiling.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <plait/hal/timers.hpp>

namespace plait {

/// Whether a device is to label its work for Nsight and RenderDoc: when it is profiled, under
/// either of those, or with PLAIT_LABELS=1.
bool wants_labels(const DeviceOptions& options);
/// Whether the environment has this variable, and it is neither empty nor "0".
bool is_switched_on(const char* variable);

/// The name of a dispatch's kernel, or else "copy", "fill", "render" and so on.
std::string_view label_of(const hal::Command& command);
/// With U+FFFD in place of each byte that is not part of valid UTF-8.
std::string as_utf8(std::string_view bytes);

/// On the host's steady clock.
inline std::int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}
/// Gives commands that ran as one an equal part of its time each.
void share_time(std::span<const std::uint32_t> commands, std::int64_t start, std::int64_t end,
                std::vector<hal::Timing>& timings);
/// Exact where a tick is one nanosecond.
inline std::int64_t ticks_to_nanoseconds(std::uint64_t ticks, float period) {
  return static_cast<std::int64_t>(static_cast<long double>(ticks) * period);
}

}  // namespace plait
