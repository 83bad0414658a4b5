// What only the host target promises: its grid, its math and its corners.
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <bit>
#include <cmath>

#include <plait/dtype.hpp>
#include <plait/error.hpp>

#include "common/errors.hpp"
#include "compiler/cpu/instruction_sets.hpp"
#include "host/launch.hpp"

namespace plait::test {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using Words = std::vector<std::uint32_t>;

constexpr const char* kTargetKernels = R"slang(
#define KERNEL(x, y, z) [shader("compute")] [numthreads(x, y, z)] void
KERNEL(5, 3, 2) count(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<uint> hits) {
  hits[(id.z * 8 + id.y) * 400 + id.x] += 1;
}
KERNEL(5, 3, 2) place(uint3 group : SV_GroupID, uint3 local : SV_GroupThreadID,
                      uint index : SV_GroupIndex, RWStructuredBuffer<uint> hits) {
  uint3 id = group * uint3(5, 3, 2) + local;
  hits[(id.z * 8 + id.y) * 400 + id.x] += index == (local.z * 3 + local.y) * 5 + local.x ? 1 : 9;
}
KERNEL(64, 1, 1) shift(uint id : SV_DispatchThreadID, RWStructuredBuffer<uint8_t> bytes,
                       uniform uint by) {
  if (id >= 8) bytes[id + by] = uint8_t(id);
}
KERNEL(64, 1, 1) swap(uint id : SV_DispatchThreadID, StructuredBuffer<uint2> from,
                      RWStructuredBuffer<uint2> to) {
  let old = from[id];
  to[id].x = old.y;
  to[id].y = old.x + from[id].x;
}
KERNEL(64, 1, 1) divide(uint id : SV_DispatchThreadID, RWStructuredBuffer<int> x,
                        StructuredBuffer<int> by) {
  x[id] = x[id] / by[id] + (int2(x[id], 1) % by[id]).x;
}
KERNEL(64, 1, 1) elementary(uint id : SV_DispatchThreadID, StructuredBuffer<float> x,
                            RWStructuredBuffer<float[7]> y) {
  let v = x[id];
  y[id] = {exp(v), exp2(v), log(v), log2(v), sin(v), cos(v), tanh(v)};
}
KERNEL(64, 1, 1) narrow(uint id : SV_DispatchThreadID, RWStructuredBuffer<float2> x) {
  x[id] = float2(float(half(x[id].x)), float(BFloat16(x[id].y)));
}
groupshared uint large[100000];
KERNEL(256, 1, 1) roomy(uint lane : SV_GroupIndex, RWStructuredBuffer<uint> x) {
  uint mine[4096];
  for (uint i = 0; i < 4096; ++i) mine[i] = i * lane;
  large[lane * 390] = lane;
  GroupMemoryBarrierWithGroupSync();
  x[lane] = mine[large[(255 - lane) * 390]];
}
KERNEL(32, 1, 1) choose(uint lane : SV_GroupIndex, RWStructuredBuffer<uint> x) {
  uint sum = 0;
  for (uint i = 0; i < 2; ++i) {
    switch (lane % 4) {
      case 0: sum += 100;
      case 1: sum += 10; break;
      case 2: continue;
      default: sum += WaveActiveCountBits(true);
    }
    sum += 1000 * WaveActiveCountBits(true);
  }
  x[lane] = sum;
}
groupshared uint passed[32];
void add_neighbours(uint lane, inout uint value) {
  passed[lane] = value;
  GroupMemoryBarrierWithGroupSync();
  value += passed[lane ^ 1];
  GroupMemoryBarrierWithGroupSync();
}
KERNEL(32, 1, 1) pointers(uint lane : SV_GroupIndex, RWStructuredBuffer<uint> x) {
  uint mine[2] = {lane, lane};
  uint2 pair = lane;
  float2x2 m = float(lane);
  add_neighbours(lane, mine[lane % 2]);
  add_neighbours(lane, pair[lane % 2]);
  add_neighbours(lane, x[lane]);
  m[lane % 2][1] = 0;
  GroupMemoryBarrierWithGroupSync();
  x[lane] += mine[0] + 100 * pair.y + 10000 * uint(m[0].y);
}
KERNEL(64, 1, 1) twice(uint id : SV_DispatchThreadID, RWStructuredBuffer<uint> a,
                       RWStructuredBuffer<uint> b) {
  a[2 * id] = id;
  a[2 * id + 1] = b[2 * id] + 1;
}
KERNEL(1, 1, 1) wrap(StructuredBuffer<uint8_t> a, StructuredBuffer<int16_t2> b,
                     RWStructuredBuffer<int> x) {
  x[0] = int(a[0] + a[1]);
  x[1] = int((uint8_t(3) * a[0]) >> 1);
  x[2] = int(b[0].x + abs(b[0].y));
  x[3] = int(uint8_t(half(a[1])) / (a[0] + uint8_t(60)));
}
KERNEL(1, 1, 1) fused(RWStructuredBuffer<float> x) { x[0] = fma(x[0], x[0], x[1]); }
KERNEL(64, 1, 1) remember(uint lane : SV_GroupIndex, RWStructuredBuffer<uint> x, uniform uint n) {
  uint last[1];
  for (uint turn = 0; turn < n; ++turn) {
    if (turn % 3 == lane % 3) {
      if (turn >= 3) x[lane] += last[turn / n];
      last[turn / n] = turn;
    }
    GroupMemoryBarrierWithGroupSync();
  }
}
static const uint kPrimes[4] = {2, 3, 5, 7};
KERNEL(64, 1, 1) look_up(uint id : SV_DispatchThreadID, RWStructuredBuffer<uint> x) {
  x[id] = kPrimes[x[id]];
}
groupshared Atomic<float> group_total;
KERNEL(64, 1, 1) combine(uint id : SV_DispatchThreadID, RWStructuredBuffer<Atomic<float>> floats,
                         RWStructuredBuffer<Atomic<half>> halves,
                         RWStructuredBuffer<Atomic<int64_t>> longs) {
  if (id == 0) group_total.store(0);
  GroupMemoryBarrierWithGroupSync();
  group_total.add(0.5);
  GroupMemoryBarrierWithGroupSync();
  floats[0].add(group_total.load());
  floats[1].min(-float(id));
  halves[0].add(half(1));
  halves[1].max(half(id));
  longs[0].min(-(int64_t(id) << 32));
  longs[1].compareExchange(id, id + 1);
}
KERNEL(1, 1, 1) tick(RWStructuredBuffer<uint2> x, uniform uint at) { x[at] = getRealtimeClock(); }
KERNEL(1, 1, 1) gpu_only(RWStructuredBuffer<uint> x) {
  x[0] = spirv_asm {
    OpCapability ShaderSMBuiltinsNV; OpExtension "SPV_NV_shader_sm_builtins";
    result:$$uint = OpLoad builtin(SMIDNV:uint)
  };
}
)slang";

