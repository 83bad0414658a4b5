// Threads that work together: groupshared memory, barriers, atomics and subgroups.
#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

using ::testing::FloatNear;
using ::testing::Pointwise;
using Words = std::vector<std::uint32_t>;

PLAIT_SUITE(Group);

constexpr const char* kSource = R"slang(
#define KERNEL(x, y, z) [shader("compute")] [numthreads(x, y, z)] void
groupshared uint words[128];

KERNEL(4, 3, 5) mirror(uint3 group : SV_GroupID, uint3 local : SV_GroupThreadID,
                       uint lane : SV_GroupIndex, RWStructuredBuffer<uint> x) {
  uint at = ((group.z * 2 + group.y) * 3 + group.x) * 60 + lane;
  words[(local.z * 3 + local.y) * 4 + local.x] = x[at];
  GroupMemoryBarrierWithGroupSync();
  x[at] = words[59 - lane];
}

uint group_sum(uint lane, uint mine) {
  GroupMemoryBarrierWithGroupSync();
  words[lane] = mine;
  for (uint reach = 64; reach > 0; reach /= 2) {
    GroupMemoryBarrierWithGroupSync();
    if (lane < reach) words[lane] += words[lane + reach];
  }
  GroupMemoryBarrierWithGroupSync();
  return words[0];
}

KERNEL(128, 1, 1) moments(uint group : SV_GroupID, uint lane : SV_GroupIndex,
                          StructuredBuffer<uint> x, RWStructuredBuffer<uint> sums, uniform uint n) {
  uint2 mine = 0;
  for (uint i = lane; i < n; i += 128) {
    uint value = x[group * n + i];
    mine += uint2(value, value * value);
  }
  uint first = group_sum(lane, mine.x);
  uint second = group_sum(lane, mine.y);
  if (lane != 77) return;
  sums[2 * group] = first;
  sums[2 * group + 1] = second;
}

KERNEL(128, 1, 1) scan(uint id : SV_DispatchThreadID, uint lane : SV_GroupIndex,
                       RWStructuredBuffer<uint> x) {
  uint total = x[id];
  for (uint reach = 1; reach < 128; reach *= 2) {
    words[lane] = total;
    GroupMemoryBarrierWithGroupSync();
    if (lane >= reach) total += words[lane - reach];
    GroupMemoryBarrierWithGroupSync();
  }
  x[id] = total;
}

groupshared float tile_a[8][8];
groupshared float tile_b[8][8];
KERNEL(8, 8, 1) product(uint2 id : SV_DispatchThreadID, uint2 at : SV_GroupThreadID,
                        StructuredBuffer<float> a, StructuredBuffer<float> b,
                        RWStructuredBuffer<float> c, uniform uint n) {
  float sum = 0;
  for (uint first = 0; first < n; first += 8) {
    tile_a[at.y][at.x] = id.y < n && first + at.x < n ? a[id.y * n + first + at.x] : 0;
    tile_b[at.y][at.x] = id.x < n && first + at.y < n ? b[(first + at.y) * n + id.x] : 0;
    GroupMemoryBarrierWithGroupSync();
    for (uint k = 0; k < 8; ++k) sum += tile_a[at.y][k] * tile_b[k][at.x];
    GroupMemoryBarrierWithGroupSync();
  }
  if (all(id < n)) c[id.y * n + id.x] = sum;
}

struct Trail {
  uint seen[4];
  uint count;
  [mutating] void pass_on(uint lane, inout uint token) {
    words[lane] = token;
    GroupMemoryBarrierWithGroupSync();
    token = words[(lane + 1) % 32];
    seen[count++] = token;
    GroupMemoryBarrierWithGroupSync();
  }
}
static uint own_lane;
KERNEL(32, 1, 1) relay(uint group : SV_GroupID, uint lane : SV_GroupIndex,
                       RWStructuredBuffer<uint> x) {
  if (group == 0) return;
  own_lane = lane;
  Trail trail = {{0, 0, 0, 0}, 0};
  uint token = lane;
  for (uint turn = 0;; ++turn) {
    if (turn == 1) continue;
    if (turn > group) break;
    if (group % 2 == 0) trail.pass_on(lane, token); else token += 100;
  }
  x[group * 32 + own_lane] = token + 1000 * trail.seen[lane % 4];
}

KERNEL(64, 1, 1) through_memory(uint id : SV_DispatchThreadID, RWStructuredBuffer<uint> x,
                                RWStructuredBuffer<uint> y) {
  x[id] = id;
  AllMemoryBarrierWithGroupSync();
  y[id] = x[id ^ 63];
}

