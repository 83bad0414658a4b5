#include "backends/vulkan/transfer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace plait::vulkan {
namespace {

constexpr std::uint64_t kMaxGroups = 32768;  // Threads loop over the rest.

}  // namespace

Range range_of(const hal::Transfer& transfer, RunPart part) {
  if (part == RunPart::whole) return {0, transfer.run};
  const std::uint64_t head = std::min((0 - transfer.to) % 4, transfer.run);
  const std::uint64_t tail = (transfer.run - head) % 4;
  return part == RunPart::head ? Range{0, head} : Range{transfer.run - tail, tail};
}

std::uint32_t fill_word(std::span<const std::byte> pattern, std::uint64_t offset) {
  std::array<std::byte, 4> bytes = {};
  for (std::byte& byte : bytes) byte = pattern[offset++ % pattern.size()];
  return std::bit_cast<std::uint32_t>(bytes);
}

TransferPart::TransferPart(const hal::Batch& batch, const hal::Command& command, RunPart part)
    : launch_(launch_of(batch, command, part)) {}

TransferLaunch TransferPart::launch_of(const hal::Batch& batch, const hal::Command& command,
                                       RunPart part) {
  constexpr auto kCells = TransferLaunch::Cells::quads;
  const hal::Transfer& transfer = batch.transfer(command);
  if (command.op == hal::Op::copy) return {transfer, {}, kCells};
  if (part == RunPart::whole) return {transfer, batch.pattern(command), kCells};
  const Range range = range_of(transfer, part);
  end_ = {.to = transfer.to + range.first, .run = range.bytes};
  end_pattern_ =
      std::bit_cast<decltype(end_pattern_)>(fill_word(batch.pattern(command), range.first));
  return {end_, end_pattern_, kCells};
}

std::uint32_t TransferPart::groups() const {
  return std::bit_ceil(std::min(launch_.groups(), kMaxGroups));
}

void TransferPart::write(std::byte* block) const {
  const TransferBlock fields = launch_.block(groups());
  std::memcpy(block, &fields, block_bytes());
}

}  // namespace plait::vulkan
