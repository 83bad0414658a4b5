#include "backends/common/transfer_parts.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/host_transfer.hpp"
#include "base/math.hpp"

namespace plait {
namespace {

using Strides = std::array<std::int64_t, kMaxRank>;

std::uint64_t reach(const hal::Transfer& transfer, const Strides& strides, std::uint32_t axis) {
  return (transfer.extent[axis] - 1) * static_cast<std::uint64_t>(std::abs(strides[axis]));
}

Span span_of(const hal::Transfer& transfer, const Strides& strides, Span first_run) {
  Span span = first_run;
  for (std::uint32_t axis = 0; axis < transfer.rank; ++axis) {
    span.bytes += reach(transfer, strides, axis);
    if (strides[axis] < 0) span.start -= reach(transfer, strides, axis);
  }
  return span;
}

Strides packed_strides(const hal::Transfer& transfer) {
  Strides strides = {};
  std::uint64_t step = transfer.run;
  for (std::uint32_t axis = transfer.rank; axis-- > 0; step *= transfer.extent[axis]) {
    strides[axis] = static_cast<std::int64_t>(step);
  }
  return strides;
}

}  // namespace

Span source_span(const hal::Transfer& transfer) {
  if (transfer.pattern_bytes != 0) return {transfer.from, transfer.pattern_bytes};
  return span_of(transfer, transfer.from_stride, {transfer.from, transfer.run});
}

Span target_span(const hal::Transfer& transfer) {
  return span_of(transfer, transfer.to_stride, {transfer.to, transfer.run});
}

hal::Transfer with_packed_source(hal::Transfer transfer) {
  transfer.from = 0;
  transfer.from_stride = packed_strides(transfer);
  return transfer;
}

hal::Transfer with_packed_target(hal::Transfer transfer) {
  transfer.to = 0;
  transfer.to_stride = packed_strides(transfer);
  return transfer;
}

void for_each_part(const hal::Transfer& transfer, std::uint64_t limit,
                   const std::function<void(const hal::Transfer&)>& visit) {
  if (source_span(transfer).bytes <= limit && target_span(transfer).bytes <= limit) {
    return visit(transfer);
  }
  // Cuts the transfer in two along whatever spans the most bytes: an axis, or the run itself.
  const std::uint64_t unit = transfer.pattern_bytes != 0 ? transfer.pattern_bytes : 4;
  std::uint32_t widest = transfer.rank;
  std::uint64_t farthest = transfer.run > unit ? transfer.run : 0;
  for (std::uint32_t axis = 0; axis < transfer.rank; ++axis) {
    const std::uint64_t bytes = std::max(reach(transfer, transfer.from_stride, axis),
                                         reach(transfer, transfer.to_stride, axis));
    if (bytes <= farthest) continue;
    widest = axis;
    farthest = bytes;
  }
  hal::Transfer first = transfer;
  hal::Transfer second = transfer;
  if (widest == transfer.rank) {
    first.run = round_up(transfer.run / 2, unit);
    second.run -= first.run;
    if (transfer.pattern_bytes == 0) second.from += first.run;
    second.to += first.run;
  } else {
    const std::uint64_t half = transfer.extent[widest] / 2;
    first.extent[widest] = half;
    second.extent[widest] -= half;
    second.from += half * static_cast<std::uint64_t>(transfer.from_stride[widest]);
    second.to += half * static_cast<std::uint64_t>(transfer.to_stride[widest]);
  }
  for_each_part(first, limit, visit);
  for_each_part(second, limit, visit);
}

void copy_on_host(const hal::Transfer& transfer) {
  const HostTransfer copy(transfer);
  copy.run(0, copy.pieces());
}

}  // namespace plait
