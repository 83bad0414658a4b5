#include "backends/cuda/launch.hpp"

#include <cstring>

#include "base/math.hpp"

namespace plait::cuda {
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

// For speed, `pointers_` and `transfer_block_` are set only as far as the launch reads them.
Launch::Launch(const Function& function, const hal::Command& command, const std::byte* data,
               CUdeviceptr stamp)
    : stamp_(stamp) {
  std::array<std::uint32_t, 3> groups = command.groups;
  if (command.op != hal::Op::dispatch) {
    hal::Transfer transfer;
    std::memcpy(&transfer, data, sizeof transfer);
    const TransferLaunch launch(
        transfer,
        {data + sizeof transfer, command.op == hal::Op::fill ? transfer.pattern_bytes : 0},
        TransferLaunch::Cells::quads);
    const std::uint64_t rows = divide_up(launch.groups(), kMostTransferGroups);
    groups = {static_cast<std::uint32_t>(divide_up(launch.groups(), rows)),
              static_cast<std::uint32_t>(rows), 1};
    transfer_block_ = launch.block(groups[0], groups[1]);
    data = reinterpret_cast<const std::byte*>(&transfer_block_);
  }
  for (std::size_t index = 0; index < function.offsets.size(); ++index) {
    pointers_[index] = const_cast<std::byte*>(data + function.offsets[index]);
  }
  if (function.takes_stamp) pointers_[1] = &stamp_;
  const auto& size = function.group_size;
  node_ = {function.handle,       groups[0],        groups[1], groups[2], size[0], size[1], size[2],
           function.shared_bytes, pointers_.data(), nullptr,   nullptr,   nullptr};
  if (function.plain_twin != nullptr && stamp == 0 && suits_twin(function, groups, data)) {
    node_.func = function.plain_twin;
  }
}

Launch::Launch(const Function& transfer, CUdeviceptr stamp)
    : node_{transfer.handle, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr, nullptr},
      pointers_{&transfer_block_, &stamp_},
      transfer_block_{},
      stamp_(stamp) {
  node_.kernelParams = pointers_.data();
}

void Launch::enqueue(CUstream stream, bool early) const {
  CUlaunchAttribute overlap = {};
  overlap.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  overlap.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig config = {
      node_.gridDimX,  node_.gridDimY,       node_.gridDimZ, node_.blockDimX, node_.blockDimY,
      node_.blockDimZ, node_.sharedMemBytes, stream,         &overlap,        early ? 1U : 0U};
  check(driver().cuLaunchKernelEx(&config, node_.func, node_.kernelParams, nullptr),
        "launching a kernel");
}

}  // namespace plait::cuda
