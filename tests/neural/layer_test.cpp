#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>

#include <plait/bundle.hpp>

#include "conformance/fixture.hpp"
#include "embedded/layers.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Neural);

using Numbers = std::vector<double>;

template <class T>
std::vector<T> draw(std::mt19937& random, std::size_t count, float bound) {
  std::uniform_real_distribution<float> number(-bound, bound);
  std::vector<T> numbers(count);
  for (T& one : numbers) one = number(random);
  return numbers;
}

template <class T>
struct Dense {
  Dense(const Device& device, std::mt19937& random, std::size_t inputs, std::size_t outputs)
      : weights(draw<T>(random, inputs * outputs, std::sqrt(3 / static_cast<float>(inputs)))),
        biases(draw<T>(random, outputs, 0.5F)),
        layer(device.upload_mlp(weights, biases, inputs, outputs)) {}

  Numbers apply(const Numbers& x, double (*activation)(double)) const {
    Numbers y;
    for (std::size_t row = 0; row < biases.size(); ++row) {
      double sum = static_cast<float>(biases[row]);
      for (std::size_t i = 0; i < x.size(); ++i) {
        sum += x[i] * static_cast<float>(weights[row * x.size() + i]);
      }
      y.push_back(activation(sum));
    }
    return y;
  }

  std::vector<T> weights, biases;
  MlpLayer layer;
};

template <class T>
void expect_reference(const Device& device, const Kernel& network, double tolerance) {
  constexpr std::size_t kThreads = 101;
  std::mt19937 random(7);
  const Dense<T> a(device, random, 5, 70), b(device, random, 70, 1);
  const Dense<T> c(device, random, 1, 16), d(device, random, 16, 16);
  const std::vector<T> rounded = draw<T>(random, 5 * kThreads, 2);
  const std::vector<float> x(rounded.begin(), rounded.end());
  const auto y = device.buffer<float>(16 * kThreads);
  auto list = device.commands();
  list.dispatch(network, threads(kThreads), a.layer, b.layer, c.layer, d.layer,
                device.buffer_from(x), y);
  list.submit();

  Numbers expected;
  for (std::size_t id = 0; id < kThreads; ++id) {
    Numbers hidden(&x[5 * id], &x[5 * id] + 5);
    hidden = a.apply(hidden, [](double sum) { return std::max(sum, 0.0); });
    hidden = b.apply(hidden, [](double sum) { return std::max(sum, sum / 4); });
    hidden = c.apply(hidden, [](double sum) { return std::tanh(sum); });
    hidden[3] = x[5 * id];
    const Numbers gate = d.apply(hidden, [](double sum) { return 1 / (1 + std::exp(-sum)); });
    for (std::size_t i = 0; i < 16; ++i)
      expected.push_back(hidden[i] + (id % 3 != 0 ? gate[i] : 0));
  }
  const std::vector<float> actual = y.read();
  EXPECT_THAT(Numbers(actual.begin(), actual.end()),
              testing::Pointwise(testing::DoubleNear(tolerance), expected));
}

const std::vector<f16> kWeights = {1, 2, 3, 4, 5, 6}, kBiases = {0.5F, -1};

std::vector<float> run_single(const Device& device, const Kernel& single, const MlpLayer& layer) {
  const auto y = device.buffer<float>(layer.outputs());
  auto list = device.commands();
  list.dispatch(single, threads(1), layer, y);
  list.submit();
  return y.read();
}

TEST_P(Neural, FloatLayersMatchFloat64) {
  expect_reference<float>(device, kernel(embedded::layers(), "network<float>"), 2e-5);
}

TEST_P(Neural, HalfLayersMatchFloat64) {
  REQUIRE_FEATURE(Feature::float16);
  expect_reference<f16>(device, kernel(embedded::layers(), "network<half>"), 1e-2);
}

TEST_P(Neural, CooperativeVectorsAreUsedUnlessTheMaskSaysNot) {
  REQUIRE_FEATURE(Feature::cooperative_vectors);
  const Device plain = Device::open(GetParam(), {.capabilities = Capability::serial});
  for (const Device& own : {device, plain}) {
    const Kernel path = own.compile(embedded::layers()).kernel("path");
    EXPECT_EQ(run_single(own, path, own.upload_mlp(kWeights, kBiases, 3, 2))[0], own == device);
  }
  expect_reference<f16>(plain, plain.compile(embedded::layers()).kernel("network<half>"), 1e-2);
}

