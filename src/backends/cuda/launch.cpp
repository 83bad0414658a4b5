#include "backends/cuda/launch.hpp"

#include <algorithm>
#include <cstring>

#include "base/math.hpp"

namespace plait::cuda {
namespace {

TransferWords in_words(const hal::Transfer& transfer, const std::byte* pattern) {
  TransferWords job = {};
  job.from = transfer.from;
  job.to = transfer.to;
  job.rank = transfer.rank;
  job.extent = transfer.extent;
  job.from_stride = transfer.from_stride;
  job.to_stride = transfer.to_stride;
  if (const std::uint32_t given = transfer.pattern_bytes; given != 0) {
    job.pattern_bytes = 16 % given == 0 ? 16 : given;
    for (std::size_t at = 0; at < job.pattern_bytes; ++at) job.pattern[at] = pattern[at % given];
  }
  std::uint64_t bits =
      16 | job.from | job.to | job.pattern_bytes | (job.rank != 0 ? transfer.run : 0);
  for (std::uint32_t axis = 0; axis < job.rank; ++axis)
    bits |= job.from_stride[axis] | job.to_stride[axis];
  job.word_bytes = static_cast<std::uint32_t>(bits & (0 - bits));
  if (job.word_bytes == 8) job.word_bytes = 4;
  job.words_in_run = transfer.run / job.word_bytes;
  job.words = job.words_in_run * transfer.runs();
  job.tail_bytes = static_cast<std::uint32_t>(transfer.run % job.word_bytes);
  return job;
}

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

// For speed, `pointers_` and `words_` are set only as far as the launch reads them.
Launch::Launch(const Function& function, const hal::Command& command, const std::byte* data,
               CUdeviceptr stamp)
    : stamp_(stamp) {
  std::array<std::uint32_t, 3> groups = command.groups;
  if (command.op != hal::Op::dispatch) {
    hal::Transfer transfer;
    std::memcpy(&transfer, data, sizeof transfer);
    words_ = in_words(transfer, data + sizeof transfer);
    data = reinterpret_cast<const std::byte*>(&words_);
    groups = {static_cast<std::uint32_t>(
                  divide_up(words_.words + words_.tail_bytes, function.group_size[0])),
              1, 1};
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
      pointers_{&words_, &stamp_},
      words_{},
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
