// Ordinary Slang means the same on every back end.
#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Slang);

using testing::FieldsAre;

constexpr std::string_view kSlangSource = R"(
#define KERNEL [shader("compute")] [numthreads(64, 1, 1)] void
#define ID uint id : SV_DispatchThreadID
typealias Words = RWStructuredBuffer<uint>;

struct Pair { uint a; uint b; };
uint last(StructuredBuffer<Pair> pairs) { return pairs.Load(pairs.getCount() - 1).b; }
uint first<A : IArray<uint>>(A array) { return array[0]; }
void bump(inout uint word) { word += 10; }
struct Sink {
  Words words;
  void put(int at, uint word) { words[at] = word; }
};
KERNEL buffers(StructuredBuffer<Pair> pairs, Words out, RWStructuredBuffer<uint2> lanes) {
  pairs.GetDimensions(out[0], out[1]);
  out[2] = last(pairs);
  out[3] = first(out);
  bump(out[3]);
  out[3]++;
  Sink sink = {out};
  sink.put(4, 44);
  lanes[0].yx = uint2(1, 2);
  lanes[1].y += 3;
}

KERNEL raw(ID, ByteAddressBuffer from, RWByteAddressBuffer to) {
  uint bytes;
  from.GetDimensions(bytes);
  to.InterlockedAdd(0, bytes);
  to.Store2(4 + 8 * id, from.Load2(8 * id).yx);
}

struct Tally { uint count; int lowest; };
KERNEL atomics(ID, Words words, RWStructuredBuffer<Atomic<uint>> cells,
               RWStructuredBuffer<Tally> tally) {
  uint ticket;
  InterlockedAdd(words[0], 1, ticket);
  InterlockedMax(words[1], ticket);
  InterlockedOr(words[2], 1u << (id % 32));
  InterlockedCompareStore(words[3], 0, 9);
  cells[0].add(id);
  cells[1].max(id);
  InterlockedAdd(tally[1].count, 2);
  InterlockedMin(tally[1].lowest, -int(id));
}

struct Place { uint3 group : SV_GroupID; uint index : SV_GroupIndex; };
[shader("compute")] [numthreads(3, 2, 2)]
void places(uint3 id : SV_DispatchThreadID, Place place, int2 local : SV_GroupThreadID, Words out) {
  let group = place.group.x + 10 * place.group.y + 100 * place.group.z;
  out[(id.z * 3 + id.y) * 7 + id.x] += 10000 * group + 100 * place.index + 10 * local.y + local.x;
}

extern static const uint kGroup = 64;
extern static const float kScale = 1;
extern static const bool kNegate = false;
[shader("compute")] [numthreads(kGroup, 1, 1)]
void tuned(ID, uint lane : SV_GroupIndex, RWStructuredBuffer<float> y) {
  y[id] = (kNegate ? -kScale : kScale) * lane;
}

KERNEL shift<T : __BuiltinArithmeticType, let N : int>(ID, RWStructuredBuffer<T> y, uniform T by) {
  y[id] = y[id] + by * T(N);
}

KERNEL swap(ID, StructuredBuffer<Pair> from, RWStructuredBuffer<Pair> to) {
  let pair = from[id];
  to[id].a = pair.b;
  to[id].b = pair.a;
}

KERNEL precise(ID, Words y) { y[id] = uint(double(y[id]) * 1.5l); }

// Macros end with the file: these must not reach the code that Plait adds.
#define T oops
#  define x(a) oops
#define uint3 oops
)";

struct Pair {
  uint32_t a, b;
};

TEST_P(Slang, BuffersHaveTheirMethodsAndCanBePassedOn) {
  const auto pairs = device.buffer_from(std::vector<Pair>{{1, 2}, {3, 4}, {5, 6}, {7, 8}});
  const auto out = device.buffer<uint32_t>(5);
  const auto lanes = device.buffer_from(iota(4));
  auto list = device.commands();
  list.dispatch(kernel(kSlangSource, "buffers"), threads(1), pairs.slice(1, 2), out, lanes);
  list.submit();
  EXPECT_THAT(out.read(), ElementsAre(2, 8, 6, 13, 44));
  EXPECT_THAT(lanes.read(), ElementsAre(2, 1, 2, 6));
}

