// One launch of a kernel and its arguments, whether that goes to a stream or into a graph.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <plait/hal/batch.hpp>

#include "backends/common/built_ins.hpp"
#include "backends/cuda_like/function.hpp"
#include "backends/cuda_like/merging.hpp"
#include "base/cuda_target.hpp"

namespace plait::cuda_like {

/// What a launch runs, apart from its data.
struct LaunchShape {
  /// Of the launch that runs these commands as its layers.
  static LaunchShape of(const hal::Batch& batch, std::span<const std::uint32_t> layers);

  hal::Op op = hal::Op::none;
  GroupCounts groups = {};  ///< Of one layer.
  std::uint32_t layers = 1;
};

/// A copy or a fill as a dispatch of the transfer kernel.
struct TransferDispatch {
  /// `data` is the command's, and `loops` is Platform::transfer_loops.
  static TransferDispatch of(hal::Op op, const std::byte* data, bool loops = false);

  TransferBlock block;
  GroupCounts groups;
};

/// A Launch points into itself and into the data, so the data must outlive it.
class Launch {
 public:
  /// `data` has that of each layer's command, one after another. A function that takes a stamp
  /// stores the time of its start at `stamp`, unless that is zero.
  Launch(const Function& function, const LaunchShape& shape, const std::byte* data,
         Address stamp = 0);
  /// Of these commands of the batch.
  Launch(const Function& function, const hal::Batch& batch, std::span<const std::uint32_t> layers,
         Address stamp);
  /// A launch of the transfer kernel that moves nothing, and only stores its time at `stamp`.
  Launch(const Function& transfer, Address stamp);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  /// Takes what SettledReads gives.
  void prefetch(std::uint32_t settled) { settled_ = settled; }
  /// Uses the function's plain twin, which the grid must suit.
  void release_only_by_ending(const Function& function) { kernel_.function = function.plain_twin; }
  const KernelLaunch& kernel() const { return kernel_; }
  /// With `early`, it may start before the stream's last kernel has ended.
  void enqueue(NativeStream stream, bool early) const { context_->launch(kernel_, stream, early); }

 private:
  void point_to(const Function& function, const LaunchShape& shape, const std::byte* data);

  const Context* context_;
  KernelLaunch kernel_;
  std::array<void*, kMaxArguments + 1> pointers_;
  Address stamp_;
  std::uint32_t settled_ = 0;
  // A transfer's block, or those of the layers. The driver reads a whole table.
  alignas(16) std::array<std::byte, kCudaTableBytes> blocks_;
};

class StampPool;
struct Functions;

/// Runs loops without the host, where the runtime can. Thread-safe. The context must be current.
class LoopLauncher {
 public:
  virtual ~LoopLauncher() = default;

  virtual bool can_hold(const hal::Batch& batch, const hal::Graph& body) const = 0;
  /// `loop` is a node of the batch's graph, whose body it can hold.
  virtual void launch(const Batch& batch, std::uint32_t loop, const Functions& functions,
                      NativeStream stream) = 0;
};

/// Finds the function for a dispatch, a copy or a fill.
struct Functions {
  std::shared_ptr<const Function> transfer;
  std::shared_ptr<LoopLauncher> loops = {};
  /// Where graphs get their stamps. Null unless the device is profiled.
  std::shared_ptr<StampPool> stamps = {};
  /// Where they get their relays of reports, and loops their state.
  std::shared_ptr<StampPool> relays = {};

  const std::shared_ptr<const Function>& of(const hal::Command& command) const {
    return command.kernel != nullptr ? static_cast<const Kernel*>(command.kernel)->function
                                     : transfer;
  }
};

}  // namespace plait::cuda_like
