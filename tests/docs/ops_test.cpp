// The pages on built-in operations and neural layers.
#include "docs/fixture.hpp"

namespace docs {
namespace {

TEST_P(Manual, ops) {
  {
    const auto rows = floats({1, 0, 0, 2, -3, 0}).reshape({3, 2});
    const auto queries = floats({1, 0, 1, 1}).reshape({2, 2});
    const auto& x = queries;
    const auto& weights = rows;
    const auto query = floats({5, 0});
    const auto y = device.buffer<float>(6).reshape({2, 3});
    const auto table = device.buffer<float>(6).reshape({2, 3});
    const auto scores = device.buffer<float>(3);
    auto list = device.commands();
#include "ops/products.inc"
    list.submit();
    EXPECT_THAT(y.read(), ElementsAre(1, 0, -3, 1, 2, -3));
    EXPECT_THAT(scores.read(), Pointwise(FloatNear(1e-5F), Floats{0, 1, 2}));
    EXPECT_THAT(table.read(), Pointwise(FloatNear(1e-4F), Floats{0, 5, 16, 1, 2, 17}));
  }
  const auto x = floats({1, 0, 0, 1}).reshape({2, 2});
  {
    const auto weights = floats({1, 0, 0, 0, 0, 3}).reshape({3, 2});
    const auto bias = floats({1, 0, 0});
    const auto y = device.buffer<float>(6).reshape({2, 3});
    const auto best = device.buffer<std::int32_t>(2);
#include "ops/layer.inc"
    // The softmax of 1, 0, 0 and of 0.5, 0, 1.5.
    EXPECT_THAT(y.read(), Pointwise(FloatNear(1e-4F),
                                    Floats{0.5761F, 0.2119F, 0.2119F, 0.2312F, 0.1402F, 0.6285F}));
    EXPECT_THAT(best.read(), ElementsAre(0, 2));
  }
  const auto totals = device.buffer<float>(2);
  auto list = device.commands();
#include "ops/by_name.inc"
  list.submit();
  EXPECT_THAT(totals.read(), ElementsAre(1, 1));

  const auto pixels = device.buffer_from(std::vector<std::uint8_t>{1, 3, 200, 200, 5, 7, 250, 250});
  const auto images = pixels.reshape({2, 2, 1, 2});
  const auto means = device.buffer<float>(2);
  const auto total = device.buffer<std::uint64_t>(1);
#include "ops/channels.inc"
  list.submit();
  EXPECT_THAT(means.read(), ElementsAre(4, 225));
  EXPECT_THAT(total.read(), ElementsAre(916));
}

TEST_P(Manual, capabilities) {
  // The page shows what is printed for this processor.
  const bool has_avx512 = plait::cpu_capabilities().enabled.contains(plait::Capability::avx512);
  testing::internal::CaptureStdout();
#include "capabilities/pin.inc"
  const std::string printed = testing::internal::GetCapturedStdout();
  EXPECT_THAT(printed, testing::StartsWith("add: "));
  if (has_avx512) {
    EXPECT_EQ(printed, block("choice.text"));
  }
}

TEST_P(Manual, neural) {
  REQUIRE_FEATURE(plait::Feature::float16);
  const std::vector weights(64, plait::f16(0.5F));
  const std::vector biases(32, plait::f16(-1));
  const std::vector last_weights(32, plait::f16(0.25F));
  const std::vector last_biases(1, plait::f16(3));
  const auto field = device.load("field.slang").kernel("field");
  const auto points = device.buffer_from(std::vector<std::array<float, 2>>{{2, 4}, {1, -1}});
  const auto values = device.buffer<float>(2);
  auto list = device.commands();
#include "neural/layers.inc"
  list.submit();
  EXPECT_THAT(values.read(), ElementsAre(32 * 2 * 0.25F + 3, 3));
}

}  // namespace
}  // namespace docs
