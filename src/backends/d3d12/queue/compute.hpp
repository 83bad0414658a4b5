// Dispatches, copies and fills.
//
// Many buffers lie in one resource, which has one state at a time. So a kernel has all its buffers
// in the state of unordered access, and so has a transfer that would otherwise need a second state
// of a resource: it runs as a kernel. A level then takes one call of ResourceBarrier, and one more
// if it has indirect grids.
#pragma once

#include <span>

#include "backends/d3d12/queue/encoder.hpp"

namespace plait::d3d12 {

inline bool is_compute(hal::Op op) {
  return op == hal::Op::dispatch || op == hal::Op::copy || op == hal::Op::fill;
}

/// The commands must be independent of each other.
void encode_compute(Encoder& encoder, std::span<const std::uint32_t> commands);

/// Copies by the kernel, behind all earlier kernels. The transfer's `from` and `to` are
/// offsets in the buffers.
void copy_by_kernel(Encoder& encoder, const Buffer& from, const Buffer& to,
                    const hal::Transfer& transfer);

}  // namespace plait::d3d12
