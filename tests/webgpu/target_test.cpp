// What the WGSL target has to build out of words, or keep from WGSL's own evaluation of constants.
#include <cmath>

#include "backends/webgpu/driver/pipeline.hpp"
#include "compiler/module.hpp"
#include "webgpu/support.hpp"

namespace plait::test {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr const char* kTargetSource = R"(
struct Tally { int least; uint most; float sum; uint swapped; };

[shader("compute")] [numthreads(32, 1, 1)]
void tally(uint id : SV_DispatchThreadID, RWStructuredBuffer<Tally> out) {
  InterlockedMin(out[0].least, 5 - int(id));
  InterlockedMax(out[0].most, 0x7ffffff0u + id);
  InterlockedAdd(out[0].sum, 0.5);
  uint before;
  InterlockedCompareExchange(out[0].swapped, 0, 1, before);
  if (before == 0) InterlockedAdd(out[0].swapped, 10);
}

groupshared int bins[4];
static int base = 1;
void count(inout int into[4], uint id) { InterlockedAdd(into[id % 4], base); }
void forward(inout int into[4], uint id) { count(into, id); }
void twice(inout int value) { value *= 2; }

[shader("compute")] [numthreads(32, 1, 1)]
void by_reference(uint id : SV_GroupIndex, RWStructuredBuffer<int> out) {
  if (id < 4) bins[id] = -int(id);
  twice(base);
  GroupMemoryBarrierWithGroupSync();
  forward(bins, id);
  GroupMemoryBarrierWithGroupSync();
  if (id < 4) out[id] = bins[id];
}

[shader("compute")] [numthreads(32, 1, 1)]
void negate(uint id : SV_DispatchThreadID, RWStructuredBuffer<bool> flags) {
  flags[id] = !flags[id];
}

[shader("compute")] [numthreads(1, 1, 1)]
void extremes(RWStructuredBuffer<float> out) {
  out[0] = 1.0 / 0.0;
  out[1] = -1.0 / 0.0;
  out[2] = 0.0 / 0.0;
}

[shader("compute")] [numthreads(1, 1, 1)]
void negations(RWStructuredBuffer<float> out, uniform uint bits, uniform float2 a, uniform float2 b) {
  out[0] = float(bits & -bits);
  out[1] = (-(a + b)).x;
  out[2] = (-(float2x2(a, b) + float2x2(b, b)))[0][0];
  out[3] = float((-(uint2(a) + bits)).x + 100);
  out[4] = 2 * -abs(a.x - b.x) - -b.x;
  out[5] = float(asuint(-a.y) >> 31);
  out[6] = float((bits > 1) ^ (a.x > 0));
}

[shader("compute")] [numthreads(1, 1, 1)]
void halves(RWStructuredBuffer<half> out, uniform half value) {
  out[0] = -value;
  out[1] = half(-1.0 / 0.0);
  out[2] = half(0.0 / 0.0);
  out[4] = half(float(half(float(value) * 1e30)) * 1e-30);
  out[3] = half(isfinite(value) && !isnan(value) && !isinf(value));
}

[shader("compute")] [numthreads(1, 1, 1)]
void wide(RWStructuredBuffer<uint64_t> out, uniform int64_t value) {
  out[0] = uint64_t(value) ^ 0xf000000000000001ull;
  out[1] = uint64_t(value == int64_t(0x8000000000000000ull));
  uint64_t ones = countbits(out[0]);
  out[2] = -(1ull << (ones + 36));
}

[shader("compute")] [numthreads(1, 1, 1)]
void wide_atomic(uint id : SV_DispatchThreadID, RWByteAddressBuffer out) {
  out.InterlockedAddI64(0, 0x100000002ll);
  out.InterlockedMax(8, id);
  out.InterlockedAdd(12, 3);
  if (id == 0) out.Store(20, 7u);
}

[shader("compute")] [numthreads(1, 1, 1)]
void small(uint id : SV_DispatchThreadID, StructuredBuffer<int8_t> a, RWStructuredBuffer<int16_t> out,
           uniform int8_t b) {
  int8_t x = a[id];
  int8_t results[] = {x + b, x * b, x / b, x % b, x >> 2, min(x, b), abs(x), int8_t(uint8_t(x) >> 1)};
  for (int i = 0; i < 8; ++i) out[id * 8 + i] = results[(i + id) % 8];
}

[shader("compute")] [numthreads(1, 1, 1)]
void either(uint id : SV_DispatchThreadID, RWStructuredBuffer<uint> even, RWStructuredBuffer<uint> odd) {
  var chosen = even;
  if (id % 2 == 1) chosen = odd;
  chosen[id / 2] += id;
  InterlockedAdd(chosen[2], 1);
}

static const float kTable[] = {1.5, 1.0 / 0.0, 0.0 / 0.0, -0.0};

[shader("compute")] [numthreads(4, 1, 1)]
void tabled(uint id : SV_DispatchThreadID, RWStructuredBuffer<float> out) { out[id] = kTable[id]; }

[shader("compute")] [numthreads(1, 1, 1)]
void as_written(RWStructuredBuffer<float> out, uniform float big, uniform float one, uniform float nan,
                uniform int turns) {
  float sum = big, lost = 0;
  for (int i = 0; i < turns; ++i) {
    float y = one - lost;
    float t = sum + y;
    lost = (t - sum) - y;
    sum = t;
  }
  out[0] = sum;
  out[1] = (big + one) - big;
  out[2] = (one * 1.25 + 12582912.0) - 12582912.0;
  out[3] = float(big + one > big);
  out[4] = float(nan != one) + float(nan != nan) + float(isnan(nan * 0));
  float stepped = big;
  for (int i = 0; i < 4; ++i) stepped += 1;
  out[5] = stepped;
}

[shader("compute")] [numthreads(1, 1, 1)]
void accumulate(StructuredBuffer<float> x, RWStructuredBuffer<float> out, uniform int count) {
  float dot = 0;
  for (int i = 0; i < count; ++i) dot += x[i] * x[i + 1];
  out[0] = dot;
  out[1] = x[0] + x[1];
}

[shader("compute")] [numthreads(1, 1, 1)]
void chosen_product(StructuredBuffer<float> x, RWStructuredBuffer<float> out, uniform bool first) {
  out[0] = select(first, x[0] * x[1], x[2]) + x[3];
}

[shader("compute")] [numthreads(32, 1, 1)]
void wave_of_products(uint id : SV_DispatchThreadID, StructuredBuffer<float> x,
                      RWStructuredBuffer<float> out) {
  out[id] = WaveActiveSum(x[id] * x[0]);
}

[shader("compute")] [numthreads(1, 1, 1)]
void chain(StructuredBuffer<float> x, RWStructuredBuffer<float> out) { out[0] = x[0] + x[1] + x[2]; }

[shader("compute")] [numthreads(1, 1, 1)]
void multiply(StructuredBuffer<float> x, RWStructuredBuffer<float> out) { out[0] = x[0] * x[1] * x[1]; }

[shader("compute")] [numthreads(2, 1, 1)]
void choose(uint id : SV_DispatchThreadID, Texture2D<float> textures[2], SamplerState nearest,
            RWStructuredBuffer<float> out) {
  out[id] = textures[id].SampleLevel(nearest, 0.25, 0) + textures[1 - id].Load(0, int2(1, 0));
}

[shader("compute")] [numthreads(4, 1, 1)]
void scans(uint lane : SV_GroupIndex, StructuredBuffer<int> data, RWStructuredBuffer<int> out) {
  out[lane] = WavePrefixMin(data[lane]);
  out[4 + lane] = int(WaveMatch(data[lane] > 0).x);
  if (lane != 1) out[8 + lane] = WavePrefixBitOr(data[lane] & 15);
}

[shader("compute")] [numthreads(4, 4, 4)]
void waves(uint3 id : SV_GroupThreadID, RWStructuredBuffer<uint> out) {
  uint lanes = WaveActiveCountBits(true);
  uint lane = WaveGetLaneIndex();
  out[(id.z * 4 + id.y) * 4 + id.x] += uint(
      WavePrefixCountBits(true) == lane && WaveIsFirstLane() == (lane == 0) &&
      WaveReadLaneAt(lane, int(lanes - 1)) == lanes - 1 && WaveActiveAllEqual(lanes));
}

[shader("compute")] [numthreads(4, 1, 1)]
void wide_waves(uint lane : SV_GroupIndex, RWStructuredBuffer<int64_t> out) {
  out[lane] = WaveActiveMin(out[lane]) + WavePrefixSum(out[lane]);
}

[shader("compute")] [numthreads(1, 1, 1)]
void doubles(RWStructuredBuffer<double> out, uniform double x) { out[0] = x + 1e-12; }

[shader("compute")] [numthreads(1, 1, 1)]
void forges(RWStructuredBuffer<uint> out) { out[0] = *(uint*)uint64_t(out[1]); }
)";

