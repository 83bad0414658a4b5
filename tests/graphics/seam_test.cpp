// Promises that a back end is likeliest to break where it splits, merges or copies behind the
// scenes.
#include <random>

#include "graphics/support.hpp"

namespace plait::test {
namespace {

PLAIT_GRAPHICS_SUITE(Seams);

constexpr const char* kShaders = R"(
struct Dot {
  float4 position : SV_Position;
  nointerpolation uint value : VALUE;
}
Dot dot_at(uint pixel, uint value) {
  return {float4((pixel % 8 + 0.5) / 4 - 1, 1 - (pixel / 8 + 0.5) / 4, 0, 1), value};
}
struct Bulk { uint words[1000]; }

[shader("vertex")]
Dot from_table(uint vertex : SV_VertexID, uniform uint pixel, StructuredBuffer<uint> table) {
  return dot_at(pixel, table[vertex]);
}
[shader("fragment")]
uint add(nointerpolation uint value : VALUE, uniform uint addend, Texture2D<uint> image) : SV_Target {
  return value + addend + image[uint2(0, 0)];
}
[shader("vertex")]
Dot bulky(uniform Bulk bulk) { return dot_at(bulk.words[0], bulk.words[999]); }
[shader("fragment")]
uint keep(nointerpolation uint value : VALUE) : SV_Target { return value; }

[shader("compute")] [numthreads(1, 1, 1)]
void both(Texture2D<float> depth, SamplerState point, Texture2D<float> colour, SamplerState smooth,
          RWStructuredBuffer<float> seen) {
  seen[0] = depth.SampleLevel(point, float2(0.75, 0.5), 0);
  seen[1] = colour.SampleLevel(smooth, float2(0.5, 0.5), 0);
}
)";

TEST_P(Seams, EachOfManyLikeDrawsHasItsOwnArguments) {
  const Library shaders = device.compile(kShaders);
  const auto pipeline = device.render_pipeline({.vertex = shaders.shader("from_table"),
                                                .fragment = shaders.shader("add"),
                                                .targets = {{Format::r32_uint}},
                                                .topology = Topology::points});
  // Large enough to lie in allocations of their own.
  const std::array tables = {device.buffer_from(iota(1 << 18)),
                             device.buffer_from(iota(1 << 18, 50))};
  const std::array images = {device.texture({Format::r32_uint}),
                             device.texture({Format::r32_uint})};
  images[1].write(std::array{1000U});
  const Texture image = target(Format::r32_uint);
  std::mt19937 random(3);
  for (int frame = 0; frame < 4; ++frame) {
    std::vector<uint32_t> expected(64);
    render({.color = {{image, ClearColor{}}}}, [&](RenderPass& pass) {
      uint32_t table = 0, texture = 0, first = 0, rows = kSide;
      for (uint32_t draw = 0; draw < 300; ++draw) {
        const auto change = random() % 24;
        if (change == 0) table ^= 1;
        if (change == 1) texture ^= 1;
        if (change == 2) first ^= 1;
        if (change == 3) pass.scissor(0, 0, kSide, rows ^= 12);
        const uint32_t count = change == 4 ? 0 : 1, instances = change == 5 ? 2 : 1;
        const auto pixel = static_cast<uint32_t>(random() % 64);
        pass.draw(pipeline, {.count = count, .instances = instances, .first = first}, pixel,
                  tables[table].slice(draw, 2), draw << 16, images[texture]);
        if (count == 0 || pixel / kSide >= rows) continue;
        expected[pixel] = 50 * table + draw + first + (draw << 16) + 1000 * texture;
      }
    });
    ASSERT_EQ(image.read<uint32_t>(), expected) << "frame " << frame;
  }
}

TEST_P(Seams, APassWithMegabytesOfArgumentsClearsOnce) {
  const Library shaders = device.compile(kShaders);
  const auto pipeline = device.render_pipeline({.vertex = shaders.shader("bulky"),
                                                .fragment = shaders.shader("keep"),
                                                .targets = {{Format::r32_uint}},
                                                .topology = Topology::points});
  const Texture image = target(Format::r32_uint);
  std::vector<uint32_t> expected(64, 9);
  render({.color = {{image, ClearColor{9}}}}, [&](RenderPass& pass) {
    std::array<uint32_t, 1000> bulk = {};
    for (uint32_t draw = 0; draw < 600; ++draw) {
      bulk.front() = draw / 10;
      expected[bulk.front()] = bulk.back() = draw;
      pass.draw(pipeline, {.count = 1}, bulk);
    }
  });
  EXPECT_EQ(image.read<uint32_t>(), expected);
}

TEST_P(Seams, APassWritesBesideItsVerticesInOneBuffer) {
  const auto words = device.buffer<uint32_t>(16);
  const auto vertices = words.slice(2, 12).reinterpret<Float2>();
  vertices.write(corners({{0, 0, 3, 2}}));
  RenderPipelineDesc desc = flat();
  desc.fragment = library().shader("tally");
  const auto pipeline = device.render_pipeline(desc);
  std::vector<uint32_t> expected = words.read();
  render({.color = {{target()}}}, [&](RenderPass& pass) {
    pass.draw(pipeline, {.count = 6}, vertices, 0, words.slice(1, 1));
    pass.draw(pipeline, {.count = 6, .instances = 2}, vertices, 0, words.slice(14, 1));
    pass.draw(pipeline, {.count = 0}, vertices, 0, words.slice(0, 0));
  });
  expected[1] = 6;
  expected[14] = 12;
  EXPECT_EQ(words.read(), expected);
}

TEST_P(Seams, DepthIsSampledAsFloatsBesideAFilteredTexture) {
  const Texture depth = device.texture({.format = Format::depth32_float, .width = 2});
  const Texture colour = device.texture({.format = Format::r8_unorm, .width = 2});
  depth.write(std::array{0.25F, 0.75F});
  colour.write(std::array<std::uint8_t, 2>{0, 255});
  const auto seen = device.buffer<float>(2);
  auto list = device.commands();
  list.dispatch(kernel(kShaders, "both"), threads(1), depth, device.sampler({Filter::nearest}),
                colour, device.sampler(), seen);
  list.submit();
  EXPECT_THAT(seen.read(), ElementsAre(0.75F, testing::FloatNear(0.5F, 0.01F)));
}

TEST_P(Seams, ACombinedSamplerIsATextureAndASampler) {
  constexpr const char* kSource = R"(
    Sampler2D<float> images[2];
    [numthreads(2, 1, 1)]
    void look(uint id : SV_DispatchThreadID, RWStructuredBuffer<float> seen) {
      uint width, height;
      images[id].GetDimensions(width, height);
      seen[id] = images[id].SampleLevel(float2(0.5), 0) + width + 10 * images[0].Load(int3(2, 0, 0));
    })";
  const Texture wide = device.texture({.format = Format::r8_unorm, .width = 3});
  const Texture narrow = device.texture({.format = Format::r8_unorm, .width = 2});
  wide.write(std::array<std::uint8_t, 3>{0, 255, 255});
  narrow.write(std::array<std::uint8_t, 2>{0, 255});
  const auto seen = device.buffer<float>(2);
  auto list = device.commands();
  list.dispatch(kernel(kSource, "look"), threads(2), seen, wide, device.sampler({Filter::nearest}),
                named("images[1].sampler", device.sampler()), named("images[1]", narrow));
  list.submit();
  EXPECT_THAT(seen.read(), ElementsAre(14, testing::FloatNear(12.5F, 0.01F)));
}

