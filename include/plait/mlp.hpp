// Layers of small neural networks, which a shader evaluates for each thread.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <plait/arg.hpp>
#include <plait/buffer.hpp>
#include <plait/dtype.hpp>

namespace plait {

inline constexpr std::size_t kMaxMlpWidth = 512;  ///< Of a layer's inputs, and of its outputs.

/// A counted handle to one dense layer, from Device::upload_mlp. It never changes. It is the
/// argument for a parameter `MlpLayer<T, Inputs, Outputs>` of its own type and shape.
class MlpLayer {
 public:
  MlpLayer() = default;

  DType dtype() const { return storage_.dtype(); }
  std::size_t inputs() const { return shape_[0]; }
  std::size_t outputs() const { return shape_[1]; }
  explicit operator bool() const { return static_cast<bool>(storage_); }

 private:
  friend struct detail::Internal;
  friend struct ArgView;

  ArgView view() const {
    return {&storage_, &shape_, sizeof shape_, DType::opaque, detail::kLayer, {}};
  }

  AnyBuffer storage_;
  std::array<std::uint32_t, 2> shape_ = {};
};

}  // namespace plait