struct Target : testing::Test {
  template <class... Args>
  void run(const char* name, std::size_t count, const Args&... args) {
    Commands list = device.commands();
    list.dispatch(library.kernel(name), threads(count), args...);
    list.submit();
  }

  Device device = shared_device();
  Library library = device.compile(kTargetSource);
};

TEST_F(Target, AtomicsOfEveryTypeShareOneBuffer) {
  struct Tally {
    std::int32_t least;
    std::uint32_t most;
    float sum;
    std::uint32_t swapped;
  };
  const auto out = device.buffer<Tally>(2).slice(1, 1);
  run("tally", 100, out);
  const Tally tally = out.read()[0];
  EXPECT_EQ(tally.least, -94);
  EXPECT_EQ(tally.most, 0x7ffffff0U + 99);
  EXPECT_EQ(tally.sum, 50);
  EXPECT_EQ(tally.swapped, 11U);
}

TEST_F(Target, ModuleScopeVariablesPassByReference) {
  const auto out = device.buffer<std::int32_t>(4);
  run("by_reference", 32, out);
  EXPECT_THAT(out.read(), ElementsAre(16, 15, 14, 13));
}

TEST_F(Target, BoolsLeaveTheirNeighboursAlone) {
  const auto flags = device.buffer<bool>(9);
  run("negate", 6, flags.slice(1, 6));
  run("negate", 2, flags.slice(3, 2));
  EXPECT_THAT(flags.read(), ElementsAre(0, 1, 1, 0, 0, 1, 1, 0, 0));
}

