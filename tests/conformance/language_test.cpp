// Constructs of Slang that its own output, or a way of translating that, has got wrong.
#include "conformance/small_kernel.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Language);

TEST_P(Language, ContinueEndsALoopThatTurnsOnce) {
  const SmallKernel skipping = {.body = R"(
    do {
      if (x[id] < 0) continue;
      y[id] = x[id];
    } while (false);)",
                                .threads = 3};
  EXPECT_THAT(results_of<int>(device, skipping, std::vector{4, -5, 6}, 3), ElementsAre(4, 0, 6));
}

TEST_P(Language, ACaseOfSeveralLabelsFallsIntoAnEmptyDefault) {
  const SmallKernel falling = {.body = R"(
    int score = 1;
    switch (id) {
      case 1: case 3:
        if (x[0] != 0) score *= x[0];
      default: break;
    }
    y[id] = score;)",
                               .threads = 4};
  EXPECT_THAT(results_of<int>(device, falling, std::vector{9}, 4), ElementsAre(1, 9, 1, 9));
}

TEST_P(Language, ASwitchSeesAll64Bits) {
  REQUIRE_FEATURE(Feature::int64);
  const SmallKernel choosing = {.body = R"(
    switch (x[id]) {
      case 7ull: y[id] = 10; break;
      case 0x100000007ull: y[id] = 20; break;
      default: y[id] = 30; break;
    })",
                                .threads = 3};
  const std::vector<std::uint64_t> keys = {0x100000007, 0x200000007, 7};
  EXPECT_THAT(results_of<int>(device, choosing, keys, 3), ElementsAre(20, 30, 10));
}

TEST_P(Language, AValueThatWasReadSurvivesALaterWriteThroughInout) {
  const SmallKernel reading = {.declarations = "void negate(inout int value) { value = -value; }",
                               .body = R"(
    y[id] = x[0];
    if (x[0] != 0) {
      let before = y[0];
      negate(y[0]);
      y[1] = before;
    })"};
  EXPECT_THAT(results_of<int>(device, reading, std::vector{3}, 2), ElementsAre(-3, 3));
}

TEST_P(Language, ALongArrayIsReadInTheTurnAfterTheOneThatSetIt) {
  std::string table = "static float kept[200]; static const float table[200] = {0";
  for (int at = 1; at < 200; ++at) table += ", " + std::to_string(10 * at);
  const SmallKernel late = {.declarations = table + "};", .body = R"(
    for (int turn = 0; turn < x[0]; ++turn) {
      if (turn > 0) y[0] += kept[turn];
      kept = table;
    })"};
  EXPECT_THAT(results_of<float>(device, late, std::vector{4}, 1), ElementsAre(60));
}

TEST_P(Language, ALocalEnumBecomesAnInteger) {
  const SmallKernel adding = {.declarations = "enum Side : uint { left = 2, right = 40 }",
                              .body = "Side side = Side.right; y[0] = x[0] + uint(side);"};
  EXPECT_THAT(results_of<uint32_t>(device, adding, std::vector{2U}, 1), ElementsAre(42));
}

TEST_P(Language, AParametersTypeMayHaveABoolAsItsArgument) {
  const Kernel unwrap = kernel(R"(
    struct Number<let kNegated : bool> {
      int digits;
      int get() { return kNegated ? -digits : digits; }
    }
    [shader("compute")] [numthreads(1, 1, 1)]
    void unwrap(RWStructuredBuffer<Number<true>> cells) { cells[0].digits = cells[0].get(); })",
                               "unwrap");
  const auto cells = device.buffer_from(std::vector{12});
  auto list = device.commands();
  list.dispatch(unwrap, groups(1), cells.reinterpret(DType::opaque));
  list.submit();
  EXPECT_THAT(cells.read(), ElementsAre(-12));
}

TEST_P(Language, ByteBuffersHaveAlignedAccesses) {
  const Kernel move = kernel(R"(
    [shader("compute")] [numthreads(1, 1, 1)]
    void move(ByteAddressBuffer from, RWByteAddressBuffer to) {
      to.StoreAligned(8, from.LoadAligned<uint2>(16));
      to.Store2(0, from.Load4Aligned(0).wy);
    })",
                             "move");
  const auto to = device.buffer<uint32_t>(4);
  auto list = device.commands();
  list.dispatch(move, groups(1), device.buffer_from(iota(6, 10)), to);
  list.submit();
  EXPECT_THAT(to.read(), ElementsAre(13, 11, 14, 15));
}

