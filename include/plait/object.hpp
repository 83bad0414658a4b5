#pragma once

#include <plait/buffer.hpp>

namespace plait::detail {

/// What textures, samplers and acceleration structures have in common: each is a counted handle
/// that can be an argument.
class ObjectHandle {
 public:
  explicit operator bool() const { return allocation_.get() != nullptr; }

 private:
  friend struct Internal;
  AllocationHandle allocation_;
  const void* part_ = nullptr;  // Which view of the allocation it is. The allocation owns that.
};

}  // namespace plait::detail
