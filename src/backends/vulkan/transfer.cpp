#include "backends/vulkan/transfer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "backends/vulkan/built_ins.hpp"
#include "base/math.hpp"

namespace plait::vulkan {
namespace {

constexpr std::uint64_t kMaxGroups = 32768;  // Threads loop over the rest.

// As shaders/transfer.comp reads it. Only `rank` axes are present; a fill's pattern follows them.
struct TransferBlock {
  struct Axis {
    std::uint64_t extent;
    std::int64_t from_stride, to_stride;
  };

  hal::GridHeader header;
  std::uint64_t from, to, run_units, units;
  std::uint32_t unit_bytes, period_units, rank;
  std::array<Axis, kMaxRank> axes;
};
static_assert(offsetof(TransferBlock, from) == 32 && offsetof(TransferBlock, axes) == 80);
static_assert(kMaxRank == 8);

std::uint32_t pattern_offset(std::uint32_t rank) {
  return round_up(offsetof(TransferBlock, axes) + rank * sizeof(TransferBlock::Axis), 16);
}

void repeat(std::span<const std::byte> pattern, std::uint64_t offset, std::span<std::byte> to) {
  for (std::byte& byte : to) byte = pattern[offset++ % pattern.size()];
}

}  // namespace

Range range_of(const hal::Transfer& transfer, RunPart part) {
  if (part == RunPart::whole) return {0, transfer.run};
  const std::uint64_t head = std::min((0 - transfer.to) % 4, transfer.run);
  const std::uint64_t tail = (transfer.run - head) % 4;
  return part == RunPart::head ? Range{0, head} : Range{transfer.run - tail, tail};
}

std::uint32_t fill_word(std::span<const std::byte> pattern, std::uint64_t offset) {
  std::array<std::byte, 4> bytes = {};
  repeat(pattern, offset, bytes);
  return std::bit_cast<std::uint32_t>(bytes);
}

TransferLaunch::TransferLaunch(const hal::Batch& batch, const hal::Command& command, RunPart part)
    : transfer_(batch.transfer(command)), range_(range_of(transfer_, part)) {
  const bool fills = command.op == hal::Op::fill;
  if (fills) {
    pattern_ = batch.pattern(command);
    period_bytes_ = 16 % pattern_.size() == 0 ? 16 : transfer_.pattern_bytes;
  }
  std::uint64_t bits = (transfer_.to + range_.first) | range_.bytes;
  bits |= fills ? period_bytes_ : transfer_.from;
  for (std::uint32_t axis = 0; axis < transfer_.rank; ++axis) {
    bits |= static_cast<std::uint64_t>(transfer_.to_stride[axis]);
    if (!fills) bits |= static_cast<std::uint64_t>(transfer_.from_stride[axis]);
  }
  if (bits % 4 == 0) unit_bytes_ = bits % 16 == 0 ? 16 : 4;
}

std::uint32_t TransferLaunch::groups() const {
  const std::uint64_t units = range_.bytes / unit_bytes_ * transfer_.runs();
  return std::bit_ceil(std::min(divide_up(units, kTransferThreads), kMaxGroups));
}

std::uint32_t TransferLaunch::block_bytes() const {
  return pattern_offset(transfer_.rank) + round_up(period_bytes_, 16);
}

void TransferLaunch::write(std::byte* block, std::uint64_t address) const {
  const std::uint32_t rank = transfer_.rank;
  const bool fills = !pattern_.empty();
  TransferBlock fields = {.header = {.threads = {groups() * kTransferThreads, 1, 1}},
                          .from = fills ? address + pattern_offset(rank) : transfer_.from,
                          .to = transfer_.to + range_.first,
                          .run_units = range_.bytes / unit_bytes_,
                          .units = range_.bytes / unit_bytes_ * transfer_.runs(),
                          .unit_bytes = unit_bytes_,
                          .period_units = period_bytes_ / unit_bytes_,
                          .rank = rank};
  for (std::uint32_t axis = 0; axis < rank; ++axis) {
    fields.axes[rank - 1 - axis] = {transfer_.extent[axis], fills ? 0 : transfer_.from_stride[axis],
                                    transfer_.to_stride[axis]};
  }
  std::memcpy(block, &fields, pattern_offset(rank));
  repeat(pattern_, range_.first, {block + pattern_offset(rank), period_bytes_});
}

}  // namespace plait::vulkan