const compiler::Module& kernels() {
  static const auto module = compiler::module_from_source(kTargetKernels);
  return *module;
}

void expect_exact_grid(const Launch& launch) {
  Words hits(400 * 8 * 6);
  launch({333, 7, 5}, hits);
  for (std::size_t i = 0; i < hits.size(); ++i) {
    ASSERT_EQ(hits[i], i % 400 < 333 && i / 400 % 8 < 7 && i / 3200 < 5 ? 1 : 0) << i;
  }
}

TEST(HostTarget, RunsExactlyTheGridWhetherGroupsAreFusedOrNot) {
  expect_exact_grid(Launch(kernels(), "count"));
  expect_exact_grid(Launch(kernels(), "place"));
}

TEST(HostTarget, BuildsForEveryInstructionSet) {
  for (const std::string& set : compiler::instruction_sets()) {
    const Launch launch(kernels(), "count", {}, set);
    if (compiler::can_run(set)) expect_exact_grid(launch);
  }
  EXPECT_TRUE(compiler::can_run(compiler::instruction_sets().front()));
  EXPECT_FALSE(compiler::can_run("z80"));
  EXPECT_THAT([] { Launch(kernels(), "count", {}, "z80"); }, FailsWith(Errc::unsupported, "'z80'"));
}

TEST(HostTarget, IndexWrapsWithinARowOfLanes) {
  const Launch shift(kernels(), "shift");
  std::vector<std::uint8_t> small(56);
  shift({64, 1, 1}, small, -8);
  EXPECT_EQ(small.front(), 8);
  EXPECT_EQ(small.back(), 63);

  // Only the pages at its two ends are ever touched.
  constexpr std::uint64_t kSize = std::uint64_t{1} << 32;
  auto* huge = static_cast<std::uint8_t*>(mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  ASSERT_NE(huge, MAP_FAILED);
  shift({64, 1, 1}, hal::BufferArgument{address_of(huge), kSize}, -32);
  EXPECT_EQ(huge[kSize - 1], 31);
  EXPECT_EQ(huge[0], 32);
  munmap(huge, kSize);
}

TEST(HostTarget, InPlaceLoadsStayOnTheirSideOfStores) {
  std::vector<std::array<std::uint32_t, 2>> pairs(200, {1, 20});
  Launch(kernels(), "swap", {.in_place = true})({200, 1, 1}, pairs, pairs);
  EXPECT_THAT(pairs, Each(ElementsAre(20, 21)));
}

TEST(HostTarget, NarrowIntegersWrapInsideExpressions) {
  std::vector<int> x(4);
  Launch(kernels(), "wrap")({1, 1, 1}, std::vector<std::uint8_t>{200, 100},
                            std::vector<std::int16_t>{32767, -1}, x);
  EXPECT_THAT(x, ElementsAre(44, 44, -32768, 25));
}

TEST(HostTarget, DivisionNeverTraps) {
  std::vector<int> x = {7, -7, INT32_MIN, 5};
  const std::vector<int> by = {2, 2, -1, 0};
  Launch(kernels(), "divide")({4, 1, 1}, x, by);
  EXPECT_THAT(x, ElementsAre(4, -4, INT32_MIN, 5));
}

TEST(HostTarget, ElementaryFunctionsAreWithinThreeUlpEverywhere) {
  std::vector<float> x = {0.0f, -0.0f, 1.0f, INFINITY, -INFINITY};
  for (std::uint64_t bits = 1; bits >> 32 == 0; bits += 100003) {
    x.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  }
  std::vector<std::array<float, 7>> y(x.size());
  Launch(kernels(), "elementary")({static_cast<std::uint32_t>(x.size()), 1, 1}, x, y);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double v = x[i];
    const std::array exact = {std::exp(v), std::exp2(v), std::log(v), std::log2(v),
                              std::sin(v), std::cos(v),  std::tanh(v)};
    for (std::size_t f = 0; f < exact.size(); ++f) {
      const float size = std::abs(static_cast<float>(exact[f]));
      const bool close =
          std::abs(y[i][f] - exact[f]) <= 3.0 * (std::nextafter(size, INFINITY) - size);
      ASSERT_TRUE(std::isnan(size) ? std::isnan(y[i][f])
                                   : close || y[i][f] == static_cast<float>(exact[f]))
          << "function " << f << " of " << v << " is " << y[i][f];
    }
  }
}

