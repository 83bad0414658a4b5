#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "core/state/allocation.hpp"

namespace plait::detail {

/// The temporaries of one recording. Their objects are kept for its next list, so that making a
/// temporary allocates nothing in the steady state.
class TemporaryPool {
 public:
  /// `list` is the recording's serial.
  AllocationHandle make(const std::shared_ptr<DeviceState>& device, std::uint64_t list,
                        std::size_t bytes);
  /// Call it once the recording holds none of them. Those that a user still has go their own way.
  void take_back() noexcept;
  std::size_t capacity_bytes() const { return all_.size() * sizeof(Allocation); }

 private:
  std::vector<std::unique_ptr<Allocation>> all_;
  std::size_t in_use_ = 0;  // The first so many. The pool has a hold on each.
};

}  // namespace plait::detail
