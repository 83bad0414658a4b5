// The core's way into the public handles.
#pragma once

#include <utility>

#include <plait/buffer.hpp>
#include <plait/grid.hpp>
#include <plait/object.hpp>

namespace plait::detail {

[[noreturn]] void refuse_empty(const char* type);

struct Internal {
  /// Throws invalid_argument for an empty handle.
  template <class Handle>
  static const auto& state(const Handle& handle, const char* type) {
    if (!handle.state_) refuse_empty(type);
    return handle.state_;
  }
  template <class Handle, class State>
  static Handle make(State state) {
    Handle handle;
    handle.state_ = std::move(state);
    return handle;
  }

  static Allocation& allocation(const AnyBuffer& buffer) {
    if (!buffer) refuse_empty("buffer");
    return *buffer.allocation_.get();
  }
  static const Layout& layout(const AnyBuffer& buffer) {
    if (!buffer) refuse_empty("buffer");
    return buffer.layout_;
  }
  static AnyBuffer buffer(AllocationHandle allocation, const Layout& layout) {
    return {std::move(allocation), layout};
  }

  /// Null for an empty handle.
  static Allocation* allocation(const ObjectHandle& object) { return object.allocation_.get(); }
  static const void* part(const ObjectHandle& object) { return object.part_; }
  template <class Handle>
  static Handle object(AllocationHandle allocation, const void* part = nullptr) {
    Handle handle;
    handle.allocation_ = std::move(allocation);
    handle.part_ = part;
    return handle;
  }

  template <class Layer>
  static Layer layer(AnyBuffer storage, std::array<std::uint32_t, 2> shape) {
    Layer result;
    result.storage_ = std::move(storage);
    result.shape_ = shape;
    return result;
  }

  static const auto& extent(const Grid& grid) { return grid.extent_; }
  static bool in_groups(const Grid& grid) { return grid.in_groups_; }
  template <class G>
  static auto& counts(G& grid) {
    return grid.counts_;
  }

  template <class D, class Gate, class S>
  static D deferred(Gate gate, S submission) {
    D result;
    result.gate_ = std::move(gate);
    result.submission_ = std::move(submission);
    return result;
  }
};

}  // namespace plait::detail