TEST_P(Neural, WeightsCanComeFromViews) {
  REQUIRE_FEATURE(Feature::float16);
  const auto columns = device.buffer_from(std::vector<f16>{1, 4, 2, 5, 3, 6}).reshape({3, 2});
  const auto biases = device.buffer_from(kBiases);
  const MlpLayer layer = device.upload_mlp(columns.transpose({1, 0}), biases, 3, 2);
  EXPECT_EQ(layer.dtype(), DType::f16);
  EXPECT_THAT(run_single(device, kernel(embedded::layers(), "single"), layer),
              ElementsAre(321.5F, 653));
  EXPECT_ERROR(device.upload_mlp(columns, biases, 3, 2), Errc::invalid_argument,
               "not [outputs, inputs]");
}

TEST_P(Neural, ConstantsCanSetAWidth) {
  REQUIRE_FEATURE(Feature::float16);
  const Kernel single = kernel(embedded::layers(), "single", {{"kWidth", 1}});
  EXPECT_EQ(single.parameters()[0].inputs, 3U);
  EXPECT_EQ(single.parameters()[0].outputs, 1U);
  const auto layer =
      device.upload_mlp(std::span(kWeights).last(3), std::span(kBiases).last(1), 3, 1);
  EXPECT_THAT(run_single(device, single, layer), ElementsAre(653));
}

TEST_P(Neural, ProgramHoldsItsLayerAndTakesAnother) {
  REQUIRE_FEATURE(Feature::float16);
  const auto y = device.buffer<float>(2);
  auto list = device.commands();
  const auto command = list.dispatch(kernel(embedded::layers(), "single"), threads(1),
                                     device.upload_mlp(kWeights, kBiases, 3, 2), y);
  Program program = list.finish();
  program.submit();
  EXPECT_THAT(y.read(), ElementsAre(321.5F, 653));
  EXPECT_ERROR(program.set(command, "layer", device.upload_mlp(kWeights, kWeights, 1, 6)),
               Errc::invalid_argument, "1 inputs and 6 outputs");
  program.set(command, "layer", device.upload_mlp(kWeights, std::vector<f16>{0, 0}, 3, 2));
  program.submit();
  EXPECT_THAT(y.read(), ElementsAre(321, 654));
}

TEST_P(Neural, VertexAndFragmentShadersApplyLayers) {
  REQUIRE_FEATURE(Feature::float16);
  REQUIRE_FEATURE(Feature::raster);
  const Library shaders = device.compile(embedded::layers());
  const auto pipeline = device.render_pipeline({.vertex = shaders.shader("corner"),
                                                .fragment = shaders.shader("pixel"),
                                                .targets = {{Format::rgba32_float}},
                                                .topology = Topology::points});
  const Texture image = device.texture({Format::rgba32_float});
  const MlpLayer layer = device.upload_mlp(kWeights, kBiases, 3, 2);
  auto list = device.commands();
  list.render({.color = {{image}}}, [&](RenderPass& pass) {
    pass.draw(pipeline, {.count = 1}, layer);
    EXPECT_ERROR(pass.draw(pipeline, {.count = 1}, device.upload_mlp(kWeights, kWeights, 1, 6)),
                 Errc::invalid_argument, "3 inputs and 2 outputs");
  });
  list.submit();
  EXPECT_THAT(image.read<float>(), ElementsAre(321.5F, 653, 322.5F, 657));
}

TEST_P(Neural, RayShadersApplyLayers) {
  REQUIRE_FEATURE(Feature::float16);
  REQUIRE_FEATURE(Feature::ray_tracing);
  const Library shaders = device.compile(embedded::layers());
  const Kernel rays = device.ray_pipeline(
      {.ray_generation = shaders.shader("generate"), .callables = {shaders.shader("called")}});
  const auto y = device.buffer<float>(4);
  auto list = device.commands();
  list.dispatch(rays, threads(1), device.upload_mlp(kWeights, kBiases, 3, 2), y);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(321.5F, 653, 322.5F, 657));
}

