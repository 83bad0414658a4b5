// Dispatches: arguments at any offset, grids of any size, and indirect grids.
//
// wgpu puts a barrier between any two dispatches that bind one buffer, even independent ones. So
// independent dispatches with the same kernel, bindings and flat grid are merged into one, as
// layers along z.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "backends/webgpu/kernels/kernel.hpp"
#include "backends/webgpu/queue/encoder.hpp"
#include "backends/webgpu/queue/stopwatch.hpp"
#include "backends/webgpu/queue/transfers.hpp"

namespace plait::webgpu {

class Dispatches {
 public:
  Dispatches(Encoder& encoder, Transfers& transfers, Stopwatch& stopwatch)
      : encoder_(encoder), transfers_(transfers), stopwatch_(stopwatch) {}

  /// It may be held back until end_level(), so the commands in between must be independent.
  void dispatch(const hal::Batch& batch, std::uint32_t index);
  void end_level();
  /// Drops what is held back.
  void abandon() { open_ = 0; }

 private:
  using Bindings = std::span<const hal::Binding>;
  using Counts = std::array<std::uint32_t, 3>;

  // A foreign kernel's buffer that WebGPU cannot bind where it lies, and so is bound as a copy.
  struct Bounce {
    Range home;
    const Buffer* copy;
    bool written;
  };

  struct Merge {
    const Kernel* kernel;
    Counts groups;
    std::vector<Range> buffers;
    std::vector<std::byte> blocks;
    std::vector<std::uint32_t> commands;
  };

  // These two set `buffers_` and `arguments_`.
  void prepare_generated(const Kernel& kernel, Bindings bindings, const std::byte* block);
  void prepare_foreign(const Kernel& kernel, Bindings bindings, const std::byte* block);
  Range bounce(const Kernel& kernel, Bindings bindings, std::size_t index);
  void hold(const Kernel& kernel, const Counts& groups, std::uint32_t command);
  void run(Merge& merge);
  const Buffer& clamp(const hal::Binding& counts, const Counts& at_most, const Counts& parts);

  Encoder& encoder_;
  Transfers& transfers_;
  Stopwatch& stopwatch_;
  std::optional<Pipeline> clamp_;  // Compiled on first use.
  // Of the dispatch in hand. They are members so that they keep their memory.
  std::vector<Range> buffers_;
  std::vector<std::byte> arguments_;
  std::vector<Bounce> bounces_;
  std::array<Merge, 8> merges_ = {};
  std::size_t open_ = 0;  // The first so many of them are in use.
};

}  // namespace plait::webgpu
