// What the Direct3D 12 back end does in a way of its own. Every promise holds on any back end.
#include <array>
#include <numeric>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Direct3d);

constexpr const char* kSeamSource = R"(
#define KERNEL [shader("compute")] [numthreads(1, 1, 1)] void
KERNEL pick(Texture2D<float> image, SamplerState rule, RWStructuredBuffer<float> y, uniform float u) {
  y[0] = image.SampleLevel(rule, float2(u, 0.5), 0);
}
KERNEL halve(RWTexture2D<float4> image) { image[uint2(0)] = image[uint2(0)] / 2; }

groupshared uint passed[8];
[shader("compute")] [numthreads(8, 1, 1)]
void relay(uint lane : SV_GroupIndex, StructuredBuffer<uint> turns, RWStructuredBuffer<uint> y) {
  for (uint turn = 0; turn < min(turns[0], 100); ++turn) {
    passed[lane] = y[lane];
    GroupMemoryBarrierWithGroupSync();
    y[lane] = passed[(lane + 1) % 8];
    GroupMemoryBarrierWithGroupSync();
  }
}

struct Corner { float4 clip : SV_Position; float first : FIRST; uint second : SECOND; }
[shader("vertex")] Corner cover(uint index : SV_VertexID, uniform float gain) {
  return { float4(float(index & 1) * 4 - 1, float(index >> 1) * 4 - 1, 0, 2 * gain), 3, 5 };
}
[shader("fragment")] float4 swapped(uint second : SECOND, float first : FIRST,
                                    float4 pixel : SV_Position, uniform float bias) : SV_Target {
  return float4(first, second, bias, pixel.w);
}
)";

TEST_P(Direct3d, AListThatComesBackTakesItsNewValuesViewsAndGrids) {
  const auto y = device.buffer<uint32_t>(256);
  const auto other = device.buffer<uint32_t>(std::size_t{1} << 24);
  std::vector<uint32_t> expected(y.size());
  for (uint32_t turn = 0; turn < 24; ++turn) {
    const std::size_t first = turn * 7 % 100, count = turn % 3 == 0 ? 130 : 3;
    const bool elsewhere = turn % 4 == 3;
    auto list = device.commands();
    list.dispatch(common("add"), threads(count), (elsewhere ? other : y).slice(first, count), turn);
    list.submit().wait();
    for (std::size_t at = first; at < first + count && !elsewhere; ++at) expected[at] += turn;
  }
  EXPECT_EQ(y.read(), expected);
}

TEST_P(Direct3d, AKernelTakesMoreBuffersThanARootSignatureHolds) {
  std::string parameters, sum;
  std::vector<Arg> arguments;
  for (uint32_t at = 0; at + 1 < kMaxArguments; ++at) {
    const std::string name = "x" + std::to_string(at);
    parameters += "StructuredBuffer<uint> " + name + ", ";
    sum += name + "[i] + ";
    arguments.emplace_back(device.buffer_from(iota(3, at)).slice(1, 2));
  }
  const auto y = device.buffer<uint32_t>(2);
  arguments.emplace_back(y);
  const Kernel all = kernel("[numthreads(1, 1, 1)] void all(uint i : SV_DispatchThreadID, " +
                                parameters + "RWStructuredBuffer<uint> y) { y[i] = " + sum + "0; }",
                            "all");
  auto list = device.commands();
  list.dispatch_args(all, threads(2), arguments);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(465, 495));
  list.dispatch_args(all, threads(3), arguments);
  EXPECT_ERROR(list.submit().wait(), Errc::out_of_bounds, "'x0'");
}

TEST_P(Direct3d, ALoopWithBarriersTakesItsLengthFromABuffer) {
  const auto y = device.buffer_from(iota(8));
  auto list = device.commands();
  list.dispatch(kernel(kSeamSource, "relay"), groups(1), device.buffer_from(iota(1, 3)), y);
  list.submit();
  EXPECT_THAT(y.read(), ElementsAre(3, 4, 5, 6, 7, 0, 1, 2));
}

TEST_P(Direct3d, EachDispatchHasItsOwnTextureAndSamplerPastTheEndOfAHeap) {
  REQUIRE_FEATURE(Feature::raster);
  std::array<Texture, 2> images;
  for (std::size_t at = 0; at < images.size(); ++at) {
    images[at] = device.texture({.format = Format::r32_float, .width = 2});
    images[at].write(std::array{at == 0 ? 1.0F : 3.0F, at == 0 ? 2.0F : 4.0F});
  }
  const std::array rules = {device.sampler({.filter = Filter::nearest, .wrap = Wrap::repeat}),
                            device.sampler({.filter = Filter::nearest, .wrap = Wrap::clamp})};
  const auto y = device.buffer<float>(1200);
  for (std::size_t turn = 0; turn < 3; ++turn) {
    std::vector<float> expected;
    auto list = device.commands();
    for (std::size_t at = 0; at < y.size(); ++at) {
      const std::size_t image = (at / 3 + turn) % 2, rule = at % 2;
      list.dispatch(kernel(kSeamSource, "pick"), threads(1), images[image], rules[rule],
                    y.slice(at, 1), 1.25F);
      expected.push_back(static_cast<float>(1 + 2 * image + rule));
    }
    list.submit();
    ASSERT_EQ(y.read(), expected);
  }
}

