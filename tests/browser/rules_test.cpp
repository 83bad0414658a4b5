// The rules that a browser enforces and wgpu does not: bindings must not overlap, and a barrier
// must provably be reached by the whole group.
#include <emscripten.h>

#include "conformance/fixture.hpp"
#include "conformance/small_kernel.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Rules);

constexpr const char* kBindings = R"(
[shader("compute")] [numthreads(64, 1, 1)]
void join(uint id : SV_DispatchThreadID, StructuredBuffer<uint> a, StructuredBuffer<uint> b,
          RWStructuredBuffer<uint> y) {
  y[id] = 1000 * a[id] + b[id];
}
[shader("compute")] [numthreads(1, 1, 1)]
void extremes(RWStructuredBuffer<int> low, RWStructuredBuffer<uint> high) {
  InterlockedMin(low[0], -5);
  InterlockedMax(high[0], 0x80000000u);
}
struct Corner { float4 position : SV_Position; }
[shader("vertex")]
Corner cover(uint at : SV_VertexID) { return {float4(float2(at & 1, at >> 1) * 4 - 1, 0, 1)}; }
[shader("fragment")]
float4 count(RWStructuredBuffer<uint> ones, RWStructuredBuffer<uint> twos) : SV_Target {
  InterlockedAdd(ones[0], 1);
  InterlockedAdd(twos[0], 2);
  return 0;
})";

TEST_P(Rules, ViewsMayLieAnywhereInOneBuffer) {
  const Kernel join = kernel(kBindings, "join");
  for (const auto& [a, b, y] : std::vector<std::array<uint32_t, 3>>{
           {0, 0, 3}, {0, 1, 70}, {0, 128, 63}, {200, 100, 0}, {62, 126, 190}, {5, 200, 5}}) {
    const auto all = device.buffer_from(iota(256));
    auto list = device.commands();
    list.dispatch(join, threads(3), all.slice(a, 3), all.slice(b, 3), all.slice(y, 3));
    list.submit();
    std::vector<uint32_t> expected = iota(256);
    for (uint32_t at = 0; at < 3; ++at) expected[y + at] = 1000 * (a + at) + b + at;
    EXPECT_EQ(all.read(), expected) << a << ' ' << b << ' ' << y;
  }
}

TEST_P(Rules, MergedDispatchesReachTheirOwnBuffers) {
  constexpr uint32_t kCount = 40;
  const Kernel join = kernel(kBindings, "join");
  std::vector<Buffer<uint32_t>> inputs, outputs;
  for (uint32_t index = 0; index < kCount; ++index) {
    inputs.push_back(device.buffer_from(iota(2, index)));
    outputs.push_back(device.buffer<uint32_t>(2));
  }
  auto list = device.commands();
  for (uint32_t index = 0; index < kCount; ++index) {
    list.dispatch(join, threads(2), inputs[index], inputs[0], outputs[index]);
  }
  list.submit();
  for (uint32_t index = 0; index < kCount; ++index) {
    EXPECT_THAT(outputs[index].read(), ElementsAre(1000 * index, 1000 * index + 1001));
  }
}

TEST_P(Rules, NeighboursMayHaveAtomicsOfEitherSign) {
  auto list = device.commands();
  std::vector<std::pair<Buffer<int>, Buffer<uint32_t>>> pairs;
  while (pairs.size() < 40) {
    const auto& [low, high] = pairs.emplace_back(device.buffer<int>(1), device.buffer<uint32_t>(1));
    list.dispatch(kernel(kBindings, "extremes"), threads(1), low, high);
  }
  list.submit();
  EXPECT_THAT(pairs.back().first.read(), ElementsAre(-5));
  EXPECT_THAT(pairs.back().second.read(), ElementsAre(0x80000000U));
}

TEST_P(Rules, ADrawWritesTwoNeighbours) {
  const Library library = device.compile(kBindings);
  const RenderPipeline pipeline = device.render_pipeline({.vertex = library.shader("cover"),
                                                          .fragment = library.shader("count"),
                                                          .targets = {{Format::rgba8_unorm}}});
  const Texture target = device.texture({.format = Format::rgba8_unorm, .width = 2, .height = 2});
  const auto draw = [&](const AnyBuffer& ones, const AnyBuffer& twos) {
    auto list = device.commands();
    list.render({.color = {{target, ClearColor{}}}},
                [&](RenderPass& pass) { pass.draw(pipeline, {.count = 3}, ones, twos); });
    list.submit().wait();
  };
  const auto ones = device.buffer<uint32_t>(2), twos = device.buffer<uint32_t>(1);
  draw(ones, twos);
  EXPECT_THAT(ones.read(), ElementsAre(4, 0));
  EXPECT_THAT(twos.read(), ElementsAre(8));
  EXPECT_ERROR(draw(ones.slice(0, 1), ones.slice(1, 1)), Errc::unsupported, "256 bytes");
}

