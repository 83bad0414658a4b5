// The family behind DeviceOptions::profile. A device that is opened with that option may offer it,
// and then times every batch, without changing what runs beside what.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <plait/hal/device.hpp>

namespace plait::hal {

/// When a command ran, in nanoseconds of any one clock. Waiting for other commands is left out.
struct Timing {
  std::uint32_t command;  ///< An index into Batch::commands.
  std::int64_t start, end;
};

class Timers {
 public:
  static constexpr std::string_view kName = "timers";

  /// Called at most once for a fence, after it is done and has not thrown. It must not block. A
  /// command that ran in pieces may have an entry for each. Empty if the batch could not be timed.
  virtual std::vector<Timing> timings(Fence& fence) = 0;

 protected:
  ~Timers() = default;
};

}  // namespace plait::hal
