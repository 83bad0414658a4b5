// What a device has spent its time on; see docs/profiling.md.
//
// These need a device that was opened with DeviceOptions::profile, and throw invalid_argument for
// any other. They cover the work that has finished, never wait, and may be called from any thread.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <plait/api.hpp>

namespace plait {

class Device;

struct PLAIT_API ProfileRow {
  std::string name;                          ///< A kernel's, or "copy", "fill", "render" and so on.
  std::array<std::uint32_t, 3> groups = {};  ///< Of a dispatch, if rows are split by grid.
  std::uint64_t calls = 0;
  std::chrono::nanoseconds total = {};
  std::chrono::nanoseconds critical = {};  ///< The part of `total` that is on the critical path.
  std::uint64_t bytes = 0;                 ///< Of the buffer views that all its calls declared.

  std::chrono::nanoseconds mean() const;
  double bytes_per_second() const;  ///< Zero if it took no time.
};

struct PLAIT_API Profile {
  std::string device;
  std::vector<ProfileRow> rows;  ///< The largest `total` first.
  std::uint64_t submissions = 0;
  std::chrono::nanoseconds elapsed = {};  ///< From the first command's start to the last one's end.
  std::chrono::nanoseconds busy = {};     ///< While at least one command ran.
  std::chrono::nanoseconds total = {};    ///< Of all rows.
  /// The slowest chain of dependent commands in each submission, summed over the submissions.
  std::chrono::nanoseconds critical_path = {};

  /// How many commands ran at once while any did: total / busy, or 1 if none has.
  double overlap() const;
  std::string table() const;
};

struct ProfileOptions {
  bool by_grid = false;  ///< A row for each kernel and size of grid.
};

/// Since the device was opened, or since the last reset.
PLAIT_API Profile profile(const Device& device, const ProfileOptions& options = {});
/// Forgets all that has been submitted so far, in the trace too.
PLAIT_API void reset_profile(const Device& device);
/// Writes the same work as a trace that Perfetto opens. Throws io, and leaves an old file as it
/// was.
PLAIT_API void write_trace(const Device& device, const std::filesystem::path& path);

}  // namespace plait
