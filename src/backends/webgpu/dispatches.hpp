// Dispatches: arguments at any offset, grids of any size, and indirect grids.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "backends/webgpu/encoder.hpp"
#include "backends/webgpu/kernel.hpp"
#include "backends/webgpu/transfers.hpp"

namespace plait::webgpu {

class Dispatches {
 public:
  Dispatches(Encoder& encoder, Transfers& transfers) : encoder_(encoder), transfers_(transfers) {}

  void dispatch(const hal::Batch& batch, const hal::Command& command);

 private:
  using Bindings = std::span<const hal::Binding>;
  using Counts = std::array<std::uint32_t, 3>;

  // A foreign kernel's buffer that WebGPU cannot bind where it lies, and so is bound as a copy.
  struct Bounce {
    Range home;
    const Buffer* copy;
    bool written;
  };

  // These two set `buffers_` and `arguments_`.
  void prepare_generated(const Kernel& kernel, Bindings bindings, const std::byte* block);
  void prepare_foreign(const Kernel& kernel, Bindings bindings, const std::byte* block);
  Range bounce(const Kernel& kernel, Bindings bindings, std::size_t index);
  const Buffer& clamp(const hal::Binding& counts, const Counts& at_most, const Counts& parts);

  Encoder& encoder_;
  Transfers& transfers_;
  std::optional<Pipeline> clamp_;  // Compiled on first use.
  // Of the dispatch in hand. They are members so that they keep their memory.
  std::vector<Range> buffers_;
  std::vector<std::byte> arguments_;
  std::vector<Bounce> bounces_;
};

}  // namespace plait::webgpu
