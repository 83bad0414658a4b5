// The parts of Slang's library that Plait makes of plainer things.
#include <bit>
#include <cmath>
#include <sstream>

#include "conformance/small_kernel.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(SlangLibrary);

constexpr const char* kTypedBuffers = R"(
RWBuffer<uint> hits;
float3 last(Buffer<float3> from) {
  uint count;
  from.GetDimensions(count);
  return from.Load(count - 1);
}
[numthreads(4, 1, 1)]
void mix(uint id : SV_DispatchThreadID, Buffer<float3> x[2], RWBuffer<float2> y) {
  y[id] = last(x[id % 2]).xz;
  y[id].y += x[0][0].y * id;
  InterlockedAdd(hits[id % 2], id);
}
[numthreads(2, 1, 1)]
void narrow(uint id : SV_DispatchThreadID, Buffer<int16_t> x, RWBuffer<half> y) { y[id] += x[id]; }
)";

TEST_P(SlangLibrary, ATypedBufferIsADenseViewOfItsElements) {
  const auto a = device.buffer_from(std::vector<float>{1, 2, 3, 4, 5, 6});
  const auto b = device.buffer_from(std::vector<float>{7, 8, 9});
  const auto y = device.buffer<float>(8);
  const auto hits = device.buffer<uint32_t>(2);
  auto list = device.commands();
  list.dispatch(kernel(kTypedBuffers, "mix"), threads(4), a, b, y, hits);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(4, 6, 7, 11, 4, 10, 7, 15));
  EXPECT_THAT(hits.read(), ElementsAre(2, 4));

  list.dispatch(kernel(kTypedBuffers, "mix"), threads(4), a, b, y.slice(0, 6), hits);
  EXPECT_ERROR(list.submit().wait(), Errc::out_of_bounds, "'y'");
}

TEST_P(SlangLibrary, ATypedBufferHoldsNarrowNumbersAsTheyAre) {
  REQUIRE_FEATURE(Feature::float16);
  REQUIRE_FEATURE(Feature::int16);
  const auto y = device.buffer_from(std::vector<f16>{0.5F, 1.5F});
  auto list = device.commands();
  list.dispatch(kernel(kTypedBuffers, "narrow"), threads(2),
                device.buffer_from(std::vector<std::int16_t>{-3, 4}), y);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(-2.5F, 5.5F));
}

TEST_P(SlangLibrary, CoherentAccessesPassValuesBetweenGroups) {
  // The group that ends last sums what all have stored.
  constexpr const char* kSource = R"(
    [numthreads(1, 1, 1)]
    void sum(uint id : SV_DispatchThreadID, uint* parts, RWStructuredBuffer<Atomic<uint>> ended) {
      storeCoherent<4, MemoryScope.Device>(parts + id, id + 1);
      if (ended[0].add(1, MemoryOrder.AcquireRelease) != 63) return;
      uint total = 0;
      for (int at = 0; at < 64; ++at) total += loadCoherent<4, MemoryScope.Device>(parts + at);
      ended[1].store(total);
    })";
  const auto parts = device.buffer<uint32_t>(64), ended = device.buffer<uint32_t>(2);
  auto list = device.commands();
  list.dispatch(kernel(kSource, "sum"), threads(64), parts, ended);
  list.submit();
  EXPECT_EQ(parts.read(), iota(64, 1));
  EXPECT_THAT(ended.read(), ElementsAre(64, 64 * 65 / 2));
}

TEST_P(SlangLibrary, LanesMatchRotateAndVoteInQuads) {
  REQUIRE_FEATURE(Feature::subgroups);
  const SmallKernel exchanging = {.body = R"(
    let own = x[id];
    y[id] = WaveClusteredRotate(own, 1, 4);
    y[4 + id] = QuadAny(own > 6) + 2 * QuadAll(own > 6) + 4 * QuadAll(own != 0);
    if (id == 1) return;
    let same = WaveMatch(own > 0);
    y[8 + id] = same.x;
    y[12 + id] = WaveMultiPrefixSum(own, same);
    y[16 + id] = WaveMultiMin(own, same) + int(100 * WaveMultiPrefixInclusiveMax(float(own), same));)",
                                  .threads = 4};
  EXPECT_THAT(results_of<int>(device, exchanging, std::vector{7, 9, -2, 3}, 20),
              ElementsAre(9, -2, 3, 7, 5, 5, 5, 5, 9, 0, 4, 9, 0, 0, 0, 7, 703, 0, -202, 703));
}

constexpr const char* kPrinting = R"(
[numthreads(1, 1, 1)] void numbers(StructuredBuffer<int> x) {
  printf("<%s>", "100%d");
  printf("%d %u %04x %c|%5.2f %v2d %g%% %d %d", x[0], x[1], x[1], x[1], x[0] / 4.0, int2(x[0], 7),
         x[0], x[1] > 0);
}
[numthreads(1, 1, 1)] void widths(StructuredBuffer<int> x) {
  printf("%d %x %ld %.10f %g", int8_t(x[0]), int16_t(x[0]), int64_t(x[0]) << 40, x[0] * 0x1p-30l,
         half(x[0]));
}
[numthreads(64, 1, 1)] void each(uint id : SV_DispatchThreadID) { printf("%u\n", id); }
)";

// CUDA's driver prints when the device is synchronised.
std::string printed_by(const Device& device, const std::function<void()>& submit) {
  testing::internal::CaptureStdout();
  submit();
  device.synchronize();
  return testing::internal::GetCapturedStdout();
}