TEST(HostTarget, ShortFloatsRoundAsTheHostTypesDo) {
  std::vector<std::array<float, 2>> before;
  for (std::uint32_t bits = 0; bits <= 0x7f800000; bits += 0x1000) {  // Every tie of both.
    const float value = std::bit_cast<float>(bits | bits << 15 >> 31 << 31);
    before.push_back({value, value});
  }
  auto after = before;
  Launch(kernels(), "narrow")({static_cast<std::uint32_t>(after.size()), 1, 1}, after);
  for (std::size_t i = 0; i < after.size(); ++i) {
    const std::array<float, 2> expected = {f16(before[i][0]), bf16(before[i][1])};
    ASSERT_EQ(after[i], expected) << before[i][0];
  }
}

TEST(HostTarget, LargeVariablesDoNotOverflowTheStack) {
  Words x(256);
  Launch(kernels(), "roomy")({256, 1, 1}, x);
  for (std::uint32_t lane = 0; lane < 256; ++lane) ASSERT_EQ(x[lane], (255 - lane) * lane);
}

TEST(HostTarget, LanesPartAndMeetAgainAroundASwitch) {
  Words x(32);
  Launch(kernels(), "choose")({32, 1, 1}, x);
  EXPECT_THAT(Words(x.end() - 4, x.end()), ElementsAre(48220, 48020, 0, 48016));
}

