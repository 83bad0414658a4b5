#include "backends/common/built_ins.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/math.hpp"

namespace plait {
namespace {

constexpr std::uint32_t kWordBytes = 4, kQuadBytes = 16;
constexpr std::string_view kNamePrefix = "built-in ";  // No name in Slang can start so.

}  // namespace

hal::Artifact built_in_artifact(BuiltIn kernel, const hal::Target& target) {
  for (const BuiltInCode& each : built_in_code()) {
    if (each.kernel != kernel || each.format != target.format || each.arch != target.arch) continue;
    const auto code = std::as_bytes(std::span(each.code));
    return {.target = target,
            .name = text("{}{}", kNamePrefix, name_of(kernel)),
            .entry = std::string(each.entry),
            .signature = signature_of(kernel),
            .code = {code.begin(), code.end()}};
  }
  fail(Errc::backend_not_compiled, "this build of Plait lacks its kernel '{}' for this device",
       name_of(kernel));
}

bool is_built_in(const hal::Artifact& artifact) { return artifact.name.starts_with(kNamePrefix); }

TransferLaunch::TransferLaunch(const hal::Transfer& transfer, std::span<const std::byte> pattern,
                               Cells widest)
    : transfer_(transfer), pattern_(pattern) {
  if (!pattern.empty()) {
    const auto bytes = static_cast<std::uint32_t>(pattern.size());
    period_ = kQuadBytes % bytes == 0 ? kQuadBytes : bytes;
  }
  // The strides or-ed together: each is a multiple of a power of two only if all its strides are.
  std::uint64_t target_strides = 0, source_strides = 0;
  for (std::uint32_t axis = 0; axis < transfer.rank; ++axis) {
    target_strides |= static_cast<std::uint64_t>(transfer.to_stride[axis]);
    source_strides |= static_cast<std::uint64_t>(transfer.from_stride[axis]);
  }
  const std::uint64_t source = pattern.empty() ? transfer.from | source_strides : period_;
  if (widest == Cells::quads && (transfer.to | target_strides | source) % kQuadBytes == 0) {
    quads_in_run_ = transfer.run / kQuadBytes;
  }
  // The most bytes by which any run starts into its first word.
  const std::uint64_t lead = (transfer.to | target_strides | target_strides << 1) % kWordBytes;
  cells_in_run_ =
      quads_in_run_ + divide_up(lead + transfer.run - quads_in_run_ * kQuadBytes, kWordBytes);
}

std::uint64_t TransferLaunch::groups() const {
  return divide_up(cells_in_run_ * transfer_.runs(), kTransferThreads);
}

std::uint32_t TransferLaunch::block_bytes() const {
  return round_up(offsetof(TransferBlock, axes) + transfer_.rank * sizeof(TransferBlock::Axis), 16);
}

TransferBlock TransferLaunch::block(std::uint32_t groups, std::uint32_t rows) const {
  const bool fills = !pattern_.empty();
  const std::uint32_t threads = groups * kTransferThreads;
  TransferBlock block = {.header = {.threads = {threads, rows, 1}},
                         .source = {fills ? 0 : transfer_.from},
                         .target = {transfer_.to},
                         .cells = cells_in_run_ * transfer_.runs(),
                         .cells_in_run = cells_in_run_,
                         .quads_in_run = quads_in_run_,
                         .run_bytes = transfer_.run,
                         .threads = threads,
                         .period = period_,
                         .rank = transfer_.rank};
  if (fills) {
    std::ranges::copy(pattern_, block.pattern.begin());
    for (std::size_t at = pattern_.size(); at < period_ + kWordBytes - 1; ++at) {
      block.pattern[at] = block.pattern[at - pattern_.size()];
    }
  }
  for (std::uint32_t axis = 0; axis < block.rank; ++axis) {
    block.axes[block.rank - 1 - axis] = {transfer_.extent[axis], transfer_.from_stride[axis],
                                         transfer_.to_stride[axis]};
  }
  return block;
}

ClampBlock::ClampBlock(const GroupCounts& most, const GroupCounts& largest)
    : at_most(most), limit(largest), count(count_pieces(most, largest)) {
  header.threads = count;
}

std::uint64_t ClampBlock::pieces() const { return std::uint64_t{count[0]} * count[1] * count[2]; }

GroupCounts ClampBlock::groups() const {
  return count_pieces(count, {kClampSide, kClampSide, kClampSide});
}

}  // namespace plait
