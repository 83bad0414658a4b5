// Kernels take their parameters as people write them: as globals, in blocks, nested, as pointers.
#include <array>
#include <limits>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Parameters);

std::vector<std::string> names_of(const Kernel& kernel) {
  std::vector<std::string> names;
  for (const Parameter& parameter : kernel.parameters()) names.push_back(parameter.name);
  return names;
}

template <class... Arguments>
void run(const Device& device, const Kernel& kernel, std::size_t count, const Arguments&... all) {
  auto list = device.commands();
  list.dispatch(kernel, threads(count), all...);
  list.submit();
}

constexpr std::string_view kGlobals = R"(
#define KERNEL [numthreads(4, 1, 1)] void
#define ID uint id : SV_DispatchThreadID

// In SPIR-V the first four have one binding.
StructuredBuffer<uint> source : register(t0);
RWStructuredBuffer<uint> result : register(u0);
RWStructuredBuffer<uint2> pairs : register(u0);
cbuffer Settings : register(b0) { float3 spare; uint gain; bool negate; uint table[3]; }
uniform uint bias;
Texture1D lacking;
struct Pushed { uint a; uint b; };
[vk::push_constant] ConstantBuffer<Pushed> pushed;
namespace other { RWStructuredBuffer<uint> result; }

uint scaled(uint i) { return source[i] * gain + table[i]; }
KERNEL globals(ID, uniform uint own) { result[id] = scaled(id) + bias + own; }
KERNEL aliased(ID, uniform uint own) {
  pairs[id] = uint2(pushed.b, own);
  other::result[id] = negate ? 1 : 2;
}
KERNEL refused() { result[0] = uint(lacking.Load(int2(0)).x); }
)";

TEST_P(Parameters, ReachedGlobalsFollowTheKernelsOwn) {
  const Kernel globals = kernel(kGlobals, "globals");
  EXPECT_THAT(names_of(globals), ElementsAre("own", "source", "result", "gain", "table", "bias"));
  const auto result = device.buffer<uint32_t>(3);
  run(device, globals, 3, 1000, named("bias", 100), named("result", result), named("gain", 2),
      named("table", std::array<uint32_t, 3>{10, 20, 30}),
      named("source", device.buffer_from(iota(3, 1))));
  EXPECT_THAT(result.read(), ElementsAre(1112, 1124, 1136));
}

TEST_P(Parameters, GlobalsStayApartWhateverTheirBindingsAndNames) {
  const Kernel aliased = kernel(kGlobals, "aliased");
  ASSERT_THAT(names_of(aliased), ElementsAre("own", "pairs", "negate", "pushed", "result"));
  const auto pairs = device.buffer<uint32_t>(2);
  const auto result = device.buffer<uint32_t>(1);
  run(device, aliased, 1, 7, pairs, true, std::array<uint32_t, 2>{3, 4}, result);
  EXPECT_THAT(pairs.read(), ElementsAre(4, 7));
  EXPECT_THAT(result.read(), ElementsAre(1));
}

TEST_P(Parameters, AGlobalThatCannotBePassedIsRefusedWhereItIsUsed) {
  EXPECT_ERROR(kernel(kGlobals, "refused"), Errc::unsupported, "'lacking' cannot use Texture1D");
}

constexpr std::string_view kNested = R"(
import plait;
#define KERNEL [numthreads(4, 1, 1)] void
#define ID uint id : SV_DispatchThreadID
typealias Words = RWStructuredBuffer<uint>;

struct Term { uint weight; StructuredBuffer<uint> values; };
struct Line { uint slope; uint start; };
struct Scene { ParameterBlock<Term> inner; ConstantBuffer<Line> line; Tensor<uint, 1> view; };
ParameterBlock<Scene> scene;
KERNEL blocks(ID, ParameterBlock<Term> own, Words out) {
  out[id] = own.weight * own.values[id] + scene.inner.weight * scene.inner.values[id] +
            scene.line.slope * id + scene.line.start + scene.view[id];
}

KERNEL arrays(ID, uniform Term terms[2], Words outs[2]) {
  outs[1 - id][0] = terms[id].weight * terms[id].values[id];
}

struct Span { uint* first; uint count; };
KERNEL pointers(ID, uniform Ptr<Line, Access.Read> lines, uniform Span span) {
  uint* last = span.first + span.count - 1u;
  *(last - id) = lines[id].slope + lines->start;
}

