// Dispatches: arguments at any offset, grids of any size, and indirect grids.
//
// wgpu puts a barrier between any two dispatches that bind one buffer, even independent ones. So
// the dispatches of a level are held back, and those with the same kernel, bindings and grid are
// merged.
//
// A browser refuses two bindings that overlap. There, buffers of one WGPUBuffer are bound as
// narrowly as can be, and those that still overlap are reached through one binding. A merged
// dispatch needs the same bindings for all its layers, so it reaches the whole WGPUBuffer through
// one.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "backends/common/grid.hpp"
#include "backends/webgpu/kernels/kernel.hpp"
#include "backends/webgpu/queue/encoder.hpp"
#include "backends/webgpu/queue/stopwatch.hpp"
#include "backends/webgpu/queue/transfers.hpp"

namespace plait::webgpu {

class Dispatches {
 public:
  Dispatches(Encoder& encoder, Transfers& transfers, Stopwatch& stopwatch)
      : encoder_(encoder), transfers_(transfers), stopwatch_(stopwatch) {}

  /// The dispatch may be held back until end_level(), so the commands in between must be
  /// independent.
  void dispatch(const hal::Batch& batch, std::uint32_t index);
  void end_level();
  void drop_held();

 private:
  using Bindings = std::span<const hal::Binding>;

  // A foreign kernel's buffer that WebGPU cannot bind where it lies, and so is bound as a copy.
  struct Bounce {
    Range home;
    const Buffer* copy;
    bool written;
  };

  struct Held {
    const Kernel* kernel;
    GroupCounts groups;
    std::uint32_t command;
    std::size_t first_buffer;  // In held_buffers_.
    std::size_t block;         // An offset into held_blocks_.
  };

  // These two set `buffers_` and `arguments_`.
  void prepare_generated(const Kernel& kernel, Bindings bindings, const hal::Binding& report,
                         const std::byte* block);
  void prepare_foreign(const Kernel& kernel, Bindings bindings, const std::byte* block);
  // Sets `sharing_` for the buffers in `buffers_` that overlap, and says whether any do.
  bool find_overlaps(const Kernel& kernel, Bindings bindings);
  // In a browser. Makes any two of `buffers_` equal or apart. `used` is what each has to reach.
  void narrow_windows(const Kernel& kernel, std::span<const Range> used);
  // In a browser. Returns the variant that takes equal `buffers_` as one, and unbinds the others.
  const Kernel& bind_equals_once(const Kernel& kernel);
  // In a browser. Binds a copy of each buffer that a foreign kernel reads and also has elsewhere.
  void copy_overlapping_inputs(const Kernel& kernel, Bindings bindings);
  void run_alone(const Held& held);
  Range bounce(const Kernel& kernel, Bindings bindings, std::size_t index);
  void hold(const Kernel& kernel, const GroupCounts& groups, std::uint32_t command);
  void run_merged(std::span<const Held> layers);
  std::span<const Range> buffers_of(const Held& held) const;
  GroupCounts grid_limit() const;
  const Buffer& clamp(const hal::Binding& counts, const GroupCounts& at_most);

  Encoder& encoder_;
  Transfers& transfers_;
  Stopwatch& stopwatch_;
  std::optional<Pipeline> clamp_;  // Compiled on first use.
  // These five describe the current dispatch. They are members so that they keep their memory.
  std::vector<Range> buffers_;
  std::vector<std::byte> arguments_;
  std::vector<Bounce> bounces_;
  std::vector<Range> used_;  // In a browser: the part of each of `buffers_` that is its argument.
  Sharing sharing_;
  // The level's dispatches that are held back, with their bindings and argument blocks.
  std::vector<Held> held_;
  std::vector<Range> held_buffers_, held_used_;
  std::vector<std::byte> held_blocks_;
  std::vector<std::uint32_t> merged_commands_;
};

}  // namespace plait::webgpu
