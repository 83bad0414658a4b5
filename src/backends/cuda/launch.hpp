// One command as the arguments of a kernel launch, whether that goes to a stream or into a graph.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <plait/hal/batch.hpp>

#include "backends/common/built_ins.hpp"
#include "backends/cuda/function.hpp"

namespace plait::cuda {

/// A Launch points into itself and into the command's data, so the data must outlive it.
class Launch {
 public:
  /// A function that takes a stamp stores the time of its start at `stamp`, unless that is zero.
  Launch(const Function& function, const hal::Command& command, const std::byte* data,
         CUdeviceptr stamp = 0);
  /// A launch of the transfer kernel that moves nothing, and only stores its time at `stamp`.
  Launch(const Function& transfer, CUdeviceptr stamp);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  const CUDA_KERNEL_NODE_PARAMS* node() const { return &node_; }
  /// With `early`, it may start before the stream's last kernel has ended.
  void enqueue(CUstream stream, bool early) const;

 private:
  CUDA_KERNEL_NODE_PARAMS node_;
  std::array<void*, kMaxArguments + 1> pointers_;
  TransferBlock transfer_block_;
  CUdeviceptr stamp_;
};

class LoopCache;
class StampPool;

/// Finds the function for a dispatch, a copy or a fill.
struct Functions {
  std::shared_ptr<const Function> transfer;
  std::shared_ptr<LoopCache> loops = {};
  /// Where graphs get their stamps. Null unless the device is profiled.
  std::shared_ptr<StampPool> stamps = {};
  std::shared_ptr<StampPool> relays = {};  ///< Where they get their relays of reports.

  const std::shared_ptr<const Function>& of(const hal::Command& command) const {
    return command.kernel != nullptr ? static_cast<const Kernel*>(command.kernel)->function
                                     : transfer;
  }
};

}  // namespace plait::cuda