struct Tail { uint last; uint words[]; };
KERNEL tail(uniform Tail* list, uniform void* any) { list.words[list.last] = *(uint*)any; }

KERNEL evens(ID, AppendStructuredBuffer<uint> kept) {
  if (id % 2 == 0) kept.Append(id + 1);
}

struct Base { uint a; bool flag; };
struct Derived : Base { uint b; };
struct Columns { column_major float2x3 m; };
extern static const int kLength = 1;
struct Sized { uint words[kLength]; bool flag; };
KERNEL layouts(StructuredBuffer<Derived> derived, uniform Columns columns,
               StructuredBuffer<uint3, Std430DataLayout> padded, uniform Sized* sized, Words out) {
  out[0] = derived[1].a + derived[1].b;
  out[1] = uint(columns.m[0][1]);
  out[2] = padded[1].x;
  out[3] = sized[1].words[kLength - 1];
}

struct Spread { uint near; [vk::offset(16)] uint far; };
struct Mixed { uint first; uint3 lanes; Words out; };
ConstantBuffer<Mixed, Std140DataLayout> mixed;
cbuffer Packed { uint late : packoffset(c1.y); uint early : packoffset(c0); };
KERNEL offsets(StructuredBuffer<Spread> spread, uniform Spread one, uniform uint after) {
  mixed.out[0] = spread[1].far + one.far + after + mixed.first + mixed.lanes.y + late + 2 * early;
}
)";

TEST_P(Parameters, BlocksAreOneValueOrTheirLeaves) {
  const Kernel blocks = kernel(kNested, "blocks");
  ASSERT_THAT(names_of(blocks), ElementsAre("own.weight", "own.values", "out", "scene.inner.weight",
                                            "scene.inner.values", "scene.line", "scene.view"));
  const auto out = device.buffer<uint32_t>(2);
  const auto from = [&](uint32_t first) { return device.buffer_from(iota(2, first)); };
  run(device, blocks, 2, 10, from(1), out, 100, from(3), std::array<uint32_t, 2>{1000, 5000},
      from(7));
  EXPECT_THAT(out.read(), ElementsAre(5317, 6428));
}

TEST_P(Parameters, EachElementOfAnArrayOfResourcesIsOne) {
  const Kernel arrays = kernel(kNested, "arrays");
  ASSERT_THAT(names_of(arrays), ElementsAre("terms[0].weight", "terms[0].values", "terms[1].weight",
                                            "terms[1].values", "outs[0]", "outs[1]"));
  const auto first = device.buffer<uint32_t>(1), second = device.buffer<uint32_t>(1);
  run(device, arrays, 2, 10, device.buffer_from(iota(2, 1)), 100, device.buffer_from(iota(2, 5)),
      first, second);
  EXPECT_THAT(first.read(), ElementsAre(600));
  EXPECT_THAT(second.read(), ElementsAre(10));
}

TEST_P(Parameters, APointerTakesAView) {
  const Kernel pointers = kernel(kNested, "pointers");
  ASSERT_THAT(names_of(pointers), ElementsAre("lines", "span.first", "span.count"));
  EXPECT_EQ(pointers.parameters()[0].access, Access::read);
  EXPECT_EQ(pointers.parameters()[1].access, Access::write);
  struct Line {
    uint32_t slope, start;
  };
  const auto lines = device.buffer_from(std::vector<Line>{{1, 10}, {2, 20}});
  const auto out = device.buffer<uint32_t>(4);
  run(device, pointers, 2, lines, out.slice(1, 3), 2);
  EXPECT_THAT(out.read(), ElementsAre(0, 12, 11, 0));
}

TEST_P(Parameters, APointerToNoFixedSizeTakesBytes) {
  REQUIRE_FEATURE(Feature::int64);
  const auto list = device.buffer_from(iota(3, 1));
  run(device, kernel(kNested, "tail"), 1, list, device.buffer_from(iota(1, 9)));
  EXPECT_THAT(list.read(), ElementsAre(1, 2, 9));
}

TEST_P(Parameters, AnAppendBufferIsItsElementsAndACounter) {
  const auto kept = device.buffer<uint32_t>(3);
  const auto counter = device.buffer<std::int32_t>(1);
  run(device, kernel(kNested, "evens"), 6, kept, named("kept.counter", counter));
  EXPECT_THAT(kept.read(), testing::UnorderedElementsAre(1, 3, 5));
  EXPECT_THAT(counter.read(), ElementsAre(3));
}