TEST_P(Direct3d, OneKernelLoadsStorageTexturesOfEveryRange) {
  REQUIRE_FEATURE(Feature::raster);
  try {
    kernel(kSeamSource, "halve");
  } catch (const Error& error) {
    ASSERT_THAT(error.what(), HasSubstr("X3676"));
    GTEST_SKIP() << "this FXC is older than Windows 10";
  }
  const auto halved = [&](Format format, auto texel) {
    const Texture image = device.texture({.format = format});
    image.write(texel);
    auto list = device.commands();
    list.dispatch(kernel(kSeamSource, "halve"), threads(1), image);
    list.submit();
    return image.read<typename decltype(texel)::value_type>();
  };
  EXPECT_THAT(halved(Format::rgba32_float, std::array{8.0F, -4.0F, 2.0F, 0.0F}),
              ElementsAre(4, -2, 1, 0));
  EXPECT_THAT(halved(Format::rgba8_unorm, std::array<std::uint8_t, 4>{200, 100, 2, 0}),
              ElementsAre(100, 50, 1, 0));
  EXPECT_THAT(halved(Format::rgba8_snorm, std::array<std::int8_t, 4>{-100, 100, 2, 0}),
              ElementsAre(-50, 50, 1, 0));
}

TEST_P(Direct3d, StagesAgreeOnVaryingsAndArgumentsInAnyOrder) {
  REQUIRE_FEATURE(Feature::raster);
  const Library library = device.compile(kSeamSource);
  const RenderPipeline pipeline = device.render_pipeline({.vertex = library.shader("cover"),
                                                          .fragment = library.shader("swapped"),
                                                          .targets = {{Format::rgba32_float}}});
  const Texture image = device.texture({.format = Format::rgba32_float});
  auto list = device.commands();
  list.render({.color = {{image}}},
              [&](RenderPass& pass) { pass.draw(pipeline, {.count = 3}, 0.25F, 7.0F); });
  list.submit();
  EXPECT_THAT(image.read<float>(), testing::Pointwise(testing::FloatNear(1e-5F), {3, 5, 7, 2}));
}

TEST_P(Direct3d, AnIntegerThatNoFloatHoldsIsAClearColour) {
  REQUIRE_FEATURE(Feature::raster);
  const Texture words = device.texture({.format = Format::r32_uint, .width = 3});
  const Texture numbers = device.texture({.format = Format::rg32_sint, .width = 3});
  auto list = device.commands();
  list.render(
      {.color = {{words, ClearColor{0xfffffffe}}, {numbers, ClearColor{-16777217, -16777217}}}},
      [](RenderPass&) {});
  list.submit();
  EXPECT_THAT(words.read<uint32_t>(), Each(0xfffffffe));
  EXPECT_THAT(numbers.read<int>(), Each(-16777217));
}

TEST_P(Direct3d, StencilIsCopiedWithItsDepth) {
  REQUIRE_FEATURE(Feature::raster);
  const Library library = device.compile(kSeamSource);
  const TextureDesc desc = {.format = Format::depth32_float_stencil8};
  const Texture from = device.texture(desc), to = device.texture(desc);
  const Texture image = device.texture({.format = Format::rgba32_float});
  const RenderPipeline pipeline = device.render_pipeline(
      {.vertex = library.shader("cover"),
       .fragment = library.shader("swapped"),
       .targets = {{Format::rgba32_float}},
       .depth = DepthTarget{.format = desc.format, .write = false, .stencil = {Compare::equal}}});
  auto list = device.commands();
  list.render({.depth = {from, 0.5F, 9}}, [](RenderPass&) {});
  list.copy(from, to);
  list.render({.color = {{image}}, .depth = {to}}, [&](RenderPass& pass) {
    pass.stencil_reference(9);
    pass.draw(pipeline, {.count = 3}, 0.25F, 7.0F);
  });
  list.submit();
  EXPECT_THAT(to.read<float>(), ElementsAre(0.5F));
  EXPECT_EQ(image.read<float>()[2], 7);
}

}  // namespace
}  // namespace plait::test