TEST_P(Language, ByteBuffersHaveAtomicsOf64Bits) {
  REQUIRE_FEATURE(Feature::int64);
  const Kernel count = kernel(R"(
    [shader("compute")] [numthreads(8, 1, 1)]
    void count(RWByteAddressBuffer total) { total.InterlockedAddI64(8, 0xC0000001ll); })",
                              "count");
  const auto total = device.buffer<std::int64_t>(2);
  auto list = device.commands();
  list.dispatch(count, groups(1), total);
  list.submit();
  EXPECT_THAT(total.read(), ElementsAre(0, 0x600000008));
}

TEST_P(Language, CheckedModeKeepsEveryThreadsStore) {
  const Device checked = Device::open(device.info().id, {.checked = true});
  const Library library = checked.compile(R"(
    struct Pair { uint2 first, second; }
    [shader("compute")] [numthreads(3, 1, 1)]
    void spread(uint id : SV_DispatchThreadID, RWStructuredBuffer<Pair> pairs) {
      pairs[id].second.x = pairs[0].first.y;
    })");
  const auto words = checked.buffer_from(iota(12));
  auto list = checked.commands();
  list.dispatch(library.kernel("spread"), threads(3), words.reinterpret(DType::opaque));
  list.submit();
  EXPECT_THAT(words.read(), ElementsAre(0, 1, 1, 3, 4, 5, 1, 7, 8, 9, 1, 11));
}

TEST_P(Language, LanesThatContinueRejoinForTheLoopsStep) {
  REQUIRE_FEATURE(Feature::subgroups);
  const SmallKernel rejoining = {.body = R"(
    uint present = 0;
    for (uint turn = 0; turn < x[0]; present += WaveActiveCountBits(true), ++turn) {
      if (id == turn) {
        y[4] = 8;
        continue;
      }
      y[5] = 9;
    }
    y[id] = present;)",
                                 .threads = 4};
  EXPECT_THAT(results_of<uint32_t>(device, rejoining, std::vector{2U}, 6),
              ElementsAre(8, 8, 8, 8, 8, 9));
}

TEST_P(Language, AKernelMayAskForMaximalReconvergence) {
  REQUIRE_FEATURE(Feature::subgroups);
  const SmallKernel summing = {.body = "y[id] = WaveActiveSum(x[id]);",
                               .threads = 4,
                               .attributes = "[MaximallyReconverges]"};
  EXPECT_THAT(results_of<int>(device, summing, std::vector{1, 20, 300, 4000}, 4), Each(4321));
}

TEST_P(Language, SubgroupsHavePrefixMinimaAndMaxima) {
  REQUIRE_FEATURE(Feature::subgroups);
  const SmallKernel scanning = {.body = R"(
    let least = WavePrefixMin(x[id]);
    let most = WavePrefixMax(x[id]);
    if (id == 0) return;
    y[id - 1] = least;
    y[id + 2] = most;)",
                                .threads = 4};
  EXPECT_THAT(results_of<int>(device, scanning, std::vector{3, -8, 6, 99}, 6),
              ElementsAre(3, -8, -8, 3, 3, 6));
}

TEST_P(Language, AFunctionThatIsTreatedAsDifferentiableKeepsItsValue) {
  const SmallKernel deriving = {.declarations = R"(
    [TreatAsDifferentiable] float slope(float t) { return 3 * t; }
    [Differentiable] float line(float t) { return t * slope(t); })",
                                .body = R"(
    let forward = fwd_diff(line)(diffPair(x[0], 1.0));
    var backward = diffPair(x[0], 0.0);
    bwd_diff(line)(backward, 1.0);
    y[0] = forward.p;
    y[1] = forward.d;
    y[2] = backward.d;)"};
  EXPECT_THAT(results_of<float>(device, deriving, std::vector{5.0F}, 3), ElementsAre(75, 15, 15));
}

TEST_P(Language, GradientsReachBuffersThatAStructHolds) {
  const SmallKernel deriving = {
      .declarations = R"(
    struct Weights {
      StructuredBuffer<float> values;
      RWStructuredBuffer<float> gradients;
      [BackwardDerivative(accumulate)] float at(uint index) { return values[index]; }
      void accumulate(uint index, float change) { InterlockedAdd(gradients[index], change); }
    }
    [Differentiable] float product(Weights weights, uint last) {
      float result = 1;
      [MaxIters(3)] for (uint index = 0; index <= last; ++index) result *= weights.at(index);
      return result;
    })",
      .body = "Weights weights = {x, y}; bwd_diff(product)(weights, id, 1.0);",
      .threads = 3};
  // The gradient of a + a b + a b c.
  EXPECT_THAT(results_of<float>(device, deriving, std::vector{2.0F, 3.0F, 5.0F}, 3),
              ElementsAre(19, 12, 6));
}

}  // namespace
}  // namespace plait::test