TEST_P(Slang, ByteBuffersTakeAnyDenseView) {
  const auto to = device.buffer<uint32_t>(5);
  auto list = device.commands();
  list.dispatch(kernel(kSlangSource, "raw"), threads(2), device.buffer_from(iota(5)).slice(1, 4),
                to);
  list.submit();
  EXPECT_THAT(to.read(), ElementsAre(32, 2, 1, 4, 3));
}

TEST_P(Slang, AtomicsWorkOnElementsAndFields) {
  struct Tally {
    uint32_t count;
    std::int32_t lowest;
  };
  const auto words = device.buffer<uint32_t>(4);
  const auto cells = device.buffer<uint32_t>(2);
  const auto tally = device.buffer<Tally>(2);
  auto list = device.commands();
  list.dispatch(kernel(kSlangSource, "atomics"), threads(1000), words, cells, tally);
  list.submit();
  EXPECT_THAT(words.read(), ElementsAre(1000, 999, ~0U, 9));
  EXPECT_THAT(cells.read(), ElementsAre(499'500, 999));
  EXPECT_THAT(tally.read(), ElementsAre(FieldsAre(0, 0), FieldsAre(2000, -999)));
}

TEST_P(Slang, EverySystemValueIsRightUpToARaggedEdge) {
  std::vector<uint32_t> expected;
  for (uint32_t i = 0; i < 7 * 3 * 3; ++i) {
    const uint32_t x = i % 7;
    const uint32_t y = i / 7 % 3;
    const uint32_t z = i / 21;
    const uint32_t group = x / 3 + 10 * (y / 2) + 100 * (z / 2);
    const uint32_t index = (z % 2 * 2 + y % 2) * 3 + x % 3;
    expected.push_back(10000 * group + 100 * index + 10 * (y % 2) + x % 3);
  }
  expected.resize(2 * expected.size());
  const auto out = device.buffer<uint32_t>(expected.size());
  auto list = device.commands();
  list.dispatch(kernel(kSlangSource, "places"), threads(7, 3, 3), out);
  list.submit();
  EXPECT_EQ(out.read(), expected);
}

TEST_P(Slang, ConstantsSetValuesAndTheGroupSize) {
  const Kernel tuned =
      kernel(kSlangSource, "tuned", {{"kGroup", 2}, {"kScale", 0.5F}, {"kNegate", true}});
  EXPECT_THAT(tuned.group_size(), ElementsAre(2, 1, 1));
  const auto y = device.buffer<float>(4);
  auto list = device.commands();
  list.dispatch(tuned, groups(2), y);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(0, -0.5F, 0, -0.5F));
}

TEST_P(Slang, TypeArgumentsSpecialiseAKernel) {
  const auto floats = device.buffer_from(std::vector{0.5F});
  const auto ints = device.buffer_from(std::vector{1});
  auto list = device.commands();
  list.dispatch(kernel(kSlangSource, "shift<float, 2>"), threads(1), floats, 0.25F);
  list.dispatch(kernel(kSlangSource, "shift<int, 3>"), threads(1), ints, -2);
  list.submit();
  EXPECT_THAT(floats.read(), ElementsAre(1.0F));
  EXPECT_THAT(ints.read(), ElementsAre(-5));
}

TEST_P(Slang, OneViewMayBeInputAndOutput) {
  const auto pairs = device.buffer_from(std::vector<Pair>(100, {1, 2}));
  auto list = device.commands();
  list.dispatch(kernel(kSlangSource, "swap"), threads(pairs.size()), pairs, pairs);
  list.submit();
  EXPECT_THAT(pairs.read(), Each(FieldsAre(2, 1)));
}

TEST_P(Slang, ATypeInsideAKernelWorksOrIsRefusedByName) {
  if (!device.supports(Feature::float64)) {
    EXPECT_ERROR(kernel(kSlangSource, "precise"), Errc::unsupported, "float64");
    return;
  }
  const auto y = device.buffer_from(std::vector{1'000'000'002U});
  auto list = device.commands();
  list.dispatch(kernel(kSlangSource, "precise"), threads(1), y);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(1'500'000'003U));
}

TEST_P(Slang, MistakesSayWhere) {
  EXPECT_ERROR(device.compile("\n\nvoid f() { nothing(); }"), Errc::compile_failed, "<source>:3:");
  EXPECT_ERROR(kernel(kSlangSource, "absent"), Errc::missing_kernel, "'buffers'");
}

// Left alone, Slang 2026.12 evaluates each of these indices again at the store.
constexpr std::string_view kIndices = R"(
import plait;
#define KERNEL [shader("compute")] [numthreads(1, 1, 1)] void
#define AT(i) a[i]
#define WORD(bits) uint
enum Side { left, right };
struct Bin {
  uint sum, count;
  [ForceInline] [mutating] void add(uint more) { sum += more; }
};
static const int kFour = 4;
static const uint kTable[kFour] = {1, 2, 3, 4}, kLast = kTable[kFour - 1];
uint advance(RWStructuredBuffer<uint> b) { return ++b[0]; }

KERNEL locals(RWStructuredBuffer<uint> b, RWStructuredBuffer<uint> out, uniform uint n) {
  WORD(32) a[kFour] = {};  // Not an index, though it looks like one.
  uint grid[kFour][kFour] = {};
  a[(n > 1 ? b[1] : n) % 3] += n > 0 ? b[3] : 0;  // a[1] = 3
  let k = b[0];
  let old = AT(k);
  b[0] = 2;
  AT(k) = old + 10;                               // a[0] = 10
  a[b[0]] += advance(b);                          // a[2] = 3
  grid[n > 1 ? b[1] : 0][n > 0 ? b[2] : 0] = kLast;
  for (int i = 0; i < kFour; ++i) out[i] = a[i] + 100 * grid[1][i];
}

KERNEL fields(StructuredBuffer<uint> b, RWStructuredBuffer<Bin> bins, RWTensor<uint2, 1> pairs,
              uniform uint n) {
  bins[n > 1 ? b[1] : 0].add(n > 0 ? b[2] : 0);
  InterlockedAdd(bins[n > 1 ? b[1] : 0].count, n > 0 ? b[3] : 0);
  Bin sides[2] = {};
  sides[n > 1 ? Side(b[1]) : Side.left].add(uint(n > 0 ? Side(b[0]) : Side.right) + 7);
  bins[0] = sides[1];
  pairs[n > 1 ? b[1] : 0].y += n > 0 ? b[2] : 0;
}
)";

TEST_P(Slang, AnIndexIsEvaluatedOnceWhereItStands) {
  const auto out = device.buffer<uint32_t>(4);
  const auto bins = device.buffer<Pair>(4);
  const auto pairs = device.buffer<uint32_t>(6);
  auto list = device.commands();
  list.dispatch(kernel(kIndices, "locals"), threads(1), device.buffer_from(iota(4)), out, 2U);
  list.dispatch(kernel(kIndices, "fields"), threads(1), device.buffer_from(iota(4)), bins,
                pairs.reshape({3, 2}), 2U);
  list.submit();
  EXPECT_THAT(out.read(), ElementsAre(10, 3, 403, 0));
  EXPECT_THAT(bins.read(),
              ElementsAre(FieldsAre(7, 0), FieldsAre(2, 3), FieldsAre(0, 0), FieldsAre(0, 0)));
  EXPECT_THAT(pairs.read(), ElementsAre(0, 0, 0, 2, 0, 0));
}

constexpr std::string_view kCorners = R"(
#define KERNEL [shader("compute")] [numthreads(1, 1, 1)] void
KERNEL bits(RWStructuredBuffer<uint> y, uniform uint x, uniform uint four) {
  y[0] = bitfieldInsert(x, 5u, four | 8, four - 1) & 0xffff;
  y[1] = bitfieldExtract(x | 1, four - 4, four + 28);
  y[2] = uint(-bitfieldExtract(int(x), 6 * four, four + four));
  y[3] = bitfieldExtract(uint2(1, x), four, four).y + bitfieldExtract(x, 0, four - 4);
  y[4] = mad(four, four, uint(-sign(int(x))));
}

struct Light { float3 colour; int kind; };
static const float kGrid[2][3] = {{1, 2, 3}, {4, 5, 6}};
static const int2 kSteps[2] = {int2(-1, 0), int2(7)};
static const float3 kRays[2] = {normalize(float3(0, 0, 2)), -float3(1, 2, 3)};
static const float2x2 kTurns[2] = {float2x2(1, 2, 3, 4), float2x2(5, 6, 7, 8)};
static const Light kLights[2] = {{float3(1), 1}, {float3(7, 8, 9), 2}};
KERNEL tables(RWStructuredBuffer<float> y, uniform uint i) {
  y[0] = kGrid[i][i + 1];
  y[1] = kSteps[i].y;
  y[2] = kRays[i].z;
  y[3] = kTurns[i][i][0];
  y[4] = kLights[i].colour.y;
}

KERNEL narrow(RWStructuredBuffer<int> y, uniform uint8_t2 a, uniform int16_t s) {
  y[0] = int(a.x + a.y);
  y[1] = int(~a.x);
  y[2] = int((a.x << 1) >> 1);
  y[3] = int(s * s / s);
  y[4] = int(-(a.x | a.y));
  y[5] = int(min(a.x, a.y)) + int(max(abs(-s), int16_t(7)));
}
)";

TEST_P(Slang, BitFieldsTakeAnyExpressionAndWidth) {
  const auto y = device.buffer<uint32_t>(5);
  auto list = device.commands();
  list.dispatch(kernel(kCorners, "bits"), threads(1), y, 0xfe00'00b0U, 4U);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(0x50b0, 0xfe00'00b1U, 2, 0xb, 17));
}

TEST_P(Slang, ConstantTablesMayHoldAnyType) {
  const auto y = device.buffer<float>(5);
  auto list = device.commands();
  list.dispatch(kernel(kCorners, "tables"), threads(1), y, 1U);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(6, 7, -3, 7, 8));
}

