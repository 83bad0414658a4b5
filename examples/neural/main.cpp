// Paints a picture by running a small network at every pixel. The network is not trained: its
// weights are random, and each seed gives another picture.
#include <fmt/base.h>

#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <exception>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include <plait/plait.hpp>

#include "embedded/neural_kernels.hpp"
#include "picture.hpp"

namespace {

constexpr const char* kUsage =
    R"(Usage: plait-neural [-o FILE.png] [--size WxH] [--seed N] [--half] [--device ID]

  -o FILE.png  where the picture goes (default: neural.png)
  --size WxH   up to 16384x16384 (default: 1280x720)
  --seed N     of the weights (default: 2)
  --half       use f16 layers, and so cooperative vectors where the device has them
  --device ID  as `plait devices` lists it (default: the best)
)";

struct Options {
  std::string output = "neural.png", device = "auto";
  std::int32_t width = 1280, height = 720;
  std::uint32_t seed = 2;
  bool half = false, help = false;
};

Options parse_options(int argc, char** argv) {
  Options options;
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    if (word == "--half" || word == "--help" || word == "-h") {
      (word == "--half" ? options.half : options.help) = true;
      continue;
    }
    if (word != "-o" && word != "--device" && word != "--size" && word != "--seed") {
      throw std::runtime_error("unexpected argument '" + word + "'; see --help");
    }
    if (++i == argc) throw std::runtime_error(word + " needs a value");
    std::istringstream value(argv[i]);
    bool valid = true;
    if (word == "--size") {
      const auto fits = [](std::int32_t extent) { return extent >= 1 && extent <= 16384; };
      valid = value >> options.width && value.get() == 'x' && value >> options.height &&
              value.eof() && fits(options.width) && fits(options.height);
    } else if (word == "--seed") {
      valid = value >> options.seed && value.eof();
    } else {
      (word == "-o" ? options.output : options.device) = argv[i];
    }
    if (!valid) throw std::runtime_error(word + " cannot be '" + argv[i] + "'; see --help");
  }
  return options;
}

// A `gain` of 1 keeps the variance of the layer's input. More makes for a busier picture.
template <class T>
plait::MlpLayer random_layer(const plait::Device& device, std::mt19937& random, std::size_t inputs,
                             std::size_t outputs, float gain) {
  const auto draw = [&](std::size_t count, float bound) {
    std::vector<T> numbers(count);
    for (T& number : numbers) number = bound * (static_cast<float>(random()) * 0x1p-31F - 1);
    return numbers;
  };
  const auto weights = draw(inputs * outputs, gain * std::sqrt(3 / static_cast<float>(inputs)));
  const auto biases = draw(outputs, 0.3F);
  return device.upload_mlp(weights, biases, inputs, outputs);
}

void run(const Options& options) {
  const auto device = plait::Device::open(options.device);
  const auto paint = device.compile(plait::embedded::neural_kernels())
                         .kernel(options.half ? "paint<half>" : "paint<float>");
  std::mt19937 random(options.seed);
  const auto make = options.half ? random_layer<plait::f16> : random_layer<float>;
  const std::array layers = {make(device, random, 4, 32, 1.1F), make(device, random, 32, 32, 2.2F),
                             make(device, random, 32, 32, 2.6F), make(device, random, 32, 32, 2.2F),
                             make(device, random, 32, 2, 1)};
  const auto pixels = device.buffer<std::uint32_t>(
      static_cast<std::size_t>(options.width) * options.height, {.zeroed = false});

  auto list = device.commands();
  list.dispatch(paint, plait::threads(options.width, options.height), layers[0], layers[1],
                layers[2], layers[3], layers[4], pixels, std::array{options.width, options.height});
  device.synchronize();  // So that the uploads are not timed.
  const auto start = std::chrono::steady_clock::now();
  list.submit().wait();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;

  write_png({options.width, options.height, pixels.read()}, options.output);
  fmt::print("device: {} ({})\n", device.info().id, device.info().adapter);
  fmt::print("time:   {:.2f} ms\n", time.count());
  fmt::print("wrote:  {} ({} x {})\n", options.output, options.width, options.height);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const Options options = parse_options(argc, argv);
    options.help ? fmt::print("{}", kUsage) : run(options);
  } catch (const std::exception& error) {
    fmt::print(stderr, "plait-neural: {}\n", error.what());
    return 1;
  }
}