groupshared Atomic<uint> bins[16];
KERNEL(128, 1, 1) histogram(uint id : SV_DispatchThreadID, uint lane : SV_GroupIndex,
                            StructuredBuffer<uint> x, RWStructuredBuffer<Atomic<uint>> counts) {
  if (lane < 16) bins[lane].store(0);
  GroupMemoryBarrierWithGroupSync();
  bins[x[id] % 16].increment();
  GroupMemoryBarrierWithGroupSync();
  if (lane < 16) counts[lane].add(bins[lane].load());
}

KERNEL(64, 1, 1) contend(int id : SV_DispatchThreadID, RWStructuredBuffer<Atomic<int>> x,
                         RWStructuredBuffer<uint> tickets) {
  tickets[x[0].add(1)] += 1;
  x[1].sub(2);
  x[2].min(5 - id);
  x[3].max(id - 5);
  x[4].or(1 << (id % 20));
  x[5].and(~(1 << (id % 20)));
  x[6].xor(id);
  x[8].add(x[7].exchange(1));
  for (int seen = 0, before = -1; seen != before;) {
    before = seen;
    seen = x[9].compareExchange(before, before + 3);
  }
}

groupshared uint largest;
KERNEL(64, 1, 1) interlocked(uint id : SV_DispatchThreadID, uint lane : SV_GroupIndex,
                             RWStructuredBuffer<uint> x) {
  if (lane == 0) largest = 0;
  GroupMemoryBarrierWithGroupSync();
  InterlockedMax(largest, id ^ 21);
  GroupMemoryBarrierWithGroupSync();
  if (lane == 5) InterlockedAdd(x[0], largest);
  InterlockedMin(x[1], id + 7);
  uint before;
  InterlockedCompareExchange(x[2], 0, 1, before);
  if (before == 0) InterlockedAdd(x[3], 1);
}

KERNEL(64, 1, 1) add_floats(uint id : SV_DispatchThreadID, RWStructuredBuffer<Atomic<float>> x) {
  x[id % 2].add(0.25);
}

// Which threads share a subgroup is the device's choice, so each reports its subgroup's leader.
struct Report { uint leader, lane, size, sum, before, most, next, votes, ballot, flags, odd_sum; }
KERNEL(128, 1, 1) subgroup(uint id : SV_DispatchThreadID, StructuredBuffer<uint> x,
                           RWStructuredBuffer<Report> reports) {
  uint value = x[id];
  Report r;
  r.leader = WaveReadLaneFirst(id);
  r.lane = WaveGetLaneIndex();
  r.size = WaveGetLaneCount();
  r.sum = uint(WaveActiveSum(float2(1, value)).y);
  r.before = WavePrefixSum(value);
  r.most = WaveActiveMax(value);
  r.next = WaveShuffle(value, (r.lane + 1) % r.size);
  r.votes = WaveActiveCountBits(value % 2 == 1);
  uint4 ballot = countbits(WaveActiveBallot(value % 2 == 1));
  r.ballot = ballot.x + ballot.y + ballot.z + ballot.w;
  r.flags = uint(WaveActiveAnyTrue(r.lane == 1)) + 2 * uint(WaveActiveAllTrue(r.lane == 1));
  r.odd_sum = 0;
  if (value % 2 == 1) r.odd_sum = WaveActiveSum(value);
  reports[id] = r;
}

KERNEL(64, 1, 1) functions(uint id : SV_DispatchThreadID, StructuredBuffer<float> x,
                           RWStructuredBuffer<float> y) {
  float v = x[id];
  float3 p = float3(v, 2, -1);
  float2x2 m = float2x2(p.xy, float2(3, v));
  float all[] = {sin(v), cos(v), tan(v / 4), asin(v / 4), atan2(v, 2), tanh(v), exp(v), exp2(v),
                 log(v + 4), log2(v + 4), pow(v + 4, 1.5), rsqrt(v + 4), floor(v), ceil(v),
                 round(v), frac(v), fmod(v, 2), sign(v), saturate(v), lerp(1, 3, v),
                 smoothstep(-4, 4, v), length(p), cross(p, p.zxy).x, normalize(p).y,
                 determinant(m), mul(transpose(m), p.xy).y};
  for (uint i = 0; i < 26; ++i) y[id * 26 + i] = all[i];
}

KERNEL(1, 1, 1) bits(RWStructuredBuffer<uint> x) {
  uint v = x[0];
  x[1] = countbits(v);
  x[2] = firstbitlow(v);
  x[3] = firstbithigh(v);
  x[4] = firstbithigh(int(v));
  x[5] = reversebits(v);
  x[6] = uint(int(v) >> 4);
}
)slang";

