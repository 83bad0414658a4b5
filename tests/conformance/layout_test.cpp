// Data has the host's C layout everywhere. A plain copy would hide a wrong layout, so each kernel
// here combines fields by name.
#include <array>
#include <numeric>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Layout);

using testing::FieldsAre;

constexpr std::string_view kLayoutSource = R"(
#define KERNEL [shader("compute")] [numthreads(64, 1, 1)] void
#define ID uint id : SV_DispatchThreadID

enum Mode : uint { Off, On };
struct Inner { bool on; int2 range; };
struct Mixed {
  bool flag;
  bool other;
  float3 position;
  float weight;
  float4 colour;
  float2x3 matrix;
  uint list[3];
  Inner inner[2];
  Mode mode;
};
KERNEL mixed(ID, StructuredBuffer<Mixed> from, RWStructuredBuffer<Mixed> to, uniform bool flip,
             uniform Mixed more) {
  Mixed m = from[id];
  m.flag = m.flag != flip;
  m.other = more.other;
  m.position = m.position.zyx + more.position;
  m.weight = mul(more.matrix, float3(1, 10, 100)).y;
  m.colour += more.colour.wzyx;
  m.matrix[1][0] = m.matrix[0][2];
  m.list[id] = more.list[2 - id];
  m.inner[1].on = more.inner[1].on;
  m.inner[0].range += more.inner[1].range;
  m.mode = more.mode;
  to[id] = m;
}

KERNEL transform(ID, RWStructuredBuffer<float3> points, StructuredBuffer<float3x2> maps,
                 uniform float scale, uniform float3 shift, uniform float2x3 project) {
  points[id] = scale * mul(maps[id], mul(project, points[id])) + shift;
}

KERNEL invert(ID, RWStructuredBuffer<bool> flags) { flags[id] = !flags[id]; }

KERNEL add<T : __BuiltinArithmeticType>(ID, RWStructuredBuffer<T> y, uniform T first, uniform T by) {
  y[id] = y[id] + by - first;
}

struct Wide { uint small; double real; uint tag; int64_t big; };
KERNEL wide(ID, RWStructuredBuffer<Wide> y, uniform uint tag, uniform Wide more) {
  y[id].real += more.real;
  y[id].tag = tag + more.small;
  y[id].big -= more.big;
}

struct Halves { half one; half3 three; half last; };
KERNEL halves(ID, RWStructuredBuffer<Halves> y) { y[id].last = y[id].one + y[id].three.z; }

KERNEL arrays(ID, RWStructuredBuffer<int> y, uniform int flat[3], uniform float grid[2][3],
              uniform bool flags[3], uniform Inner inner[2], uniform int2 pairs[2]) {
  y[4 * id] = flat[2 - id];
  y[4 * id + 1] = int(grid[id][2]);
  y[4 * id + 2] = flags[id + 1] ? pairs[id].y : -1;
  y[4 * id + 3] = inner[id].range.x;
}
KERNEL rows(ID, StructuredBuffer<int[3]> from, RWStructuredBuffer<int[3]> to) {
  int row[3] = from[id];
  row[id] += from[1 - id][2];
  to[id] = row;
  to[id][2] *= 2;
}

struct Table { uint words[1024]; };
KERNEL look_up(ID, RWStructuredBuffer<uint> y, uniform Table table) { y[id] = table.words[y[id]]; }
)";

using Float3 = std::array<float, 3>;

struct Inner {
  bool on;
  std::array<std::int32_t, 2> range;
  bool operator==(const Inner&) const = default;
};

struct Mixed {
  bool flag;
  bool other;
  Float3 position;
  float weight;
  std::array<float, 4> colour;
  std::array<Float3, 2> matrix;
  std::array<uint32_t, 3> list;
  std::array<Inner, 2> inner;
  uint32_t mode;
  bool operator==(const Mixed&) const = default;
};

TEST_P(Layout, StructsMatchTheHostAsElementsAndAsValues) {
  const Mixed given = {true,
                       false,
                       {1, 2, 3},
                       4,
                       {5, 6, 7, 8},
                       {{{1, 2, 3}, {4, 5, 6}}},
                       {9, 10, 11},
                       {{{true, {-1, -2}}, {false, {3, 4}}}},
                       0};
  Mixed more = given;
  more.other = more.inner[1].on = true;
  more.mode = 1;
  const auto to = device.buffer<Mixed>(3);
  auto list = device.commands();
  list.dispatch(kernel(kLayoutSource, "mixed"), threads(2),
                device.buffer_from(std::vector(2, given)), to.slice(1, 2), true, more);
  list.submit();

  const Mixed first = {false,
                       true,
                       {4, 4, 4},
                       654,
                       {13, 13, 13, 13},
                       {{{1, 2, 3}, {3, 5, 6}}},
                       {11, 10, 11},
                       {{{true, {2, 2}}, {true, {3, 4}}}},
                       1};
  Mixed second = first;
  second.list = given.list;
  EXPECT_THAT(to.read(), ElementsAre(Mixed{}, first, second));
}

TEST_P(Layout, VectorsAndMatricesAreTightlyPackedRows) {
  const auto points = device.buffer_from(std::vector<float>{1, 2, 3, 4, 5, 6, -1});
  const auto maps = device.buffer_from(std::vector<float>{1, 0, 0, 1, 1, 1, 0, 1, 1, 0, 2, 0});
  const std::array<Float3, 2> project = {{{1, 0, 10}, {0, 1, 0}}};
  auto list = device.commands();
  list.dispatch(kernel(kLayoutSource, "transform"), threads(2), points.slice(0, 6), maps, 2.0F,
                Float3{100, 200, 300}, project);
  list.submit();
  EXPECT_THAT(points.read(), ElementsAre(162, 204, 366, 110, 328, 556, -1));
}

