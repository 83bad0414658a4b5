// Real bundles, through the public API, on every device that is present.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdlib>

#include <plait/plait.hpp>

#include "common/errors.hpp"
#include "compiler/bundle.hpp"
#include "options.plait.hpp"
#include "os/files.hpp"

namespace plait {
namespace {

using test::FailsWith;
using testing::ElementsAre;
using testing::HasSubstr;

std::string data_file(const std::string& name) {
  const char* root = std::getenv("PLAIT_SOURCE_DIR");
  return std::string(root != nullptr ? root : ".") + "/tests/bundle/" + name;
}

struct Pair {
  std::int32_t first, second;
};

/// The second dispatch is right only with the in-place variant.
void expect_swaps(const Device& device, const Library& library) {
  SCOPED_TRACE(device.info().id);
  EXPECT_THAT(library.names(), ElementsAre("swap<int>"));
  const Kernel swap = library.kernel("swap<int>", {{"STEP", 10}});
  const auto from = device.buffer_from(std::vector<Pair>{{1, 2}, {3, 4}});
  const auto to = device.buffer<Pair>(2);
  auto list = device.commands();
  list.dispatch(swap, threads(2), from, to, 1);
  list.dispatch(swap, threads(1), to, to, 2);
  list.submit();
  EXPECT_THAT(to.reinterpret(DType::i32).as<std::int32_t>().read(), ElementsAre(32, 34, 14, 13));
  EXPECT_THAT([&] { library.kernel("swap<int>"); }, FailsWith(Errc::missing_kernel, "STEP=10"));
}

TEST(Bundle, Version1StillRuns) {
  for (const DeviceInfo& info : devices()) {
#ifndef __x86_64__
    if (info.backend == "cpu") continue;
#endif
    const Device device = Device::open(info.id);
    expect_swaps(device, device.load(data_file("version1.plait")));
    const Device checked = Device::open(info.id, {.checked = true});
    expect_swaps(checked, checked.load(data_file("version1.plait")));
  }
}

TEST(Bundle, TheDefaultTargetsServeEveryDeviceFromBytesThatAreThenDropped) {
  const Bundle bundle =
      compile_bundle(data_file("version1.slang"), {.kernels = {{"swap<int>", {{"STEP", 10}}}}});
  EXPECT_THAT(bundle.sources, ElementsAre(data_file("version1.slang")));
  for (const DeviceInfo& info : devices()) {
    const Device device = Device::open(info.id);
    const Library library = device.load(std::vector(bundle.bytes));
    expect_swaps(device, library);
    const auto pairs = device.buffer<Pair>(8);
    auto list = device.commands();
    list.dispatch(library.kernel("swap<int>", {{"STEP", 10}}), threads(3), pairs.slice(0, 3),
                  pairs.slice(4, 2), 1);
    EXPECT_THAT([&] { list.submit().wait(); },
                FailsWith(Errc::out_of_bounds, "index 2 is out of bounds for parameter 'to'"));
  }
}

TEST(Bundle, CMakePassesCompileOptions) {
  const Device device = Device::open("cpu");
  const auto y = device.buffer_from(std::vector{10.0F});
  auto list = device.commands();
  list.dispatch(device.load(bundle_test_kernels::options()).kernel("scale"), threads(1), y);
  list.dispatch(device.load(bundle_test_kernels::options()).kernel("scale"), threads(1),
                y.slice(0, 0));
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(31));
}

void expect_draws(const Device& device, const Library& library) {
  SCOPED_TRACE(device.info().id);
  EXPECT_THAT(library.names(), ElementsAre("ramp"));
  EXPECT_THAT(library.names(Stage::fragment), ElementsAre("paint"));
  EXPECT_THAT(library.names(Stage::miss), ElementsAre("sky"));
  if (!device.supports(Feature::raster)) return;
  if (device.supports(Feature::ray_tracing)) {
    EXPECT_EQ(library.shader("sky").parameters()[0].name, "tint");
  } else {
    EXPECT_THAT([&] { library.shader("sky"); }, FailsWith(Errc::unsupported, "ray_tracing"));
  }
  const Texture image = device.texture({.format = Format::rgba16_float, .width = 2});
  const Texture target = device.texture({.format = Format::rgba32_float, .width = 2});
  const RenderPipeline pipeline = device.render_pipeline({.vertex = library.shader("cover"),
                                                          .fragment = library.shader("paint"),
                                                          .targets = {{Format::rgba32_float}},
                                                          .topology = Topology::triangle_strip});
  const auto columns = device.buffer_from(std::vector<float>{-1, 1, -1, 1, -1, -1, 1, 1});
  const auto gains = device.buffer_from(std::vector<float>{0, 0, 5});
  auto list = device.commands();
  list.dispatch(library.kernel("ramp"), threads(2), image);
  list.render({.color = {{target}}}, [&](RenderPass& pass) {
    pass.draw(pipeline, {.count = 4}, true, columns.reshape({2, 4}).transpose({1, 0}), 7,
              gains.slice(1, 2), false, std::array<float, 3>{10, 20, 30}, image,
              device.sampler({.filter = Filter::nearest}));
  });
  list.submit();
  EXPECT_THAT(target.read<float>(),
              testing::Pointwise(testing::FloatNear(1e-3F),
                                 std::vector<float>{-0.5, -4, 5, 1027, 0.5, -4, 10, 1037}));
}

TEST(Bundle, HoldsEveryStageAndTheFirstSuchFileStillDraws) {
  const Bundle bundle = compile_bundle(data_file("stages.slang"));
  for (const DeviceInfo& info : devices()) {
    const Device device = Device::open(info.id);
    const Library library = device.load(bundle.bytes);
    expect_draws(device, library);
    expect_draws(device, device.load(data_file("stages.plait")));
    if (device.supports(Feature::raster)) continue;
    EXPECT_THAT([&] { library.shader("cover"); }, FailsWith(Errc::unsupported, "raster"));
  }
}

TEST(Bundle, ATargetThatCannotRunAKernelFailsOnlyIfItWasNamed) {
  const std::string source = data_file("follow.slang");
  const std::vector<Specialisation> kernels = {{"follow"}};
  EXPECT_THAT([&] { compile_bundle(source, {{"spirv", "wgsl"}, kernels}); },
              FailsWith(Errc::unsupported, "target wgsl"));

  const Bundle bundle = compile_bundle(source, {.kernels = kernels});
  EXPECT_THAT(bundle.omissions, Contains(HasSubstr("left out wgsl")));
  const auto module = compiler::open_bundle(
      {reinterpret_cast<const char*>(bundle.bytes.data()), bundle.bytes.size()}, "b");
  EXPECT_THAT([&] { module->compile({"follow", {}, {}, {hal::Format::wgsl, ""}}); },
              FailsWith(Errc::unsupported, "follow"));
  EXPECT_FALSE(module->compile({"follow", {}, {}, {hal::Format::spirv, ""}})->code.empty());
}

TEST(Bundle, MistakesAreNamed) {
  const std::string source = data_file("version1.slang");
  EXPECT_THAT([&] { compile_bundle(source); }, FailsWith(Errc::missing_kernel, "type arguments"));
  EXPECT_THAT([&] { compile_bundle(source, {{"sm_"}}); },
              FailsWith(Errc::invalid_argument, "no target"));
  EXPECT_THAT([&] { compile_bundle(data_file("version1.plait")); },
              FailsWith(Errc::invalid_argument, "a bundle already"));
  EXPECT_THAT([&] { compile_bundle(source, {.compile = {.defines = {{"A B", "1"}}}}); },
              FailsWith(Errc::invalid_argument, "no name for a macro"));
  EXPECT_THAT([&] { Device::open("cpu").load(data_file("version1.plait"), {.fast_math = true}); },
              FailsWith(Errc::invalid_argument, "too late for fast_math"));
  EXPECT_THAT(
      [&] { Device::open("cpu").load(data_file("version1.plait"), {.bounds = Bounds::ignore}); },
      FailsWith(Errc::invalid_argument, "too late for bounds"));
  const std::string text = read_file(source);
  EXPECT_THAT([&] { Device::open("cpu").load(std::as_bytes(std::span(text))); },
              FailsWith(Errc::io, "does not begin as a bundle"));
}

}  // namespace
}  // namespace plait
