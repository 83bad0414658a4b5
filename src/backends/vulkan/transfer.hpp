// Copies and fills as launches of the built-in transfer kernel.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <plait/hal/batch.hpp>

#include "backends/common/built_ins.hpp"

namespace plait::vulkan {

/// The part of a run that a launch writes. vkCmdFillBuffer writes aligned words, so a large dense
/// fill leaves to the kernel only the bytes before the first such word and after the last.
enum class RunPart : std::uint32_t { whole, head, tail };

/// Bytes [first, first + bytes) of a run.
struct Range {
  std::uint64_t first, bytes;
};
Range range_of(const hal::Transfer& transfer, RunPart part);

/// What vkCmdFillBuffer has to repeat from `offset` bytes into the run.
std::uint32_t fill_word(std::span<const std::byte> pattern, std::uint64_t offset);

/// The part of a copy or a fill that the kernel does.
class TransferPart {
 public:
  TransferPart(const hal::Batch& batch, const hal::Command& command, RunPart part);
  TransferPart(const TransferPart&) = delete;
  TransferPart& operator=(const TransferPart&) = delete;

  /// The count is a power of two, so that most changes of size keep the command buffer.
  std::uint32_t groups() const;
  std::uint32_t block_bytes() const { return launch_.block_bytes(); }
  void write(std::byte* block) const;

 private:
  TransferLaunch launch_of(const hal::Batch& batch, const hal::Command& command, RunPart part);

  // These two are set only for a head or a tail, which is a fill of its own.
  hal::Transfer end_;
  std::array<std::byte, 4> end_pattern_;
  TransferLaunch launch_;
};

}  // namespace plait::vulkan
