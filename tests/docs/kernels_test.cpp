// The pages on writing and loading kernels.
#include <cstring>
#include <fstream>
#include <numeric>

#include "docs/fixture.hpp"
#include "embedded/docs_saxpy.hpp"
#include "saxpy.plait.hpp"

namespace docs {
namespace {

namespace app_kernels = conformance_docs_test_kernels;

TEST_P(Manual, kernels) {
  auto list = device.commands();
  const auto x = floats({1, 2, 3, 4});
  const auto y = floats({10, 20, 30, 40});
#include "kernels/load.inc"
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(12, 24, 36, 48));

  list.dispatch(device.load("tensors.slang").kernel("add"), plait::threads(2, 2),
                x.reshape({2, 2}).transpose({1, 0}), y.reshape({2, 2}));
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(13, 27, 38, 52));

#include "kernels/globals.inc"
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(3, 5, 7, 9));

  REQUIRE_FEATURE(plait::Feature::float16);
#include "kernels/constants.inc"
  EXPECT_EQ(scale.group_size()[0], 128U);
  const auto halves = device.buffer_from(std::vector(2, plait::f16(3)));
  list.dispatch(scale, plait::threads(2), halves);
  list.submit();
  EXPECT_EQ(static_cast<float>(halves.read()[1]), 1.5F);
}

TEST_P(Manual, cpu) {
  Floats rows(128);
  std::iota(rows.begin(), rows.end(), 0.0F);
  const auto sums = device.buffer<float>(64);
  auto list = device.commands();
  list.dispatch(device.load("tiles.slang").kernel("mirrored_sums"), plait::groups(1), floats(rows),
                sums, 128);
  list.submit();
  EXPECT_THAT(sums.slice(0, 2).read(), ElementsAre(63 + 127, 62 + 126));
}

TEST_P(Manual, bundles) {
  const std::span<const std::byte> bytes = app_kernels::saxpy();
  std::ofstream("saxpy.plait").write(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  {
#include "bundles/load.inc"
    expect_saxpy(device, saxpy);
  }
#include "bundles/embedded.inc"
  expect_saxpy(device, saxpy);
}

TEST_P(Manual, foreign_kernels) {
  const auto device = plait::Device::open(GetParam() == "cuda" ? "cuda" : "cpu");
#include "foreign_kernels/saxpy.inc"
  expect_saxpy(device, saxpy);
}

TEST_P(Manual, vulkan) {
  if (GetParam() != "vulkan") GTEST_SKIP() << "only Vulkan takes SPIR-V";
  const std::string_view bytes = plait::embedded::docs_saxpy();
  std::vector<std::uint32_t> words(bytes.size() / 4);
  std::memcpy(words.data(), bytes.data(), bytes.size());
#include "vulkan/saxpy.inc"
  expect_saxpy(device, saxpy);
}

TEST_P(Manual, webgpu) {
  if (GetParam() != "webgpu") GTEST_SKIP() << "only WebGPU takes WGSL";
#include "webgpu/saxpy.inc"
  expect_saxpy(device, saxpy);
}

}  // namespace
}  // namespace docs