Words random_words(std::size_t count) {
  std::mt19937 random(count);
  Words words(count);
  for (auto& word : words) word = random() % 1000;
  return words;
}

template <class... Arguments>
void run(const Device& device, const Kernel& kernel, const Grid& grid,
         const Arguments&... arguments) {
  auto list = device.commands();
  list.dispatch(kernel, grid, arguments...);
  list.submit();
}

TEST_P(Group, EachGroupHasItsOwnSharedMemory) {
  Words values = random_words(12 * 60);
  auto x = device.buffer_from(values);
  run(device, kernel(kSource, "mirror"), groups(3, 2, 2), x);
  for (auto first = values.begin(); first != values.end(); first += 60)
    std::reverse(first, first + 60);
  EXPECT_EQ(x.read(), values);
}

TEST_P(Group, ReductionInAFunctionRunsTwice) {
  constexpr std::uint32_t kRow = 300;
  const Words values = random_words(50 * kRow);
  auto sums = device.buffer<std::uint32_t>(100);
  run(device, kernel(kSource, "moments"), groups(50), device.buffer_from(values), sums, kRow);
  Words expected(100);
  for (std::size_t i = 0; i < values.size(); ++i) {
    expected[i / kRow * 2] += values[i];
    expected[i / kRow * 2 + 1] += values[i] * values[i];
  }
  EXPECT_EQ(sums.read(), expected);
}

TEST_P(Group, ScanKeepsEachThreadsValueAcrossBarriers) {
  Words values = random_words(5 * 128);
  auto x = device.buffer_from(values);
  run(device, kernel(kSource, "scan"), threads(values.size()), x);
  for (auto first = values.begin(); first != values.end(); first += 128) {
    std::partial_sum(first, first + 128, first);
  }
  EXPECT_EQ(x.read(), values);
}

TEST_P(Group, TiledProductHandlesRaggedEdges) {
  constexpr std::uint32_t kSide = 21;
  const Words values = random_words(2 * kSide * kSide);
  std::vector<float> ab(values.size());
  std::transform(values.begin(), values.end(), ab.begin(), [](auto v) { return v % 16; });
  std::vector<float> expected(kSide * kSide);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    for (std::size_t k = 0; k < kSide; ++k) {
      expected[i] += ab[i / kSide * kSide + k] * ab[(kSide + k) * kSide + i % kSide];
    }
  }
  const auto both = device.buffer_from(ab);
  auto c = device.buffer<float>(expected.size());
  run(device, kernel(kSource, "product"), groups(3, 3), both.slice(0, c.size()),
      both.slice(c.size(), c.size()), c, kSide);
  EXPECT_EQ(c.read(), expected);
}

TEST_P(Group, BarriersWorkUnderBranchesThatTheGroupTakesAsOne) {
  auto x = device.buffer<std::uint32_t>(5 * 32);
  run(device, kernel(kSource, "relay"), groups(5), x);
  Words expected(x.size());
  for (std::uint32_t i = 32; i < expected.size(); ++i) {
    const std::uint32_t turns = i / 32;
    const std::uint32_t lane = i % 32;
    const std::uint32_t seen = lane % 4 < turns ? (lane + lane % 4 + 1) % 32 : 0;
    expected[i] = turns % 2 == 1 ? lane + 100 * turns : (lane + turns) % 32 + 1000 * seen;
  }
  EXPECT_EQ(x.read(), expected);
}

TEST_P(Group, BarrierOrdersBuffersWithinTheGroup) {
  auto y = device.buffer<std::uint32_t>(256);
  run(device, kernel(kSource, "through_memory"), groups(4), device.buffer<std::uint32_t>(256), y);
  Words expected(y.size());
  for (std::uint32_t i = 0; i < expected.size(); ++i) expected[i] = i ^ 63;
  EXPECT_EQ(y.read(), expected);
}

TEST_P(Group, HistogramCountsInSharedMemoryAndThenInABuffer) {
  const Words values = random_words(500 * 128);
  auto counts = device.buffer<std::uint32_t>(16);
  run(device, kernel(kSource, "histogram"), groups(500), device.buffer_from(values), counts);
  Words expected(16);
  for (const std::uint32_t value : values) ++expected[value % 16];
  EXPECT_EQ(counts.read(), expected);
}

TEST_P(Group, AtomicsLoseNoUpdate) {
  constexpr int kThreads = 4001;
  auto x = device.buffer_from(std::vector<int>{0, 0, 0, -9, 0, -1, 0, 0, 0, 0});
  auto tickets = device.buffer<std::uint32_t>(kThreads);
  run(device, kernel(kSource, "contend"), threads(kThreads), x, tickets);
  EXPECT_THAT(x.read(), ElementsAre(kThreads, -2 * kThreads, 6 - kThreads, kThreads - 6, 0xfffff,
                                    ~0xfffff, kThreads - 1, 1, kThreads - 1, 3 * kThreads));
  EXPECT_THAT(tickets.read(), Each(1U));
}

