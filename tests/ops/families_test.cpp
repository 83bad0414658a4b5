// One case for each family of operations whose thorough tests are in Python. A page and the builds
// for Direct3D 12 cannot run those.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/arrays.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Families);

constexpr auto kDense = Arrangement::dense;

TEST_P(Families, ShortAndLongRowsSortStably) {
  for (const std::int64_t length : {300, 70000}) {
    const Array x = random_array(device, DType::i32, {length}, kDense, 1);
    const Array values = make_array(device, DType::i32, {length});
    const Array indices = make_array(device, DType::i32, {length});
    run(device, [&](Commands& list) { ops::sort(list, x.view, 0, values.view, indices.view); });
    Values order(x.values.size());
    std::iota(order.begin(), order.end(), 0);
    const auto value_at = [&](double at) { return x.values[static_cast<std::size_t>(at)]; };
    std::ranges::stable_sort(order, {}, value_at);
    EXPECT_TRUE(agree(indices.read(), order, DType::i32)) << length;
    std::ranges::transform(order, order.begin(), value_at);
    EXPECT_TRUE(agree(values.read(), order, DType::i32)) << length;
  }
}

TEST_P(Families, ValuesAreScatteredSummedAndCompacted) {
  constexpr std::int64_t kCount = 5000, kBins = 101;
  const Array x = random_array(device, DType::f32, {kCount}, kDense, 2);
  const Array bins =
      make_array(device, DType::i32, {kCount}, kDense, random_values(kCount, 3, 0, kBins));
  const Array offsets = make_array(device, DType::i32, {3}, kDense, {0, 7, kCount});
  const Array totals = make_array(device, DType::f32, {kBins}, kDense, Values(kBins));
  const Array sums = make_array(device, DType::f32, {2});
  const Array kept = make_array(device, DType::f32, {kCount}, kDense, Values(kCount));
  const Array count = make_array(device, DType::i32, {1});
  run(device, [&](Commands& list) {
    ops::scatter_add(list, x.view, 0, bins.view, totals.view);
    ops::segment_sum(list, x.view, 0, offsets.view, sums.view);
    ops::compact(list, x.view, 0, bins.view, kept.view, count.view);
  });
  Values by_bin(kBins), by_segment(2), chosen;
  for (std::size_t i = 0; i < x.values.size(); ++i) {
    by_bin[static_cast<std::size_t>(bins.values[i])] += x.values[i];
    by_segment[i < 7 ? 0 : 1] += x.values[i];
    if (bins.values[i] != 0) chosen.push_back(x.values[i]);
  }
  EXPECT_TRUE(agree(totals.read(), by_bin, DType::f32, {1e-4}));
  EXPECT_TRUE(agree(sums.read(), by_segment, DType::f32, {1e-3}));
  EXPECT_EQ(count.read()[0], static_cast<double>(chosen.size()));
  chosen.resize(kCount);
  EXPECT_TRUE(agree(kept.read(), chosen, DType::f32));
}

// A row of `first` times each row of `second`.
Values dots(const Values& first, const Values& second, std::size_t depth) {
  Values products;
  for (std::size_t row = 0; row < first.size(); row += depth) {
    for (std::size_t other = 0; other < second.size(); other += depth) {
      products.push_back(std::inner_product(&first[row], &first[row] + depth, &second[other], 0.0));
    }
  }
  return products;
}

TEST_P(Families, OneTokenAndAPromptAttend) {
  constexpr std::int64_t kKeys = 40, kDepth = 16;
  const Array keys = random_array(device, DType::f32, {kKeys, 1, kDepth}, kDense, 4);
  const Array values = random_array(device, DType::f32, {kKeys, 1, kDepth}, kDense, 5);
  for (const std::int64_t tokens : {1, 20}) {
    const Array queries = random_array(device, DType::f32, {tokens, 1, kDepth}, kDense, 6);
    const Array out = make_array(device, DType::f32, {tokens, 1, kDepth});
    run(device, [&](Commands& list) {
      ops::attention(list, queries.view, keys.view, values.view, out.view, {.scale = 1});
    });
    const Softmax weights(dots(queries.values, keys.values, kDepth), rows_along({tokens, kKeys}, 1),
                          roundoff(DType::f32));
    Values expected(queries.values.size());
    for (std::size_t i = 0; i < expected.size(); ++i) {
      for (std::size_t key = 0; key < kKeys; ++key) {
        expected[i] +=
            weights.shares[i / kDepth * kKeys + key] * values.values[key * kDepth + i % kDepth];
      }
    }
    EXPECT_TRUE(agree(out.read(), expected, DType::f32, {1e-4})) << tokens;
  }
}

TEST_P(Families, ALayerTakesQuantisedWeights) {
  constexpr std::int64_t kRows = 24, kDepth = 2 * ops::kBlockWeights;
  const Array x = random_array(device, DType::f32, {1, kDepth}, kDense, 7);
  const Array weights = random_array(device, DType::f32, {kRows, kDepth}, kDense, 8);
  const Array blocks = make_array(device, DType::u8, {kRows, 2, ops::kQ8BlockBytes});
  const Array restored = make_array(device, DType::f32, {kRows, kDepth});
  const Array out = make_array(device, DType::f32, {1, kRows});
  run(device, [&](Commands& list) {
    ops::quantize(list, weights.view, blocks.view);
    ops::dequantize(list, blocks.view, restored.view);
    ops::linear(list, x.view, blocks.view, out.view);
  });
  EXPECT_TRUE(agree(restored.read(), weights.values, DType::f32, {0.01}));
  EXPECT_TRUE(agree(out.read(), dots(x.values, restored.read(), kDepth), DType::f32, {1e-4}));
}

TEST_P(Families, NormalNumbersHaveTheirMeanAndDeviation) {
  constexpr std::int64_t kCount = 40000;
  const Array out = make_array(device, DType::f32, {kCount});
  run(device, [&](Commands& list) { ops::random_normal(list, 9, out.view); });
  const Values drawn = out.read();
  EXPECT_NEAR(std::accumulate(drawn.begin(), drawn.end(), 0.0) / kCount, 0, 0.02);
  EXPECT_NEAR(dots(drawn, drawn, kCount)[0] / kCount, 1, 0.03);
}

}  // namespace
}  // namespace plait::test