TEST_P(Neural, BundlesHoldLayers) {
  REQUIRE_FEATURE(Feature::float16);
#ifdef __x86_64__
  const char* const host = "x86-64";  // One of its four instruction sets is enough.
#else
  const char* const host = "cpu";
#endif
  const std::map<std::string, std::string> targets = {
      {"cpu", host}, {"cuda", "compute_75"}, {"vulkan", "spirv"}, {"webgpu", "wgsl"}};
  if (!targets.contains(GetParam())) GTEST_SKIP() << "its target is not known";
  const std::string source = testing::TempDir() + "layers_" + std::to_string(getpid()) + ".slang";
  std::ofstream(source) << embedded::layers();
  const Bundle bundle = compile_bundle(source, {{targets.at(GetParam())}, {{"single"}, {"path"}}});
  std::filesystem::remove(source);
  const Library library = device.load(bundle.bytes);
  const Kernel single = library.kernel("single");
  EXPECT_EQ(
      run_single(device, library.kernel("path"), device.upload_mlp(kWeights, kBiases, 3, 2))[0],
      device.supports(Feature::cooperative_vectors));
  EXPECT_THAT(run_single(device, single, device.upload_mlp(kWeights, kBiases, 3, 2)),
              ElementsAre(321.5F, 653));
  EXPECT_ERROR(run_single(device, single, device.upload_mlp(kWeights, kWeights, 1, 6)),
               Errc::invalid_argument, "takes an f16 layer of 3 inputs and 2 outputs");
}

TEST_P(Neural, UploadRefusesAWrongShapeOrType) {
  const std::vector<float> six(6), two(2);
  const Errc invalid = Errc::invalid_argument;
  EXPECT_ERROR(device.upload_mlp(six, two, 2, 2), invalid, "take 4 weights and 2 biases");
  EXPECT_ERROR(device.upload_mlp(six, two, 2, 3), invalid, "but got 6 and 2");
  EXPECT_ERROR(device.upload_mlp(six, two, 0, 2), invalid, "1 to 512");
  EXPECT_ERROR(device.upload_mlp(six, two, (std::size_t{1} << 63) + 3, 2), invalid, "1 to 512");
  EXPECT_ERROR(device.upload_mlp(device.buffer<double>(6), device.buffer<double>(2), 3, 2), invalid,
               "not f64 and f64");
  EXPECT_ERROR(device.upload_mlp(device.buffer<float>(6), device.buffer<f16>(2), 3, 2), invalid,
               "not f32 and f16");
}

TEST_P(Neural, ParameterTakesOnlyItsOwnLayer) {
  REQUIRE_FEATURE(Feature::float16);
  const Kernel single = kernel(embedded::layers(), "single");
  const MlpLayer right = device.upload_mlp(kWeights, kBiases, 3, 2);
  const auto y = device.buffer<float>(2);
  auto list = device.commands();
  const auto refused = [&](const Arg& layer, const Arg& output, const char* why) {
    EXPECT_ERROR(list.dispatch(single, threads(1), layer, output), Errc::invalid_argument, why);
  };
  refused(device.upload_mlp(std::vector<float>(6), std::vector<float>(2), 3, 2), y,
          "'layer' takes an f16 layer of 3 inputs and 2 outputs, but got an f32 layer");
  refused(device.upload_mlp(kWeights, std::vector<f16>(3), 2, 3), y, "2 inputs and 3 outputs");
  refused(device.buffer<f16>(32), y, "from upload_mlp, but got a buffer");
  refused(1.0F, y, "but got a value");
  refused(MlpLayer(), y, "empty handle");
  refused(right, right, "'y' takes a buffer, but got an f16 layer");
  EXPECT_ERROR(
      list.dispatch(single, threads(1), fresh_device().upload_mlp(kWeights, kBiases, 3, 2), y),
      Errc::wrong_device, "layer");
  EXPECT_EQ(list.schedule().commands, 0U);
}

TEST_P(Neural, ImpossibleParametersAreRefused) {
  EXPECT_ERROR(kernel(embedded::layers(), "wide"), Errc::unsupported, "1 to 512");
  EXPECT_ERROR(kernel(embedded::layers(), "doubles"), Errc::unsupported, "half or float");
}

}  // namespace
}  // namespace plait::test