TEST_F(Target, InfinityAndNanAreConstants) {
  const auto out = device.buffer<float>(3);
  run("extremes", 1, out);
  EXPECT_THAT(out.read(), ElementsAre(INFINITY, -INFINITY, testing::IsNan()));
}

TEST_F(Target, NegationTakesItsWholeOperand) {
  const auto out = device.buffer<float>(7);
  run("negations", 1, out, 12U, std::array{1.0F, 0.0F}, std::array{4.0F, 4.0F});
  EXPECT_THAT(out.read(), ElementsAre(4, -5, -5, 87, -2, 1, 0));
}

TEST_F(Target, HalvesLeaveTheirNeighboursAlone) {
  if (!device.supports(Feature::float16)) GTEST_SKIP();
  const auto out = device.buffer_from(std::vector<f16>(7, 7.0F));
  run("halves", 1, out.slice(1, 5), f16(1.5F));
  const std::vector<f16> halves = out.read();
  EXPECT_THAT(std::vector<float>(halves.begin(), halves.end()),
              ElementsAre(7, -1.5, -INFINITY, testing::IsNan(), 1, INFINITY, 7));
}

TEST_F(Target, WideIntegersKeepEveryBit) {
  if (!device.supports(Feature::int64)) GTEST_SKIP();
  const auto out = device.buffer<std::uint64_t>(3);
  run("wide", 1, out, std::numeric_limits<std::int64_t>::min());
  EXPECT_THAT(out.read(), ElementsAre(0x7000000000000001U, 1U, 0xffffff0000000000U));
}

TEST_F(Target, AtomicsOfBothWidthsShareOneBuffer) {
  const webgpu::Context context(webgpu::find_adapters().front());
  if (!context.has(WGPUNativeFeature_ShaderInt64AtomicAllOps)) GTEST_SKIP();
  const auto out = device.buffer_from(std::vector<std::uint32_t>{0, 0, 0, 0, 9, 9});
  run("wide_atomic", 5, out);
  EXPECT_THAT(out.read(), ElementsAre(10, 5, 4, 15, 9, 7));
}

TEST_F(Target, NarrowIntegersWrapAndKeepTheirSigns) {
  const std::vector<std::int8_t> values = {0, -128, -7, 127, 100, -1};
  const auto out = device.buffer<std::int16_t>(41).slice(1, 40);
  constexpr std::int8_t kOther = -3;
  run("small", 5, device.buffer_from(values).slice(1, 5), out, kOther);
  std::vector<std::int16_t> expected;
  for (int id = 0; id < 5; ++id) {
    const std::int8_t x = values[id + 1];
    const std::array results = {x + kOther, x * kOther,           x / kOther,  x % kOther,
                                x >> 2,     std::min<int>(x, -3), std::abs(x), (x & 0xff) >> 1};
    for (int i = 0; i < 8; ++i) expected.push_back(static_cast<std::int8_t>(results[(i + id) % 8]));
  }
  EXPECT_EQ(out.read(), expected);
}

