// What a device has spent its time on; see docs/profiling.md.
//
// These need a device that was opened with DeviceOptions::profile, and throw invalid_argument for
// any other. They cover the work that has finished, never wait, and may be called from any thread.
//
// How the back ends measure:
//
// - The CPU times a command from when a thread takes it up until its last piece ends.
// - On CUDA the kernels read the GPU's timer, which before Hopper ticks about once a microsecond.
//   In a chain, the next kernel's start serves as the end. Other commands are timed by small
//   kernels around them, which add a few microseconds. Those that stay out of graphs include the
//   host's time to launch them.
// - On Vulkan the first command of a level includes the barrier before it, and a command ends no
//   earlier than those that were recorded before it in its level.
// - WebGPU needs wgpu's timestamps inside passes. A large upload includes the host's copying.
// - Without timers, commands get only their calls and bytes, and one row has the host's time for
//   whole lists.
//
// In checked mode a command's time includes its checks. A loop's commands count once for each turn,
// and work that failed does not count.
//
// Memory stays bounded. A device's trace keeps 262,144 commands, 524,288 arrows and 65,536 samples
// of memory, and the table goes on counting after that. There are at most 4,096 names, 4,096 labels
// and 16,384 rows by grid. The file of PLAIT_TRACE has at most 256 MiB, and after 16 devices it is
// written only at exit.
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
  /// Of the buffer views that all its calls declared. A view that is read and written counts once,
  /// a copy counts both sides, and textures count nothing.
  std::uint64_t bytes = 0;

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
