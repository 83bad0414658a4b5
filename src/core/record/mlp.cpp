// Lays a layer out as src/compiler/slang/mlp.slang reads it. The portable rows are there even with
// cooperative vectors, so that a bundle without code for those still runs.
#include "core/record/mlp.hpp"

#include <cstring>

#include <plait/device.hpp>
#include <plait/hal/matrices.hpp>
#include <plait/mlp.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "core/common/internal.hpp"
#include "core/state/device_state.hpp"

namespace plait {
namespace {

constexpr std::size_t kBlock = 64, kOctet = 8, kMatrixAlignment = 64;

std::string layer_name(DType dtype, std::size_t inputs, std::size_t outputs) {
  return text("an {} layer of {} inputs and {} outputs", to_string(dtype), inputs, outputs);
}

void check_shape(std::size_t weights, std::size_t biases, std::size_t inputs, std::size_t outputs) {
  if (inputs == 0 || outputs == 0 || inputs > kMaxMlpWidth || outputs > kMaxMlpWidth) {
    fail(Errc::invalid_argument,
         "upload_mlp: a layer has 1 to {} inputs and outputs, not {} inputs and {} outputs",
         kMaxMlpWidth, inputs, outputs);
  }
  if (weights != inputs * outputs || biases != outputs) {
    fail(Errc::invalid_argument,
         "upload_mlp: {} inputs and {} outputs take {} weights and {} biases, but got {} and {}",
         inputs, outputs, inputs * outputs, outputs, weights, biases);
  }
}

template <class T>
std::vector<T> portable_rows(std::span<const T> weights, std::span<const T> biases,
                             std::size_t inputs, std::size_t outputs) {
  check_shape(weights.size(), biases.size(), inputs, outputs);
  const std::size_t blocks = divide_up(outputs, kBlock);
  const std::size_t row = divide_up(outputs, kOctet * blocks) * kOctet * blocks;
  std::vector<T> rows((inputs + 1) * row, T(0));
  for (std::size_t output = 0; output < outputs; ++output) {
    rows[output] = biases[output];
    for (std::size_t input = 0; input < inputs; ++input) {
      rows[(input + 1) * row + output] = weights[output * inputs + input];
    }
  }
  return rows;
}

void append_matrix(std::vector<f16>& rows, std::span<const std::byte> matrix) {
  constexpr std::size_t kStep = kMatrixAlignment / sizeof(f16);
  const std::size_t start = round_up(rows.size(), kStep);
  rows.resize(start + divide_up(matrix.size(), kMatrixAlignment) * kStep, f16(0));
  std::memcpy(&rows[start], matrix.data(), matrix.size());
}

template <class T>
MlpLayer layer_of(const Device& device, DType dtype, const std::vector<T>& rows, std::size_t inputs,
                  std::size_t outputs) {
  return detail::Internal::layer<MlpLayer>(
      device.buffer_from(rows, {.label = "a neural layer"}).reinterpret(dtype),
      {static_cast<std::uint32_t>(inputs), static_cast<std::uint32_t>(outputs)});
}

}  // namespace

MlpLayer Device::upload_mlp(std::span<const float> weights, std::span<const float> biases,
                            std::size_t inputs, std::size_t outputs) const {
  return layer_of(*this, DType::f32, portable_rows(weights, biases, inputs, outputs), inputs,
                  outputs);
}

MlpLayer Device::upload_mlp(std::span<const f16> weights, std::span<const f16> biases,
                            std::size_t inputs, std::size_t outputs) const {
  if (!supports(Feature::float16)) state_->refuse_feature("upload_mlp: f16", Feature::float16);
  std::vector<f16> rows = portable_rows(weights, biases, inputs, outputs);
  if (state_->traits.target.format == hal::Format::host) {
    return layer_of(*this, DType::f16, std::vector<float>(rows.begin(), rows.end()), inputs,
                    outputs);
  }
  if (const void* family = state_->backend->family(hal::Matrices::kName)) {
    append_matrix(rows,
                  static_cast<const hal::Matrices*>(family)->convert(weights, outputs, inputs));
  }
  return layer_of(*this, DType::f16, rows, inputs, outputs);
}

MlpLayer Device::upload_mlp(const AnyBuffer& weights, const AnyBuffer& biases, std::size_t inputs,
                            std::size_t outputs) const {
  const DType dtype = weights.dtype();
  if (dtype != biases.dtype() || (dtype != DType::f16 && dtype != DType::f32)) {
    fail(Errc::invalid_argument,
         "upload_mlp: weights and biases must both be f16 or both be f32, not {} and {}",
         to_string(dtype), to_string(biases.dtype()));
  }
  check_shape(weights.size(), biases.size(), inputs, outputs);
  if (weights.shape().size() != 1 && weights.shape() != Shape{outputs, inputs}) {
    fail(Errc::invalid_argument,
         "upload_mlp: the weights have shape {}, not [outputs, inputs] = {}",
         to_string(weights.shape()), to_string(Shape{outputs, inputs}));
  }
  return dtype == DType::f16
             ? upload_mlp(weights.as<f16>().read(), biases.as<f16>().read(), inputs, outputs)
             : upload_mlp(weights.as<float>().read(), biases.as<float>().read(), inputs, outputs);
}

std::string detail::layer_mismatch(const Parameter& parameter, const ArgView& arg) {
  const auto wanted = [&] {
    if (parameter.inputs == 0) return std::string("a buffer");
    return layer_name(parameter.dtype, parameter.inputs, parameter.outputs);
  };
  if ((arg.flags & kLayer) == 0) {
    return text("takes {} from upload_mlp, but got a {}", wanted(),
                arg.buffer != nullptr ? "buffer" : "value");
  }
  if (!*arg.buffer) return "got an empty handle";
  std::array<std::uint32_t, 2> shape = {};
  std::memcpy(&shape, arg.value, sizeof shape);
  const auto [inputs, outputs] = shape;
  const DType dtype = arg.buffer->dtype();
  if (dtype == parameter.dtype && inputs == parameter.inputs && outputs == parameter.outputs) {
    return {};
  }
  return text("takes {}, but got {}", wanted(), layer_name(dtype, inputs, outputs));
}

}  // namespace plait