TEST_P(Parameters, LayoutsAreAsDeclared) {
  struct Three {
    uint32_t a, b, c;
  };
  const auto triples = device.buffer_from(std::vector<Three>{{1, 0, 3}, {4, 50, 6}});
  const auto out = device.buffer<uint32_t>(4);
  run(device, kernel(kNested, "layouts", {{"kLength", 2}}), 1, triples,
      std::array<float, 6>{0, 1, 2, 3, 4, 5}, device.buffer_from(iota(8)), triples, out);
  EXPECT_THAT(out.read(), ElementsAre(10, 2, 4, 50));
}

TEST_P(Parameters, OffsetsAreAsDeclared) {
  struct Spread {
    uint32_t near, gap[3], far;
  };
  const auto spread = device.buffer_from(std::vector<Spread>{{}, {5, {}, 9}});
  const auto out = device.buffer<uint32_t>(1);
  run(device, kernel(kNested, "offsets"), 1, spread, Spread{0, {}, 10}, 200, 3000,
      std::array<uint32_t, 3>{0, 40'000, 0}, out, 500'000, 3'000'000);
  EXPECT_THAT(out.read(), ElementsAre(6'543'219));
}

constexpr std::string_view kConstantKinds = R"(
[SpecializationConstant] const int kShift = -3;
[vk::constant_id(7)] const float kFactor = 2;
[SpecializationConstant] const uint kGroup = 2;
[numthreads(kGroup, 1, 1)] void special(RWStructuredBuffer<float> y) { y[0] = kFactor * kShift; }

extern static const uint64_t kKey;
extern static const double kStep;
[numthreads(1, 1, 1)] void wide(RWStructuredBuffer<uint64_t> key, RWStructuredBuffer<double> step) {
  key[0] = kKey;
  step[0] = kStep;
}
)";

TEST_P(Parameters, SpecializationConstantsAreSetByName) {
  const auto y = device.buffer<float>(1);
  run(device, kernel(kConstantKinds, "special"), 1, y);
  EXPECT_THAT(y.read(), ElementsAre(-6));
  const Kernel set =
      kernel(kConstantKinds, "special", {{"kShift", -5}, {"kFactor", 3}, {"kGroup", 8}});
  EXPECT_THAT(set.group_size(), ElementsAre(8, 1, 1));
  run(device, set, 1, y);
  EXPECT_THAT(y.read(), ElementsAre(-15));
  EXPECT_ERROR(kernel(kConstantKinds, "special", {{"kGroup", -1}}), Errc::invalid_argument,
               "cannot hold -1");
}

TEST_P(Parameters, WideConstantsAreExact) {
  REQUIRE_FEATURE(Feature::int64);
  REQUIRE_FEATURE(Feature::float64);
  constexpr std::uint64_t kKey = std::numeric_limits<std::uint64_t>::max() - 2;
  const auto key = device.buffer<std::uint64_t>(1);
  const auto step = device.buffer<double>(1);
  run(device, kernel(kConstantKinds, "wide", {{"kKey", kKey}, {"kStep", 0.1}}), 1, key, step);
  EXPECT_THAT(key.read(), ElementsAre(kKey));
  EXPECT_THAT(step.read(), ElementsAre(0.1));
}

TEST_P(Parameters, DefinesAreMacros) {
  const auto y = device.buffer<uint32_t>(1);
  for (const uint32_t factor : {2U, 3U}) {
    const Library library =
        device.compile("[numthreads(1, 1, 1)] void k(RWStructuredBuffer<uint> y) { y[0] = VALUE; }",
                       {.defines = {{"VALUE", "7 * " + std::to_string(factor)}}});
    run(device, library.kernel("k"), 1, y);
    EXPECT_THAT(y.read(), ElementsAre(7 * factor));
  }
}

TEST_P(Parameters, PreciseForbidsContraction) {
  constexpr std::string_view kSource = R"(
[numthreads(1, 1, 1)] void k(RWStructuredBuffer<float> y) {
  precise float rest = y[0] * y[1] - y[2];
  y[0] = rest;
})";
  // The product is 1 + 2^-11 + 2^-24, and rounding it loses the last term.
  const auto y = device.buffer_from(std::vector{1 + 0x1p-12F, 1 + 0x1p-12F, 1 + 0x1p-11F});
  run(device, kernel(kSource, "k"), 1, y);
  EXPECT_EQ(y.read()[0], 0);
}

}  // namespace
}  // namespace plait::test