TEST(HostTarget, ReferencesStayGoodAcrossBarriers) {
  Words x(32, 1);
  Launch(kernels(), "pointers")({32, 1, 1}, x);
  EXPECT_THAT(Words(x.begin() + 2, x.begin() + 4), ElementsAre(207, 30505));
}

TEST(HostTarget, TwoWritableArgumentsMayBeOneBuffer) {
  Words x(400);
  Launch(kernels(), "twice")({200, 1, 1}, x, x);
  for (std::uint32_t i = 0; i < x.size(); ++i) ASSERT_EQ(x[i], i / 2 + i % 2);
}

TEST(HostTarget, FmaRoundsOnceOnEveryInstructionSet) {
  for (const std::string& set : compiler::instruction_sets()) {
    if (!compiler::can_run(set)) continue;
    std::vector<float> x = {1 + 0x1p-12f, -(1 + 0x1p-11f)};
    Launch(kernels(), "fused", {}, set)({1, 1, 1}, x);
    EXPECT_EQ(x[0], 0x1p-24f) << set;
  }
}

TEST(HostTarget, AVariableKeepsEachLanesValueBetweenTurns) {
  Words x(64);
  Launch(kernels(), "remember")({64, 1, 1}, x, 9U);
  for (std::uint32_t lane = 0; lane < 64; ++lane) ASSERT_EQ(x[lane], lane % 3 * 2 + 3) << lane;
}

TEST(HostTarget, ReadsAConstantTable) {
  Words x = {3, 0, 2};
  Launch(kernels(), "look_up")({3, 1, 1}, x);
  EXPECT_THAT(x, ElementsAre(7, 2, 5));
}

TEST(HostTarget, AtomicsWorkOnEveryKindOfNumber) {
  std::vector<float> floats(2);
  std::vector<f16> halves(2, f16(0.0f));
  std::vector<std::int64_t> longs(2);
  Launch(kernels(), "combine")({64, 1, 1}, floats, halves, longs);
  EXPECT_THAT(floats, ElementsAre(2048, -63));
  EXPECT_THAT((std::vector<float>{halves[0], halves[1]}), ElementsAre(64, 63));
  EXPECT_THAT(longs, ElementsAre(-63 * (std::int64_t{1} << 32), 64));
}

TEST(HostTarget, TheClockAdvances) {
  std::vector<std::uint64_t> ticks(2);
  const Launch launch(kernels(), "tick");
  launch({1, 1, 1}, ticks, 0U);
  launch({1, 1, 1}, ticks, 1U);
  EXPECT_GT(ticks[1], ticks[0]);
}

TEST(HostTarget, NamesAnInstructionThatItLacks) {
  EXPECT_THAT([] { Launch(kernels(), "gpu_only"); }, FailsWith(Errc::unsupported, "SMIDNV"));
}

}  // namespace
}  // namespace plait::test
