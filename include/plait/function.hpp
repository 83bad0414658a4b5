// Plain Slang functions, applied to each element of arrays. See docs/functions.md.
//
// A result or an `inout` argument may be the very same view as an array that is read element by
// element. Any other overlap with what is written is refused, unless a buffer is marked aliased, or
// both are accumulating. A parameter may not be a struct that holds a resource.
//
// Neighbouring axes are merged where the strides allow it, and a merged axis has fewer than 2^32
// elements. A call is not fused if more than three axes are left, or if the lanes of its vectors
// are not neighbours. The gradient of a broadcast argument first takes a temporary of the call's
// whole shape.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <plait/api.hpp>
#include <plait/arg.hpp>
#include <plait/commands.hpp>
#include <plait/device.hpp>

namespace plait {
namespace detail {
class FunctionState;
}

/// Stands for an array of that shape in which each element holds its own indices, first axis first.
struct Indices {
  Shape shape;
};

/// A buffer, a value or Indices, which must outlive it.
struct FunctionArg {
  FunctionArg() = default;
  FunctionArg(const Indices& given) : view{}, indices(&given) {}
  template <class T>
  FunctionArg(const T& given) : view(ArgView::of(given)), indices(nullptr) {}

  ArgView view;
  const Indices* indices;
};

/// A parameter or a result of a Function.
struct FunctionParameter {
  /// As a kernel's parameter of its type. One with an `access`, such as a Tensor, is passed whole.
  Parameter declared;
  /// If all its numbers have one type: that, and the last axes that they take in a view of numbers.
  /// Those are none for a scalar, [3] for a float3, and [6] for a struct of two of them.
  DType number = DType::opaque;
  Shape lanes = {};
  bool written = false;         ///< It is `inout`, or a buffer or tensor that is written.
  bool differentiable = false;  ///< It has a gradient.
};

/// A counted handle, safe to use from any thread. A call compiles a kernel if its arguments are
/// values, dense and strided in a new way.
class PLAIT_API Function {
 public:
  std::string_view name() const;
  const Device& device() const;
  std::span<const FunctionParameter> parameters() const;  ///< All but those that are `out`.
  std::span<const FunctionParameter> results() const;     ///< What it returns, and then those.
  bool differentiable() const;
  /// The same function for another device.
  Function on(const Device& device) const;
  explicit operator bool() const { return state_ != nullptr; }

  /// Records a call of a function with one result, and returns a new buffer for that.
  template <class... Args>
  AnyBuffer operator()(Commands& list, const Args&... args) const {
    const std::array<FunctionArg, sizeof...(Args)> all = {FunctionArg(args)...};
    AnyBuffer result = new_result(all);
    record(list, all, {&result, 1});
    return result;
  }
  /// The same, into the given view.
  template <class... Args>
  std::size_t into(const AnyBuffer& result, Commands& list, const Args&... args) const {
    return record(list, std::array<FunctionArg, sizeof...(Args)>{FunctionArg(args)...},
                  {&result, 1});
  }

  /// What the arguments broadcast to. It counts elements, so it lacks their lanes.
  Shape shape_of(std::span<const FunctionArg> args) const;
  /// Records one dispatch, and returns its index. The arguments broadcast to the results.
  std::size_t record(Commands& list, std::span<const FunctionArg> args,
                     std::span<const AnyBuffer> results) const;
  /// Given the gradient of each result, overwrites that of each argument, summed over the axes
  /// along which that was broadcast. An empty handle stands for zero, and for a gradient that is
  /// not wanted.
  void record_gradients(Commands& list, std::span<const FunctionArg> args,
                        std::span<const AnyBuffer> result_gradients,
                        std::span<const AnyBuffer> gradients) const;

 private:
  friend struct detail::Internal;
  AnyBuffer new_result(std::span<const FunctionArg> args) const;

  std::shared_ptr<detail::FunctionState> state_;
};

}  // namespace plait
