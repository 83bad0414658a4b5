#include "backends/cuda_like/launch.hpp"

#include <algorithm>
#include <cstring>

#include "base/math.hpp"

namespace plait::cuda_like {
namespace {

// A row of the transfer kernel's grid has fewer than 2^32 threads.
constexpr std::uint64_t kMostTransferGroups = 1 << 23;

bool suits_twin(const Function& function, const std::array<std::uint32_t, 3>& groups,
                const std::byte* block) {
  // A small grid gains more from letting its successor start early, which the twin does not.
  constexpr std::uint64_t kFewestGroups = 8192;
  if (std::uint64_t{groups[0]} * groups[1] * groups[2] < kFewestGroups) return false;
  hal::GridHeader header;
  std::memcpy(&header, block, sizeof header);
  bool plain = header.indirect == 0;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    plain &= header.first_group[axis] == 0 &&
             std::uint64_t{groups[axis]} * function.group_size[axis] == header.threads[axis];
  }
  return plain;
}

}  // namespace

LaunchShape LaunchShape::of(const hal::Batch& batch, std::span<const std::uint32_t> layers) {
  const hal::Command& first = batch.commands[layers[0]];
  LaunchShape shape = {first.op, first.groups, static_cast<std::uint32_t>(layers.size())};
  for (const std::uint32_t index : layers.subspan(1)) {
    for (std::size_t axis = 0; axis < 2; ++axis) {
      shape.groups[axis] = std::max(shape.groups[axis], batch.commands[index].groups[axis]);
    }
  }
  return shape;
}

TransferDispatch TransferDispatch::of(hal::Op op, const std::byte* data, bool loops) {
  hal::Transfer transfer;
  std::memcpy(&transfer, data, sizeof transfer);
  const TransferLaunch launch(
      transfer, {data + sizeof transfer, op == hal::Op::fill ? transfer.pattern_bytes : 0},
      TransferLaunch::Cells::quads);
  const std::uint64_t groups =
      loops ? std::min(launch.groups(), kMostTransferGroups) : launch.groups();
  const auto rows = static_cast<std::uint32_t>(divide_up(groups, kMostTransferGroups));
  const auto columns = static_cast<std::uint32_t>(divide_up(groups, rows));
  return {launch.block(columns, rows), {columns, rows, 1}};
}

// For speed, `pointers_` and `blocks_` are set only as far as the kernel reads them.
Launch::Launch(const Function& function, const LaunchShape& shape, const std::byte* data,
               Address stamp)
    : stamp_(stamp) {
  if (shape.layers > 1) {
    std::memcpy(blocks_.data(), data, std::size_t{shape.layers} * function.block_bytes);
    data = blocks_.data();
  }
  point_to(function, shape, data);
}

Launch::Launch(const Function& function, const hal::Batch& batch,
               std::span<const std::uint32_t> layers, Address stamp)
    : stamp_(stamp) {
  const std::byte* data = batch.data(batch.commands[layers[0]]);
  if (layers.size() > 1) {
    for (std::size_t layer = 0; layer < layers.size(); ++layer) {
      std::memcpy(&blocks_[layer * function.block_bytes], batch.data(batch.commands[layers[layer]]),
                  function.block_bytes);
    }
    data = blocks_.data();
  }
  point_to(function, LaunchShape::of(batch, layers), data);
}

Launch::Launch(const Function& transfer, Address stamp) : stamp_(stamp) {
  const TransferBlock nothing = {.header = {.threads = {1, 1, 1}}};
  std::memcpy(blocks_.data(), &nothing, sizeof nothing);
  point_to(transfer, {hal::Op::dispatch, {1, 1, 1}}, blocks_.data());
  kernel_.group_size[0] = 1;
}

void Launch::point_to(const Function& function, const LaunchShape& shape, const std::byte* data) {
  GroupCounts groups = shape.groups;
  if (shape.op != hal::Op::dispatch) {
    static_assert(sizeof(TransferBlock) <= sizeof blocks_);
    const TransferDispatch transfer =
        TransferDispatch::of(shape.op, data, function.context().platform.transfer_loops);
    std::memcpy(blocks_.data(), &transfer.block, sizeof transfer.block);
    groups = transfer.groups;
    data = blocks_.data();
  }
  for (std::size_t index = 0; index < function.offsets.size(); ++index) {
    pointers_[index] = const_cast<std::byte*>(data + function.offsets[index]);
  }
  if (function.takes_stamp) pointers_[1] = &stamp_;
  if (function.takes_settled) pointers_[2] = &settled_;
  context_ = &function.context();
  kernel_ = {function.handle, groups, function.group_size, function.shared_bytes, pointers_.data()};
  if (shape.layers > 1) {
    kernel_.function = function.layered_twin;
    kernel_.groups[2] = shape.layers;
  } else if (function.plain_twin != nullptr && stamp_ == 0 && suits_twin(function, groups, data)) {
    kernel_.function = function.plain_twin;
  }
}

}  // namespace plait::cuda_like