TEST_P(Seams, ACoherentTextureGoesWithCoherentPointers) {
  constexpr const char* kSource = R"(
    globallycoherent RWTexture2D<uint> image;
    [numthreads(1, 1, 1)] void swap(uint* word) {
      let texel = image[uint2(0)];
      image[uint2(0)] = loadCoherent<4, MemoryScope.Device>(word);
      *word = texel;
    })";
  const Texture image = device.texture({Format::r32_uint});
  image.write(std::array{5U});
  const auto word = device.buffer_from(iota(1, 7));
  auto list = device.commands();
  list.dispatch(kernel(kSource, "swap"), threads(1), word, image);
  list.submit();
  EXPECT_THAT(word.read(), ElementsAre(5));
  EXPECT_THAT(image.read<uint32_t>(), ElementsAre(7));
}

TEST_P(Seams, EachStageOfEachDrawPrints) {
  const Library shaders = device.compile(R"(
    [shader("vertex")] float4 place(uniform uint number) : SV_Position {
      printf("v%u ", number);
      return float4(0.125, 0.125, 0, 1);
    }
    [shader("fragment")] uint paint(uniform uint number) : SV_Target {
      printf("f%u ", number);
      return number;
    })");
  const auto pipeline = device.render_pipeline({.vertex = shaders.shader("place"),
                                                .fragment = shaders.shader("paint"),
                                                .targets = {{Format::r32_uint}},
                                                .topology = Topology::points});
  testing::internal::CaptureStdout();
  render({.color = {{target(Format::r32_uint), ClearColor{}}}}, [&](RenderPass& pass) {
    for (const uint32_t number : {4U, 9U}) pass.draw(pipeline, {.count = 1}, number);
  });
  device.synchronize();
  EXPECT_THAT(
      testing::internal::GetCapturedStdout(),
      testing::AllOf(HasSubstr("v4 "), HasSubstr("f4 "), HasSubstr("v9 "), HasSubstr("f9 ")));
}

TEST_P(Seams, MegabytesOfOddRowsRoundTripThroughBuffers) {
  const Texture image = device.texture({Format::r32_uint, Dimension::d2_array, 1001, 1100, 1, 2});
  const std::vector<uint32_t> texels = iota(image.size_bytes() / 4);
  const auto back = device.buffer<uint32_t>(texels.size());
  auto list = device.commands();
  list.copy(device.buffer_from(texels), image);
  list.copy(image, back);
  list.submit();
  EXPECT_TRUE(back.read() == texels);
  image.layer(0).write(std::span(texels).last(texels.size() / 2));
  EXPECT_TRUE(image.layer(0).read<uint32_t>() == image.layer(1).read<uint32_t>());
}

}  // namespace
}  // namespace plait::test
