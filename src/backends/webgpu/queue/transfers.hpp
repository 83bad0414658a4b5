// Copies and fills. WebGPU's own commands move whole words between two different buffers, and fill
// only with zero. They are used where they will do, and the transfer kernel everywhere else.
//
// Staging memory is read as the batch is encoded. The core never uploads what a pending batch has
// yet to download.
#pragma once

#include <optional>

#include "backends/webgpu/queue/encoder.hpp"
#include "backends/webgpu/queue/timeline.hpp"

namespace plait::webgpu {

/// Where one side of a copy starts: in a buffer, or without one at a host address.
struct TransferSide {
  const Buffer* buffer;
  std::uint64_t start = 0;
};
TransferSide side_of(const hal::Binding& binding);

class Transfers {
 public:
  Transfers(Encoder& encoder, Timeline& timeline) : encoder_(encoder), timeline_(timeline) {}

  void copy(const hal::Batch& batch, const hal::Command& command);
  void fill(const hal::Batch& batch, const hal::Command& command);
  /// The transfer's `from` and `to` are offsets from the start of each side.
  void copy(const TransferSide& from, const TransferSide& to, hal::Transfer transfer);
  /// Copies one run of `from.bytes`, at any alignment.
  void copy(const Range& from, const Buffer& to, std::uint64_t offset);

 private:
  // A transfer's `from` and `to` are offsets into these buffers, or else host addresses.
  void move(const Buffer& from, const Buffer& to, const hal::Transfer& transfer);
  void upload(const Buffer& to, const hal::Transfer& transfer);
  void download(const Buffer& from, const hal::Transfer& transfer);
  // Within one buffer, where a browser would not bind the two sides together.
  void move_through_scratch(const Buffer& buffer, const hal::Transfer& transfer);
  // A fill has a pattern, and no `from`.
  void run_in_parts(const Buffer* from, const Buffer& to, const hal::Transfer& transfer,
                    std::span<const std::byte> pattern);
  void run_kernel(const Buffer* from, const Buffer& to, hal::Transfer part,
                  std::span<const std::byte> pattern);

  Encoder& encoder_;
  Timeline& timeline_;
  std::optional<Pipeline> kernel_;  // Compiled on first use.
};

}  // namespace plait::webgpu
