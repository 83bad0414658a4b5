// From what Slang writes for one GPU thread to C++ that runs whole groups on one CPU thread.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace plait::compiler::host {

struct KernelShape {
  struct Buffer {
    std::uint32_t offset;  ///< In the argument block. Its address is `plait_data<offset>`.
    bool writable;
    std::uint32_t rank = 0;  ///< Of a tensor.

    /// Where the block has the number of elements, then the extents, then the strides.
    std::uint32_t word(std::uint32_t index) const { return offset + 8 + 8 * index; }
    std::uint32_t last_stride() const { return word(2 * rank); }
  };

  std::array<std::uint32_t, 3> group_size = {1, 1, 1};
  bool whole_groups = false;
  /// The kernel cannot tell its groups apart, so neighbours along x run as one: threadIdx is the
  /// thread's place in the grid, and blockIdx is zero.
  bool fused = false;
  bool in_place = false;  ///< Read-only buffers may overlap written ones.
  std::vector<Buffer> buffers = {};
};

/// `source` is Slang's CUDA text for an entry point without parameters, which finds its arguments
/// through `plait_block` and the buffers' names. The result needs no header, and defines
/// hal::kCpuEntryName. Throws compile_failed if the text is not as Slang writes it.
std::string translate(std::string_view source, const KernelShape& shape);

}  // namespace plait::compiler::host