TEST_P(Group, InterlockedFunctionsWorkOnPlainWords) {
  auto x = device.buffer_from(Words{0, ~0U, 0, 0});
  run(device, kernel(kSource, "interlocked"), groups(100), x);
  EXPECT_THAT(x.read(), ElementsAre(64 * 5050 - 100, 7, 1, 1));
}

TEST_P(Group, FloatsAddAtomically) {
  auto x = device.buffer<float>(2);
  run(device, kernel(kSource, "add_floats"), threads(4001), x);
  EXPECT_THAT(x.read(), ElementsAre(500.25f, 500.0f));
}

struct Report {
  std::uint32_t leader, lane, size, sum, before, most, next, votes, ballot, flags, odd_sum;
};

TEST_P(Group, SubgroupOperationsSeeTheActiveLanesOfOneSubgroup) {
  REQUIRE_FEATURE(Feature::subgroups);
  const Words values = random_words(256);
  auto buffer = device.buffer<Report>(values.size());
  run(device, kernel(kSource, "subgroup"), groups(2), device.buffer_from(values), buffer);
  const std::vector<Report> reports = buffer.read();
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const Report& got = reports[i];
    Report want = {.leader = got.leader, .lane = got.lane, .size = got.size, .flags = 1};
    std::size_t size = 0;
    for (const Report& other : reports) size += other.leader == got.leader ? 1 : 0;
    ASSERT_EQ(size, got.size);
    ASSERT_THAT(device.info().subgroup_size, testing::AnyOf(size, 0U));  // Zero if it is unknown.
    for (std::size_t j = 0; j < reports.size(); ++j) {
      if (reports[j].leader != got.leader) continue;
      want.sum += values[j];
      want.most = std::max(want.most, values[j]);
      want.ballot = want.votes += values[j] % 2;
      want.odd_sum += values[j] * (values[j] % 2) * (values[i] % 2);
      if (reports[j].lane < got.lane) want.before += values[j];
      if (reports[j].lane == (got.lane + 1) % size) want.next = values[j];
    }
    using Fields = std::array<std::uint32_t, 11>;
    ASSERT_EQ(std::bit_cast<Fields>(got), std::bit_cast<Fields>(want)) << "thread " << i;
  }
}

TEST_P(Group, FloatFunctionsAgreeWithTheHost) {
  std::vector<float> values;
  std::vector<float> expected;
  for (int quarters = -12; quarters <= 12; ++quarters) {
    const float v = values.emplace_back(quarters / 4.0f);
    const float t = (v + 4) / 8;
    const float length = std::sqrt(v * v + 5);
    expected.insert(expected.end(), {std::sin(v),
                                     std::cos(v),
                                     std::tan(v / 4),
                                     std::asin(v / 4),
                                     std::atan2(v, 2.0f),
                                     std::tanh(v),
                                     std::exp(v),
                                     std::exp2(v),
                                     std::log(v + 4),
                                     std::log2(v + 4),
                                     std::pow(v + 4, 1.5f),
                                     1 / std::sqrt(v + 4),
                                     std::floor(v),
                                     std::ceil(v),
                                     std::rint(v),
                                     v - std::floor(v),
                                     std::fmod(v, 2.0f),
                                     v == 0 ? 0 : std::copysign(1.0f, v),
                                     std::clamp(v, 0.0f, 1.0f),
                                     1 + 2 * v,
                                     t * t * (3 - 2 * t),
                                     length,
                                     4 + v,
                                     2 / length,
                                     v * v - 6,
                                     4 * v});
  }
  auto y = device.buffer<float>(expected.size());
  run(device, kernel(kSource, "functions"), threads(values.size()), device.buffer_from(values), y);
  // Vulkan promises no better of sin and cos.
  EXPECT_THAT(y.read(), Pointwise(FloatNear(1.0f / 2048), expected));
}

TEST_P(Group, BitFunctionsAgreeWithTheHost) {
  auto x = device.buffer_from(Words{0xc0003c00, 0, 0, 0, 0, 0, 0});
  run(device, kernel(kSource, "bits"), threads(1), x);
  EXPECT_THAT(x.read(), ElementsAre(0xc0003c00, 6, 10, 31, 29, 0x003c0003, 0xfc0003c0));
}

}  // namespace
}  // namespace plait::test