TEST_P(Slang, NarrowIntegersWrapAtEveryStep) {
  REQUIRE_FEATURE(Feature::int8);
  REQUIRE_FEATURE(Feature::int16);
  const auto y = device.buffer<std::int32_t>(6);
  auto list = device.commands();
  list.dispatch(kernel(kCorners, "narrow"), threads(1), y, std::array<std::uint8_t, 2>{200, 100},
                std::int16_t{300});
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(44, 55, 72, 81, 20, 400));
}

constexpr std::string_view kTensors = R"(
import plait;
[shader("compute")] [numthreads(4, 4, 1)]
void combine(uint2 id : SV_DispatchThreadID, Tensor<uint, 2> a, Tensor<uint, 2> b,
             RWTensor<uint, 2> out, RWTensor<uint, 1> facts) {
  out[id.y, id.x] = 100 * a[id.yx];
  out[int(id.y), id.x] += b[b.unravel(id.y * out.extent(1) + id.x)];
  InterlockedAdd(facts[0], uint(out.count()));
  InterlockedMax(facts[1], uint(-b.stride(1)));
}
)";

TEST_P(Slang, TensorsFollowTheirStrides) {
  const auto words = device.buffer_from(iota(6));
  const auto transposed = words.reshape({3, 2}).transpose({1, 0});
  const auto reversed = words.view({2, 3}, {-3, -1}, 5);
  const auto wide = device.buffer<uint32_t>(8);
  const auto facts = device.buffer<uint32_t>(3);
  auto list = device.commands();
  list.dispatch(kernel(kTensors, "combine"), threads(3, 2), transposed, reversed,
                wide.reshape({2, 4}).subview({0, 1}, {2, 3}), facts.view({2}, {2}));
  list.submit();
  EXPECT_THAT(wide.read(), ElementsAre(0, 5, 204, 403, 0, 102, 301, 500));
  EXPECT_THAT(facts.read(), ElementsAre(36, 0, 1));
}

}  // namespace
}  // namespace plait::test