class Printf : public Conformance {
 protected:
  std::string printed(const char* name) const {
    auto list = device.commands();
    list.dispatch(kernel(kPrinting, name), threads(1), device.buffer_from(std::vector{-3, 65}));
    return printed_by(device, [&] { list.submit(); });
  }

  Program counting(std::size_t count) const {
    auto list = device.commands();
    list.dispatch(kernel(kPrinting, "each"), threads(count));
    return list.finish();
  }
};
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Printf);
INSTANTIATE_TEST_SUITE_P(, Printf, testing::ValuesIn(backends_under_test()),
                         [](const auto& info) { return info.param; });

TEST_P(Printf, SuitsEachConversionToItsValue) {
  for (int list = 0; list < 2; ++list) {
    EXPECT_EQ(printed("numbers"), "<100%d>-3 65 0041 A|-0.75 -3, 7 -3% 1 %d");
  }
}

TEST_P(Printf, TakesNumbersOfEveryWidth) {
  for (const Feature feature :
       {Feature::int8, Feature::int16, Feature::int64, Feature::float16, Feature::float64}) {
    REQUIRE_FEATURE(feature);
  }
  EXPECT_EQ(printed("widths"), "-3 fffd -3298534883328 -0.0000000028 -3");
}

TEST_P(Printf, EachThreadOfEachSubmissionPrintsOnce) {
  Program program = counting(100);
  for (int round = 0; round < 2; ++round) {
    std::istringstream lines(printed_by(device, [&] { program.submit(), program.submit(); }));
    std::vector<int> counts(100);
    for (std::size_t id = 0; lines >> id;) ++counts.at(id);
    EXPECT_THAT(counts, Each(2));
  }
}

TEST_P(Printf, AFullLogSaysSo) {
  if (GetParam() != "vulkan" && GetParam() != "webgpu" && GetParam() != "d3d12") {
    GTEST_SKIP() << "it prints without a log";
  }
  Program program = counting(70000);
  const std::string text = printed_by(device, [&] { program.submit(); });
  EXPECT_GT(std::ranges::count(text, '\n'), 65000);
  EXPECT_TRUE(text.ends_with("the rest is lost]\n"));
}

struct SmallFloat {
  const char* name;
  int fraction, bias;
  uint32_t past_finite;

  // As if there were no infinity and no NaN.
  float value_of(uint32_t bits) const {
    const int exponent = static_cast<int>(bits >> fraction);
    const uint32_t units = bits % (1U << fraction) + (exponent == 0 ? 0 : 1U << fraction);
    return std::ldexp(static_cast<float>(units), std::max(exponent, 1) - bias - fraction);
  }
};
constexpr std::array<SmallFloat, 2> kSmallFloats = {
    {{"FloatE4M3", 3, 7, 0x7f}, {"FloatE5M2", 2, 15, 0x7c}}};

TEST_P(SlangLibrary, EveryFloatOfEightBitsWidensExactly) {
  REQUIRE_FEATURE(Feature::int8);
  for (const SmallFloat& type : kSmallFloats) {
    const SmallKernel widening = {
        .declarations = std::string("typealias Small = ") + type.name + ";",
        .body = "y[id] = float(bit_cast<Small>(uint8_t(x[id])));",
        .threads = 256};
    const std::vector<float> wide = results_of<float>(device, widening, iota(256), 256);
    for (uint32_t bits = 0; bits < 256; ++bits) {
      const uint32_t size = bits & 0x7f;
      if (size > type.past_finite || size == 0x7f) {
        EXPECT_TRUE(std::isnan(wide[bits])) << type.name << ' ' << bits;
        continue;
      }
      const float expected = size < type.past_finite ? type.value_of(size) : INFINITY;
      EXPECT_EQ(std::bit_cast<uint32_t>(wide[bits]),
                std::bit_cast<uint32_t>(bits < 128 ? expected : -expected))
          << type.name << ' ' << bits;
    }
  }
}

TEST_P(SlangLibrary, AFloatRoundsToTheNearestOfEightBitsAndTiesToEven) {
  REQUIRE_FEATURE(Feature::int8);
  for (const SmallFloat& type : kSmallFloats) {
    std::vector<float> given = {NAN, INFINITY, 1e30F, 1e-30F, -0.0F};
    std::vector<std::uint8_t> expected;
    const auto expect = [&](std::initializer_list<uint32_t> all) {
      for (const uint32_t bits : all) expected.push_back(static_cast<std::uint8_t>(bits));
    };
    expect({0x7f, type.past_finite, type.past_finite, 0, 0x80});
    for (uint32_t bits = 0; bits < type.past_finite; ++bits) {
      const float middle = (type.value_of(bits) + type.value_of(bits + 1)) / 2;
      given.insert(given.end(), {-type.value_of(bits), std::nextafter(middle, 0.0F), middle,
                                 std::nextafter(middle, INFINITY)});
      expect({bits | 0x80, bits, bits + bits % 2, bits + 1});
    }
    const std::string source = std::string("typealias Small = ") + type.name + R"(;
      [numthreads(64, 1, 1)]
      void run(uint id : SV_DispatchThreadID, StructuredBuffer<float> x, RWStructuredBuffer<Small> y) {
        Small kept[2] = {Small(x[id]), Small(2.0)};
        y[id] = kept[id / 1000];
      })";
    const auto y = device.buffer<std::uint8_t>(given.size());
    auto list = device.commands();
    list.dispatch(kernel(source, "run"), threads(given.size()), device.buffer_from(given), y);
    list.submit();
    EXPECT_EQ(y.read(), expected) << type.name;
  }
}

}  // namespace
}  // namespace plait::test