constexpr const char* kForeignSum = R"(
@group(0) @binding(0) var<storage, read> a: array<u32>;
@group(0) @binding(1) var<storage, read> b: array<u32>;
@group(0) @binding(2) var<storage, read_write> y: array<u32>;
@compute @workgroup_size(2) fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  y[id.x] = a[id.x] + 10 * b[id.x];
})";

TEST_P(Rules, AWgslKernelTakesOneBufferSeveralTimes) {
  const Kernel sum = device.kernel({.entry = "main", .wgsl = kForeignSum});
  const auto x = device.buffer_from(iota(3, 1));
  auto list = device.commands();
  list.dispatch(sum, groups(1), x, x, x);
  list.dispatch(sum, groups(1), x.slice(1, 2), x.slice(1, 2), x.slice(1, 2));
  list.submit();
  EXPECT_THAT(x.read(), ElementsAre(11, 242, 33));
}

constexpr const char* kShared = "groupshared uint cells[4]; groupshared uint going;";

TEST_P(Rules, ABarrierMayDependOnABuffer) {
  const SmallKernel rotate = {kShared, R"(
    uint own = id;
    for (uint turn = 0; turn < x[0] && turn < 100; ++turn) {
      cells[id] = own;
      GroupMemoryBarrierWithGroupSync();
      own = cells[(id + 1) % 4];
      switch (x[1]) { case 7: GroupMemoryBarrierWithGroupSync(); break; default: return; }
    }
    if (id == x[2]) return;
    y[id] = own + 10;)",
                              4};
  EXPECT_THAT(results_of<uint32_t>(device, rotate, std::vector<uint32_t>{3, 7, 2}, 4),
              ElementsAre(13, 10, 0, 12));
}

// Passes give one variable to all the conditions that `||` is made of.
TEST_P(Rules, ABarrierMayFollowConditionsOfTheThreadsOwn) {
  const SmallKernel vote = {kShared, R"(
    if (id == 0) going = 0;
    GroupMemoryBarrierWithGroupSync();
    if (x[id] == 5 || x[id + 1] == 6) InterlockedOr(going, 1u);
    GroupMemoryBarrierWithGroupSync();
    if (x[0] == 9 || going != 0) {
      cells[id] = id;
      GroupMemoryBarrierWithGroupSync();
      y[id] = cells[3 - id];
    })",
                            4};
  EXPECT_THAT(results_of<uint32_t>(device, vote, std::vector<uint32_t>{0, 0, 5, 0, 0}, 4),
              ElementsAre(3, 2, 1, 0));
}

TEST_P(Rules, TheLargestFloatIsAConstant) {
  const SmallKernel least = {"",
                             "y[0] = min(x[0], 3.4028234e38); y[1] = max(-x[0], -3.4028234e38);"};
  EXPECT_THAT(results_of<float>(device, least, std::vector{2.0F}, 2), ElementsAre(2, -2));
}

TEST_P(Rules, ABarrierMayDependOnGroupMemory) {
  const SmallKernel halve = {kShared, R"(
    if (id == 3) going = x[0];
    for (uint turn = 0; turn < 100; ++turn) {
      GroupMemoryBarrierWithGroupSync();
      if (going == 0) break;
      GroupMemoryBarrierWithGroupSync();
      if (id == 3) going /= 2;
      y[id] += id;
    })",
                             4};
  EXPECT_THAT(results_of<uint32_t>(device, halve, std::vector<uint32_t>{9}, 4),
              ElementsAre(0, 4, 8, 12));
}

// No thread leaves here, but one thread's word on that would not hold for the others.
TEST_P(Rules, ABarrierThatDependsOnTheThreadIsRefused) {
  const SmallKernel early = {kShared, R"(
    if (x[id] == 0) return;
    cells[id] = id;
    GroupMemoryBarrierWithGroupSync();
    y[id] = cells[3 - id];)",
                             4};
  EM_ASM(globalThis.expectsErrors = true);
  EXPECT_ERROR(results_of<uint32_t>(device, early, std::vector<uint32_t>{1, 1, 1, 1}, 4),
               Errc::compile_failed, "uniform control flow");
  EM_ASM(globalThis.expectsErrors = false);
}

TEST_P(Rules, DamagedWgslIsRefusedAtOnce) {
  EM_ASM(globalThis.expectsErrors = true);
  EXPECT_ERROR(
      device.kernel({.entry = "main", .wgsl = "@compute @workgroup_size(1) fn main() { a }"}),
      Errc::compile_failed, "kernel 'main'");
  EM_ASM(globalThis.expectsErrors = false);
  EXPECT_THAT(device.buffer_from(iota(2)).read(), ElementsAre(0, 1));
}

}  // namespace
}  // namespace plait::test
