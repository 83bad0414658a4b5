// A network of four 64-wide f16 layers at every pixel of a 1080p picture.
#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "embedded/neural.hpp"
#include "embedded/torch_mlp.hpp"
#include "peers.hpp"

namespace plait::bench::neural_rows {
namespace {

constexpr std::size_t kColumns = 1920, kRows = 1080, kPixels = kColumns * kRows;
constexpr std::size_t kWidth = 64, kLayers = 4;
constexpr double kOperations = 2.0 * kWidth * kWidth * kLayers * kPixels;

class Network {
 public:
  explicit Network(const Device& device)
      : device_(device),
        shade_(device.compile(embedded::neural()).kernel("shade")),
        pixels_(device.buffer<float>(4 * kPixels)) {
    std::mt19937 random(1);
    std::uniform_real_distribution<float> number(-0.3F, 0.3F);
    for (Layer& layer : layers_) {
      for (f16& weight : layer.weights) weight = number(random);
      for (f16& bias : layer.biases) bias = number(random);
      layer.uploaded = device.upload_mlp(layer.weights, layer.biases, kWidth, kWidth);
    }
  }

  /// From recording to completion.
  double milliseconds() const {
    const auto frame = [&] {
      auto list = device_.commands();
      list.dispatch(shade_, threads(kPixels), layers_[0].uploaded, layers_[1].uploaded,
                    layers_[2].uploaded, layers_[3].uploaded, pixels_);
      list.submit().wait();
    };
    const double time = medians({frame})[0] / 1000;
    const std::vector<float> pixels = pixels_.read();
    for (std::size_t id = 0; id < kPixels; id += 4099) {
      const std::array<double, 4> expected = reference(id);
      for (std::size_t i = 0; i < 4; ++i) {
        require(std::abs(pixels[4 * id + i] - expected[i]) < 0.03, "a pixel of the network");
      }
    }
    return time;
  }

 private:
  struct Layer {
    std::array<f16, kWidth * kWidth> weights;
    std::array<f16, kWidth> biases;
    MlpLayer uploaded;
  };

  std::array<double, 4> reference(std::size_t id) const {
    const auto real = [](std::size_t whole) { return static_cast<double>(whole); };
    const double u = real(id % kColumns) / kColumns, v = real(id / kColumns) / kRows;
    std::array<double, kWidth> x = {}, y = {};
    for (std::size_t i = 0; i < kWidth; ++i) {
      x[i] = u * (real(i % 8) - 3.5) / 4 + v * (real(i / 8) - 3.5) / 4;
    }
    for (const Layer& layer : layers_) {
      for (std::size_t row = 0; row < kWidth; ++row) {
        y[row] = layer.biases[row];
        for (std::size_t i = 0; i < kWidth; ++i) y[row] += x[i] * layer.weights[row * kWidth + i];
      }
      std::transform(y.begin(), y.end(), x.begin(), [](double sum) { return std::max(sum, 0.0); });
    }
    std::array<double, 4> sums = {};
    for (std::size_t i = 0; i < kWidth; ++i) sums[i % 4] += y[i];
    return sums;
  }

  Device device_;
  Kernel shade_;
  Buffer<float> pixels_;
  std::array<Layer, kLayers> layers_ = {};
};

void run(const Device& device) {
  if (device.info().software || !device.supports(Feature::float16)) return;
  const Device portable = Device::open(device.info().id, {.capabilities = Capability::serial});
  report({.name = "4 layers of 64 at 1080p, portable, 10 TFLOP/s",
          .unit = "ms",
          .plait = Network(portable).milliseconds(),
          .target = below(kOperations / 10e12 * 1000)});
  if (!device.supports(Feature::cooperative_vectors)) return;
  report_against_peer({"4 layers of 64 at 1080p, cooperative vectors", "ms",
                       Network(device).milliseconds(), "PyTorch, batched", 0, faster(1.5)},
                      embedded::torch_mlp(), "milliseconds(" + std::to_string(kPixels) + ")");
}

const Group cuda("cuda", "neural", run), vulkan("vulkan", "neural", run),
    webgpu("webgpu", "neural", run);

}  // namespace
}  // namespace plait::bench::neural_rows