TEST_F(Target, AThreadMayChooseItsBuffer) {
  const auto even = device.buffer<std::uint32_t>(3), odd = device.buffer<std::uint32_t>(3);
  run("either", 4, even, odd);
  EXPECT_THAT(even.read(), ElementsAre(0, 2, 2));
  EXPECT_THAT(odd.read(), ElementsAre(1, 3, 2));
}

TEST_F(Target, ATableMayHoldInfinityAndNan) {
  const auto out = device.buffer<float>(4);
  run("tabled", 4, out);
  EXPECT_THAT(out.read(), ElementsAre(1.5, INFINITY, testing::IsNan(), 0));
}

TEST_F(Target, TheDriverCannotRegroupFloats) {
  const auto out = device.buffer<float>(6);
  run("as_written", 1, out, 16777216.0F, 1.0F, NAN, 1000);
  EXPECT_THAT(out.read(), ElementsAre(16778216.0F, 0, 1, 0, 3, 16777216.0F));
}

TEST(Wgsl, SingleSumsAndDotProductsAreNotHiddenFromTheDriver) {
  const auto hides = [](const char* name, bool fast_math) {
    const auto module = compiler::module_from_source(kTargetSource, {.fast_math = fast_math});
    const auto artifact = module->compile({name, {}, {}, {hal::Format::wgsl, ""}});
    return webgpu::source_of(*artifact).find('^') != std::string::npos;
  };
  EXPECT_FALSE(hides("accumulate", false));
  EXPECT_TRUE(hides("chain", false));
  EXPECT_TRUE(hides("chosen_product", false));
  EXPECT_TRUE(hides("wave_of_products", false));
  EXPECT_TRUE(hides("multiply", false));
  EXPECT_TRUE(hides("as_written", false));
  EXPECT_FALSE(hides("as_written", true));
}

TEST_F(Target, AThreadMayChooseItsTexture) {
  const auto texture = [&](const std::vector<float>& texels) {
    Texture made = device.texture({.format = Format::r32_float, .width = 2});
    Commands list = device.commands();
    list.copy(device.buffer_from(texels), made);
    list.submit();
    return made;
  };
  const auto out = device.buffer<float>(2);
  run("choose", 2, texture({1, 2}), texture({10, 20}), device.sampler({.filter = Filter::nearest}),
      out);
  EXPECT_THAT(out.read(), ElementsAre(21, 12));
}

TEST_F(Target, ScansThatWgslLacksSkipInactiveLanes) {
  if (!device.supports(Feature::subgroups)) GTEST_SKIP();
  const auto out = device.buffer<std::int32_t>(12);
  run("scans", 4, device.buffer_from(std::vector{1, 2, -4, 8}), out);
  EXPECT_THAT(out.read(), ElementsAre(INT32_MAX, 1, 1, -4, 11, 11, 4, 11, 0, 0, 1, 13));
}

TEST_F(Target, SubgroupsWorkInGroupsOfThreeDimensions) {
  if (!device.supports(Feature::subgroups)) GTEST_SKIP();
  const auto out = device.buffer<std::uint32_t>(64);
  Commands list = device.commands();
  list.dispatch(library.kernel("waves"), groups(1), out);
  list.submit();
  EXPECT_THAT(out.read(), Each(1U));
}

TEST_F(Target, WavesCombineWideIntegers) {
  if (!device.supports(Feature::subgroups) || !device.supports(Feature::int64)) GTEST_SKIP();
  constexpr std::int64_t kLarge = std::int64_t{1} << 40;
  const auto out = device.buffer_from(std::vector<std::int64_t>{kLarge, -kLarge, 3, 4});
  run("wide_waves", 4, out);
  EXPECT_THAT(out.read(), ElementsAre(-kLarge, 0, -kLarge, 3 - kLarge));
}

TEST_F(Target, DoublesKeepEveryBit) {
  if (!device.supports(Feature::float64)) GTEST_SKIP();
  const auto out = device.buffer<double>(1);
  run("doubles", 1, out, 1.0);
  EXPECT_NEAR(out.read()[0], 1 + 1e-12, 1e-15);
}

TEST_F(Target, WhatWgslLacksIsRefusedByName) {
  EXPECT_THAT([&] { library.kernel("forges"); },
              FailsWith(Errc::unsupported, "a pointer of an integer"));
}

}  // namespace
}  // namespace plait::test
