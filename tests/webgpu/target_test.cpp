// What the WGSL target has to build out of words, where other targets have it from Slang.
#include <cmath>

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
void wide_atomic(RWStructuredBuffer<uint64_t> out) { InterlockedAdd(out[0], 1ull); }

[shader("compute")] [numthreads(4, 4, 4)]
void waves(uint3 id : SV_GroupThreadID, RWStructuredBuffer<uint> out) {
  uint lanes = WaveActiveCountBits(true);
  uint lane = WaveGetLaneIndex();
  out[(id.z * 4 + id.y) * 4 + id.x] += uint(
      WavePrefixCountBits(true) == lane && WaveIsFirstLane() == (lane == 0) &&
      WaveReadLaneAt(lane, int(lanes - 1)) == lanes - 1 && WaveActiveAllEqual(lanes));
}

[shader("compute")] [numthreads(1, 1, 1)]
void doubles(RWStructuredBuffer<double> out) { out[0] = 1; }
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
  const auto out = device.buffer_from(std::vector<f16>(6, 7.0F));
  run("halves", 1, out.slice(1, 4), f16(1.5F));
  const std::vector<f16> halves = out.read();
  EXPECT_THAT(std::vector<float>(halves.begin(), halves.end()),
              ElementsAre(7, -1.5, -INFINITY, testing::IsNan(), 1, 7));
}

TEST_F(Target, WideIntegersKeepEveryBit) {
  if (!device.supports(Feature::int64)) GTEST_SKIP();
  const auto out = device.buffer<std::uint64_t>(3);
  run("wide", 1, out, std::numeric_limits<std::int64_t>::min());
  EXPECT_THAT(out.read(), ElementsAre(0x7000000000000001U, 1U, 0xffffff0000000000U));
  EXPECT_THAT([&] { library.kernel("wide_atomic"); },
              FailsWith(Errc::unsupported, "an atomic operation on u64"));
}

TEST_F(Target, SubgroupsWorkInGroupsOfThreeDimensions) {
  if (!device.supports(Feature::subgroups)) GTEST_SKIP();
  const auto out = device.buffer<std::uint32_t>(64);
  Commands list = device.commands();
  list.dispatch(library.kernel("waves"), groups(1), out);
  list.submit();
  EXPECT_THAT(out.read(), Each(1U));
}

TEST_F(Target, MissingTypesAreRefusedByName) {
  EXPECT_THAT([&] { library.kernel("doubles"); }, FailsWith(Errc::unsupported, "float64"));
}

}  // namespace
}  // namespace plait::test