TEST_P(Layout, ArraysAreValues) {
  const auto y = device.buffer<std::int32_t>(8);
  auto list = device.commands();
  list.dispatch(kernel(kLayoutSource, "arrays"), threads(2), y, std::array{1, 2, 3},
                std::array<Float3, 2>{{{4, 5, 6}, {7, 8, 9}}}, std::array{true, false, true},
                std::array<Inner, 2>{{{true, {10, 11}}, {false, {12, 13}}}},
                std::array<std::array<std::int32_t, 2>, 2>{{{14, 15}, {16, 17}}});
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(3, 6, -1, 10, 2, 9, 17, 12));
}

TEST_P(Layout, ArraysAreElements) {
  using Row = std::array<std::int32_t, 3>;
  const auto to = device.buffer<Row>(2);
  auto list = device.commands();
  list.dispatch(kernel(kLayoutSource, "rows"), threads(2),
                device.buffer_from(std::vector<Row>{{1, 2, 3}, {4, 5, 6}}), to);
  list.submit();
  EXPECT_THAT(to.read(), ElementsAre(Row{7, 2, 6}, Row{4, 8, 12}));
}

TEST_P(Layout, BoolsAreBytes) {
  const auto flags = device.buffer_from(std::vector{true, true, false, false, true, false, false});
  auto list = device.commands();
  list.dispatch(kernel(kLayoutSource, "invert"), threads(5), flags.slice(1, 5));
  list.submit();
  EXPECT_THAT(flags.read(), ElementsAre(true, false, true, true, false, true, false));
}

// Adds `by` to the middle three of 0 to 4.
template <class T>
void expect_middle_changes(const Device& device, const Kernel& add, T by) {
  const auto y = device.buffer_from(std::vector<T>{T(0), T(1), T(2), T(3), T(4)});
  auto list = device.commands();
  list.dispatch(add, threads(3), y.slice(1, 3), T(1), by);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(T(0), by, T(by + 1), T(by + 2), T(4)));
}

TEST_P(Layout, EightBitElementsLeaveTheirNeighboursAlone) {
  REQUIRE_FEATURE(Feature::int8);
  expect_middle_changes<std::int8_t>(device, kernel(kLayoutSource, "add<int8_t>"), -100);
}

TEST_P(Layout, SixteenBitElementsLeaveTheirNeighboursAlone) {
  REQUIRE_FEATURE(Feature::int16);
  expect_middle_changes<std::uint16_t>(device, kernel(kLayoutSource, "add<uint16_t>"), 60'000);
}

TEST_P(Layout, HalvesAreTwoBytesInVectorsToo) {
  REQUIRE_FEATURE(Feature::float16);
  struct Halves {
    f16 one;
    std::array<f16, 3> three;
    f16 last;
  };
  const auto y = device.buffer_from(std::vector<Halves>(3, {0.5F, {1.F, 2.F, 3.F}, 0.F}));
  auto list = device.commands();
  list.dispatch(kernel(kLayoutSource, "halves"), threads(3), y);
  list.submit();
  for (const Halves& halves : y.read()) {
    EXPECT_THAT((Float3{halves.one, halves.three[2], halves.last}), ElementsAre(0.5F, 3, 3.5F));
  }
}

TEST_P(Layout, WideFieldsArePaddedAsInC) {
  REQUIRE_FEATURE(Feature::float64);
  REQUIRE_FEATURE(Feature::int64);
  struct Wide {
    uint32_t small;
    double real;
    uint32_t tag;
    std::int64_t big;
  };
  const auto y = device.buffer_from(std::vector<Wide>(2, {1, 0.1, 2, 3}));
  auto list = device.commands();
  list.dispatch(kernel(kLayoutSource, "wide"), threads(2), y, 7U, Wide{10, 0.2, 0, 1LL << 40});
  list.submit();
  EXPECT_THAT(y.read(), Each(FieldsAre(1, 0.1 + 0.2, 17, 3 - (1LL << 40))));
}

TEST_P(Layout, ValuesMayTakeFourKibibytes) {
  std::array<uint32_t, kMaxValueBytes / sizeof(uint32_t)> table{};
  std::iota(table.begin(), table.end(), 5000U);
  const auto y = device.buffer_from(std::vector{1023U, 0U, 512U});
  auto list = device.commands();
  list.dispatch(kernel(kLayoutSource, "look_up"), threads(3), y, table);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(6023, 5000, 5512));
}

TEST_P(Layout, ADispatchTakesThirtyOneArguments) {
  const auto out = device.buffer<uint32_t>(kMaxArguments);
  std::vector<Arg> arguments = {out};
  std::string parameters = "RWStructuredBuffer<uint> y";
  std::string body;
  for (uint32_t i = 1; i < kMaxArguments; ++i) {
    const std::string name = "a" + std::to_string(i);
    const bool buffer = i % 5 == 0;
    parameters += (buffer ? ", StructuredBuffer<uint> " : ", uniform uint ") + name;
    body += "y[" + std::to_string(i) + "] = " + name + (buffer ? "[0];" : ";");
    arguments.push_back(buffer ? Arg(device.buffer_from(iota(1, i))) : Arg(i));
  }
  auto list = device.commands();
  list.dispatch_args(kernel("[numthreads(1, 1, 1)] void k(" + parameters + ") {" + body + "}", "k"),
                     threads(1), arguments);
  list.submit();
  EXPECT_EQ(out.read(), iota(kMaxArguments));
}

}  // namespace
}  // namespace plait::test
