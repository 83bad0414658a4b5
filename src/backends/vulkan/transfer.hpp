// Copies and fills as launches of the built-in transfer kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <plait/hal/batch.hpp>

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

class TransferLaunch {
 public:
  TransferLaunch(const hal::Batch& batch, const hal::Command& command, RunPart part);

  /// The count is a power of two, so that most changes of size keep the command buffer.
  std::uint32_t groups() const;
  std::uint32_t block_bytes() const;
  /// Writes its argument block, which the device will find at `address`.
  void write(std::byte* block, std::uint64_t address) const;

 private:
  const hal::Transfer& transfer_;
  std::span<const std::byte> pattern_;  ///< Empty for a copy.
  Range range_;
  std::uint32_t period_bytes_ = 0;  ///< The pattern's size, or 16 if the size divides 16.
  std::uint32_t unit_bytes_ = 1;
};

}  // namespace plait::vulkan
