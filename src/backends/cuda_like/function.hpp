#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include <plait/hal/kernel.hpp>

#include "backends/cuda_like/context.hpp"

namespace plait::cuda_like {

/// A loaded kernel. Cached graphs share it, so it may outlive the Kernel that it was loaded for.
class Function {
 public:
  /// Throws as hal::Device::create_kernel does.
  Function(std::shared_ptr<Context> context, const hal::Artifact& artifact);

  const Context& context() const { return *context_; }

  NativeFunction handle = nullptr;
  /// If it has them; see base/cuda_target.hpp.
  NativeFunction plain_twin = nullptr, layered_twin = nullptr;
  std::uint32_t most_layers = 1;  ///< Of one launch.
  std::uint32_t block_bytes;
  std::array<std::uint32_t, 3> group_size;
  std::uint32_t shared_bytes;
  std::vector<std::uint32_t> offsets = {0};  ///< Where each parameter lies in a command's data.
  /// Early launches are on, and this kernel waits for its predecessor before it touches memory.
  bool waits_at_entry;
  /// Its second parameter is the address of a stamp; see stamps.hpp. Older bundles lack that.
  bool takes_stamp = false;
  bool takes_settled = false;  ///< Its third says what to prefetch; see settled.hpp. Likewise.
  mutable std::atomic<bool> is_kept = false;  ///< By its device's UnfencedLaunches.

  /// Whether a launch with this many layers stores its own stamp.
  bool stamps(std::size_t layers) const { return takes_stamp && layers == 1; }

 private:
  void match_parameters(const hal::Artifact& artifact, const std::vector<std::size_t>& sizes);
  void check_limits(const hal::Artifact& artifact);

  std::shared_ptr<Context> context_;
  std::shared_ptr<OpaqueModule> module_;
};

class Kernel final : public hal::Kernel {
 public:
  Kernel(std::shared_ptr<Context> context, std::shared_ptr<const hal::Artifact> source)
      : hal::Kernel(std::move(source)),
        function(std::make_shared<const Function>(std::move(context), artifact())) {}

  const std::shared_ptr<const Function> function;
};

}  // namespace plait::cuda_like
