#include <algorithm>
#include <stdexcept>

#include "graphics/support.hpp"

namespace plait::test {
namespace {

constexpr Errc kBad = Errc::invalid_argument;
constexpr Box kLeft = {0, 1, 5, 4}, kRight = {3, 2, 8, 7};

struct Instance {
  Float2 shift;
  uint32_t tint;
};

RenderPipelineDesc instanced(const Library& library, const char* fragment) {
  return {.vertex = library.shader("instanced"),
          .fragment = library.shader(fragment),
          .vertex_buffers = {{sizeof(Float2), {{"POSITION0", Format::rg32_float}}},
                             {sizeof(Instance),
                              {{"tint", Format::rgba8_unorm, offsetof(Instance, tint)},
                               {"shift", Format::rg32_float, offsetof(Instance, shift)}},
                              true}},
          .targets = {{Format::rgba8_unorm}}};
}

PLAIT_GRAPHICS_SUITE(Rendering);

TEST_P(Rendering, ATriangleCoversThePixelsWhoseCentresItHolds) {
  const std::array<Float2, 3> points = {{{0.7F, 0.4F}, {2.2F, 7.6F}, {7.3F, 2.9F}}};
  std::vector<Float2> vertices;
  std::vector<uint32_t> expected(64, kRedPixel);
  for (std::size_t edge = 0; edge < 3; ++edge) {
    const Float2& a = points[edge];
    const Float2& b = points[(edge + 1) % 3];
    vertices.push_back(clip(a[0], a[1]));
    for (int at = 0; at < 64; ++at) {
      const auto [y, x] = std::div(at, kSide);
      if ((b[0] - a[0]) * (y + 0.5 - a[1]) > (b[1] - a[1]) * (x + 0.5 - a[0])) {
        expected[at] = kBluePixel;
      }
    }
  }
  ASSERT_GT(std::count(expected.begin(), expected.end(), kRedPixel), 15);
  const Texture image = target();
  const RenderPipeline pipeline = device.render_pipeline(flat());
  render({.color = {{image, ClearColor{0, 0, 1, 1}}}}, [&](RenderPass& pass) {
    pass.draw(pipeline, {.count = 3}, device.buffer_from(vertices), 0, kRed);
  });
  EXPECT_EQ(image.read<uint32_t>(), expected);
}

TEST_P(Rendering, ParametersGoByNameAfterTheVertexBuffers) {
  const Texture image = target();
  const RenderPipeline pipeline = device.render_pipeline(flat());
  render({.color = {{image}}}, [&](RenderPass& pass) {
    pass.draw(pipeline, {.count = 6}, boxes({kLeft}), named("color", kRed), named("z", 0));
    const std::vector<Arg> stored = {boxes({kRight}), 0, named("color", kGreen)};
    pass.draw_args(pipeline, {.count = 6}, stored);
    EXPECT_ERROR(pass.draw(pipeline, {.count = 6}, named("color", kRed), named("z", 0)), kBad,
                 "draw 'plain+paint' is given no argument for vertex buffer 0");
  });
  EXPECT_EQ(image.read<uint32_t>(), picture({{kLeft, kRedPixel}, {kRight, kGreenPixel}}));
}

TEST_P(Rendering, APassClearsOrKeepsOneLevelOfOneLayer) {
  const Texture array = device.texture({Format::rgba8_unorm, Dimension::d2_array, 16, 16, 1, 2, 2});
  const Texture image = array.mip(1).layer(1);
  const Texture numbers = target(Format::r32_uint);
  const Texture srgb = target(Format::rgba8_srgb);
  const RenderPipeline pipeline = device.render_pipeline(flat());
  render({.color = {{image, ClearColor{0, 1, 0, 1}},
                    {numbers, ClearColor{4'000'000'001}},
                    {srgb, ClearColor{0.5}}}},
         {});
  render({.color = {{image}}},
         [&](RenderPass& pass) { pass.draw(pipeline, {.count = 6}, boxes({kLeft}), 0, kRed); });
  EXPECT_EQ(image.read<uint32_t>(), picture({{{}, kGreenPixel}, {kLeft, kRedPixel}}));
  EXPECT_THAT(array.layer(0).read<uint32_t>(), Each(0));
  EXPECT_THAT(array.mip(0).read<uint32_t>(), Each(0));
  EXPECT_THAT(numbers.read<uint32_t>(), Each(4'000'000'001));
  EXPECT_NEAR(srgb.read()[0], 187.5, 1);
}

TEST_P(Rendering, IndexedDrawsTakeBothWidthsAndOffsets) {
  const Box corner = {6, 0, 8, 1};
  const auto vertices = boxes({corner, kLeft, kRight});
  const auto narrow = device.buffer_from(std::vector<std::uint16_t>{0, 6, 7, 8, 8, 7, 11});
  const auto wide = device.buffer_from(std::vector<uint32_t>{9, 9, 0, 1, 2, 2, 1, 5, 9});
  const Texture image = target();
  const RenderPipeline pipeline = device.render_pipeline(flat());
  render({.color = {{image}}}, [&](RenderPass& pass) {
    pass.draw(pipeline, {.indices = narrow.slice(1, 6)}, vertices, 0, kRed);
    pass.draw(pipeline, {.indices = wide, .count = 6, .first = 2, .base_vertex = 12}, vertices, 0,
              kGreen);
    pass.draw(pipeline, {.count = 0}, vertices.slice(0, 0), 0, kRed);
    pass.draw(pipeline, {.indices = wide.slice(0, 0)}, vertices, 0, kRed);
    pass.draw(pipeline, {.count = 6}, vertices, 0, kBlue);
  });
  EXPECT_EQ(image.read<uint32_t>(),
            picture({{kLeft, kRedPixel}, {kRight, kGreenPixel}, {corner, kBluePixel}}));
}

TEST_P(Rendering, InstancesWriteSeveralTargets) {
  RenderPipelineDesc desc = instanced(library(), "two_targets");
  desc.targets.push_back({Format::r32_uint});
  const auto instances = device.buffer_from(std::vector<Instance>{
      {{0, -1}, kRedPixel}, {{0.5, 0}, kGreenPixel}, {{1, -1.5}, kBluePixel}});
  const Texture color = target();
  const Texture number = target(Format::r32_uint);
  render({.color = {{color}, {number}}}, [&](RenderPass& pass) {
    pass.draw(device.render_pipeline(desc), {.count = 6, .instances = 2, .first_instance = 1},
              boxes({{0, 0, 2, 2}}), instances);
  });
  const Box second = {2, 0, 4, 2};
  const Box third = {4, 6, 6, 8};
  EXPECT_EQ(color.read<uint32_t>(), picture({{second, kGreenPixel}, {third, kBluePixel}}));
  EXPECT_EQ(number.read<uint32_t>(), picture({{second, 2}, {third, 3}}));
}

TEST_P(Rendering, AKernelsVerticesAndCountsAreDrawnInTheSameList) {
  const Texture image = target();
  const RenderPipeline pipeline = device.render_pipeline(flat());
  auto list = device.commands();
  const auto vertices = list.temporary<Float2>({6});
  const auto counts = device.buffer<uint32_t>(4);
  for (const auto& [box, color] : {std::pair(Float4{0, 1, 5, 4}, kRed), {{3, 2, 8, 7}, kGreen}}) {
    list.dispatch(library().kernel("make_box"), threads(6), box, vertices, counts);
    list.render({.color = {{image}}}, [&, tint = color](RenderPass& pass) {
      pass.draw(pipeline, {.indirect = counts}, vertices, 0, tint);
    });
  }
  EXPECT_EQ(list.schedule().barriers, 3U);
  list.submit();
  EXPECT_EQ(image.read<uint32_t>(), picture({{kLeft, kRedPixel}, {kRight, kGreenPixel}}));
}

TEST_P(Rendering, AnIndirectBufferHoldsManyDraws) {
  const Box corner = {6, 0, 8, 1};
  const auto counts = device.buffer_from(
      std::vector<IndexedDrawCounts>{{6, 1, 0, 0, 0}, {6, 0, 0, 6, 0}, {6, 1, 6, 6, 0}});
  const Texture image = target();
  render({.color = {{image}}}, [&](RenderPass& pass) {
    pass.draw(device.render_pipeline(flat()),
              {.indices = device.buffer_from(iota(12)), .indirect = counts},
              boxes({kLeft, kRight, corner}), 0, kRed);
  });
  EXPECT_EQ(image.read<uint32_t>(), picture({{kLeft, kRedPixel}, {corner, kRedPixel}}));
}

TEST_P(Rendering, TopologiesJoinTheirVertices) {
  const auto drawn = [&](Topology topology, const std::vector<Float2>& vertices, const Draw& draw) {
    RenderPipelineDesc desc = flat();
    desc.topology = topology;
    const Texture image = target();
    render({.color = {{image}}}, [&](RenderPass& pass) {
      pass.draw(device.render_pipeline(desc), draw, device.buffer_from(vertices), 0, kRed);
    });
    return image.read<uint32_t>();
  };
  EXPECT_EQ(drawn(Topology::points, {clip(1.5, 2.5), clip(6.5, 0.5)}, {.count = 2}),
            picture({{{1, 2, 2, 3}, kRedPixel}, {{6, 0, 7, 1}, kRedPixel}}));
  // The lines end outside, where the rules for end points do not matter.
  const std::vector<Float2> turn = {clip(-2, 2.5), clip(10, 2.5), clip(10, 5.5), clip(-2, 5.5)};
  const auto rows = picture({{{0, 2, 8, 3}, kRedPixel}, {{0, 5, 8, 6}, kRedPixel}});
  EXPECT_EQ(drawn(Topology::lines, turn, {.count = 4}), rows);
  EXPECT_EQ(drawn(Topology::line_strip, turn, {.count = 4}), rows);
  const auto strips =
      device.buffer_from(std::vector<std::uint16_t>{0, 1, 2, 5, 0xffff, 6, 7, 8, 11});
  EXPECT_EQ(drawn(Topology::triangle_strip, corners({{0, 0, 2, 2}, kRight}), {.indices = strips}),
            picture({{{0, 0, 2, 2}, kRedPixel}, {kRight, kRedPixel}}));
}

TEST_P(Rendering, CullingGoesByWinding) {
  std::vector<Float2> vertices = corners({kLeft, kRight});
  std::reverse(vertices.begin() + 6, vertices.end());
  const auto drawn = [&](Cull cull, bool front_clockwise) {
    RenderPipelineDesc desc = flat();
    desc.cull = cull;
    desc.front_clockwise = front_clockwise;
    const Texture image = target();
    render({.color = {{image}}}, [&](RenderPass& pass) {
      pass.draw(device.render_pipeline(desc), {.count = 12}, device.buffer_from(vertices), 0, kRed);
    });
    return image.read<uint32_t>();
  };
  EXPECT_EQ(drawn(Cull::back, false), picture({{kLeft, kRedPixel}}));
  EXPECT_EQ(drawn(Cull::front, false), picture({{kRight, kRedPixel}}));
  EXPECT_EQ(drawn(Cull::back, true), picture({{kRight, kRedPixel}}));
}

TEST_P(Rendering, DepthKeepsTheNearestAcrossPasses) {
  RenderPipelineDesc desc = flat();
  desc.depth = DepthTarget{};
  const RenderPipeline colored = device.render_pipeline(desc);
  desc.fragment = {};
  desc.targets.clear();
  const Texture image = target();
  const Texture depth = target(Format::depth32_float);
  render({.depth = {depth, 1}}, [&](RenderPass& pass) {
    pass.draw(device.render_pipeline(desc), {.count = 6}, boxes({kLeft}), 0.25);
  });
  render({.color = {{image}}, .depth = {depth}}, [&](RenderPass& pass) {
    pass.draw(colored, {.count = 6}, boxes({kRight}), 0.5, kGreen);
    pass.draw(colored, {.count = 6}, boxes({{}}), 0.75, kBlue);
  });
  EXPECT_EQ(image.read<uint32_t>(), picture({{{}, kBluePixel}, {kRight, kGreenPixel}, {kLeft, 0}}));
  EXPECT_EQ(depth.read<float>(), picture<float>({{{}, 0.75}, {kRight, 0.5}, {kLeft, 0.25}}));
}

TEST_P(Rendering, StencilMasksLaterDraws) {
  RenderPipelineDesc desc = flat();
  desc.depth = {.format = Format::depth32_float_stencil8,
                .compare = Compare::always,
                .stencil = {.pass = StencilOp::increment}};
  const RenderPipeline count = device.render_pipeline(desc);
  desc.depth->stencil = {.compare = Compare::equal};
  const RenderPipeline test = device.render_pipeline(desc);
  const Texture image = target();
  const Texture stencil = target(Format::depth32_float_stencil8);
  render({.color = {{image}}, .depth = {stencil, 1, 5}}, [&](RenderPass& pass) {
    pass.draw(count, {.count = 12}, boxes({kLeft, kRight}), 0, kRed);
  });
  render({.color = {{image}}, .depth = {stencil}}, [&](RenderPass& pass) {
    pass.stencil_reference(7);
    pass.draw(test, {.count = 6}, boxes({{}}), 0, kGreen);
    pass.stencil_reference(5);
    pass.draw(test, {.count = 6}, boxes({{}}), 0, kBlue);
  });
  EXPECT_EQ(image.read<uint32_t>(), picture({{{}, kBluePixel},
                                             {kLeft, kRedPixel},
                                             {kRight, kRedPixel},
                                             {{3, 2, 5, 4}, kGreenPixel}}));
}

TEST_P(Rendering, BlendingFollowsItsEquation) {
  const auto blended = [&](const Blend& blend, std::uint8_t mask = 0xf) {
    RenderPipelineDesc desc = flat();
    desc.targets = {{Format::rgba16_float, blend, mask}};
    const Texture image = target(Format::rgba16_float);
    render({.color = {{image, ClearColor{0.5, 0.25, 1, 0.5}}}}, [&](RenderPass& pass) {
      pass.blend_constant({0.5, 0.25, 0, 1});
      pass.draw(device.render_pipeline(desc), {.count = 6}, boxes({{}}), 0,
                Float4{1, 0.5, 0, 0.25});
    });
    const auto halves = image.read<f16>();
    return Float4{halves[0], halves[1], halves[2], halves[3]};
  };
  EXPECT_THAT(blended(kAlphaBlend), ElementsAre(0.625, 0.3125, 0.75, 0.625));
  EXPECT_THAT(blended(kPremultipliedBlend), ElementsAre(1.375, 0.6875, 0.75, 0.625));
  EXPECT_THAT(blended(kAdditiveBlend, 0b0010), ElementsAre(0.5, 0.75, 1, 0.5));
  EXPECT_THAT(blended({{BlendFactor::constant, BlendFactor::one, BlendOp::reverse_subtract},
                       {.op = BlendOp::max}}),
              ElementsAre(0, 0.125, 1, 0.5));
}

TEST_P(Rendering, MultisamplingResolvesCoverage) {
  RenderPipelineDesc desc = flat();
  desc.samples = 4;
  desc.depth = DepthTarget{};
  // The edge halves column 3, which has two of the four standard samples on each side.
  const std::vector<Float2> vertices = {clip(3.5, -40), clip(-40, 4), clip(3.5, 40)};
  const Texture image = target();
  render({.color = {{target(Format::rgba8_unorm, 4), ClearColor{}, image}},
          .depth = {target(Format::depth32_float, 4), 1}},
         [&](RenderPass& pass) {
           pass.draw(device.render_pipeline(desc), {.count = 3}, device.buffer_from(vertices), 0,
                     Float4{200 / 255.F, 0, 0, 0});
         });
  EXPECT_EQ(image.read<uint32_t>(), picture({{{0, 0, 3, 8}, 200}, {{3, 0, 4, 8}, 100}}));
}

TEST_P(Rendering, ViewportAndScissorHoldUntilTheyChange) {
  const Texture image = target();
  const RenderPipeline pipeline = device.render_pipeline(flat());
  const auto top = boxes({{0, 0, 8, 4}});
  render({.color = {{image}}}, [&](RenderPass& pass) {
    pass.scissor(6, 1, 100, 2);
    pass.draw(pipeline, {.count = 6}, top, 0, kRed);
    pass.scissor(9, 9, 1, 1);
    pass.draw(pipeline, {.count = 6}, top, 0, kBlue);
    pass.scissor(0, 0, 3, 8);
    pass.viewport({1, 4, 4, 4});
    EXPECT_ERROR(pass.viewport({1, 4, 8, 4}), kBad, "not within 8 x 8");
    pass.draw(pipeline, {.count = 6}, top, 0, kGreen);
  });
  EXPECT_EQ(image.read<uint32_t>(),
            picture({{{6, 1, 8, 3}, kRedPixel}, {{1, 4, 3, 6}, kGreenPixel}}));
}

TEST_P(Rendering, OnePassSamplesWhatAnotherDrew) {
  const Texture mipped = device.texture({.width = 16, .height = 16, .mips = 2});
  const Texture image = target();
  const RenderPipeline textured = device.render_pipeline(instanced(library(), "textured"));
  const auto instance = device.buffer<Instance>(1);
  const Sampler nearest = device.sampler({.filter = Filter::nearest});
  auto list = device.commands();
  list.render({.color = {{mipped.mip(0)}}}, [&](RenderPass& pass) {
    pass.draw(device.render_pipeline(flat()), {.count = 6}, boxes({kLeft}), 0, kRed);
    EXPECT_ERROR(pass.draw(textured, {.count = 6}, boxes({{}}), instance, mipped, nearest), kBad,
                 "which the pass draws to");
  });
  list.render({.color = {{mipped.mip(1)}}}, [&](RenderPass& pass) {
    pass.draw(textured, {.count = 6}, boxes({{}}), instance, mipped.mip(0), nearest);
  });
  list.render({.color = {{image}}}, [&](RenderPass& pass) {
    pass.draw(textured, {.count = 6}, boxes({{}}), instance, mipped, nearest);
  });
  list.submit();
  EXPECT_EQ(image.read<uint32_t>(), picture({{kLeft, kRedPixel}}));
}

TEST_P(Rendering, ShadersReadAndWriteBuffers) {
  const RenderPipeline pipeline = device.render_pipeline({.vertex = library().shader("pulled"),
                                                          .fragment = library().shader("tally"),
                                                          .targets = {{Format::rgba8_unorm}}});
  const auto vertices = boxes({kLeft, kRight});
  const auto totals = device.buffer<uint32_t>(2);
  const Arg shared = accumulating(totals.slice(0, 1));
  render({.color = {{target()}}}, [&](RenderPass& pass) {
    pass.draw(pipeline, {.count = 6}, vertices, shared);
    pass.draw(pipeline, {.count = 6, .first = 6}, vertices, shared);
    pass.draw(pipeline, {.count = 6}, vertices.slice(6, 6), totals.slice(1, 1));
    EXPECT_ERROR(pass.draw(pipeline, {.count = 6}, vertices, totals), kBad, "an earlier draw");
  });
  EXPECT_THAT(totals.read(), ElementsAre(15 + 25, 25));
}

TEST_P(Rendering, ThousandsOfDrawsAreOneCommandAndKeepTheirOrder) {
  const Texture image = target();
  const RenderPipeline pipeline = device.render_pipeline(flat());
  std::vector<Float2> cells;
  for (int at = 0; at < 64; ++at) {
    const auto cell = corners({{at % 8, at / 8, at % 8 + 1, at / 8 + 1}});
    cells.insert(cells.end(), cell.begin(), cell.end());
  }
  const auto vertices = device.buffer_from(cells);
  for (uint32_t frame = 0; frame < 2; ++frame) {
    std::vector<uint32_t> expected(64);
    auto list = device.commands();
    list.render({.color = {{image, ClearColor{}}}}, [&](RenderPass& pass) {
      for (uint32_t draw = 0; draw < 2000; ++draw) {
        const std::size_t cell = draw / 3 * 7 % 64;
        expected[cell] = (draw * 11 + frame) % 256;
        pass.draw(pipeline, {.count = 6, .first = 6 * cell}, vertices, 0,
                  Float4{static_cast<float>(expected[cell]) / 255, 0, 0, 0});
      }
    });
    EXPECT_EQ(list.size(), 1U);
    list.submit();
    EXPECT_EQ(image.read<uint32_t>(), expected);
  }
}

TEST_P(Rendering, SemanticsMatchByIndexAndShortColoursAreFilledUp) {
  const RenderPipeline pipeline = device.render_pipeline(
      {.vertex = library().shader("numbered"),
       .fragment = library().shader("paint_two"),
       .vertex_buffers = {{sizeof(Float2), {{"texcoord1", Format::rg32_float}}},
                          {sizeof(Float2), {{"TEXCOORD10", Format::rg32_float}}, true}},
       .targets = {{Format::rgba8_unorm, kAlphaBlend}}});
  const Texture image = target();
  render({.color = {{image, ClearColor{1, 0, 1, 0}}}}, [&](RenderPass& pass) {
    pass.draw(pipeline, {.count = 6}, boxes({{0, 0, 4, 8}}),
              device.buffer_from(std::vector<Float2>{{1, 0}}), Float2{0, 1});
  });
  EXPECT_EQ(image.read<uint32_t>(), picture({{Box{}, 0x00ff00ffU}, {{4, 0, 8, 8}, kGreenPixel}}));
}

TEST_P(Rendering, APipelineThatDoesNotFitIsRefusedByName) {
  const auto refused = [&](const std::function<void(RenderPipelineDesc&)>& change,
                           const char* why) {
    RenderPipelineDesc desc = flat();
    change(desc);
    EXPECT_ERROR(device.render_pipeline(desc), kBad, why);
  };
  refused([&](auto& desc) { desc.fragment = library().shader("unfed"); }, "normal");
  refused([&](auto& desc) { desc.vertex = library().shader("instanced"); }, "reads 'shift'");
  refused([&](auto& desc) { desc.vertex = desc.fragment; }, "is a fragment shader");
  refused([](auto& desc) { desc.vertex_buffers[0].attributes[0].format = Format::rg32_uint; },
          "input 'position' is of f32");
  refused([](auto& desc) { desc.vertex_buffers[0].attributes[0].offset = 4; }, "within the stride");
  refused([](auto& desc) { desc.vertex_buffers[0].stride = 10; }, "multiple of 4");
  refused([](auto& desc) { desc.targets[0].format = Format::r32_uint; }, "needs u32");
  refused([](auto& desc) { desc.targets[0] = {Format::r32_uint, kAlphaBlend}; }, "blended");
  refused([](auto& desc) { desc.depth = {.stencil = {Compare::equal}}; }, "stencil");
  refused([](auto& desc) { desc.depth = {Format::r32_float}; }, "no depth format");
  EXPECT_ERROR(library().kernel("plain"), kBad, "Library::shader");
  EXPECT_ERROR(library().shader("mix"), kBad, "Library::kernel");
}

TEST_P(Rendering, BadAttachmentsAreRefused) {
  const Texture image = target();
  auto list = device.commands();
  EXPECT_ERROR(list.render({}), kBad, "no attachments");
  EXPECT_ERROR(list.render({.color = {{image}, {image}}}), kBad, "overlaps");
  EXPECT_ERROR(list.render({.color = {{image}, {device.texture({})}}}), kBad, "is 1 x 1");
  EXPECT_ERROR(list.render({.color = {{device.texture({.width = 2, .mips = 2})}}}), kBad, "mip()");
  EXPECT_ERROR(list.render({.depth = {image}}), kBad, "a depth format");
  EXPECT_ERROR(list.render({.depth = {target(Format::depth32_float), 2}}), kBad, "from 0 to 1");
  EXPECT_ERROR(list.render({.color = {{image, {}, target()}}}), kBad, "cannot be resolved");
  EXPECT_ERROR(list.render({.color = {{target(Format::r8_uint), ClearColor{256}}}}), kBad, "256");
  EXPECT_EQ(list.size(), 0U);
}

TEST_P(Rendering, ARefusedDrawOrAThrowingPassRecordsNothing) {
  const Texture image = target();
  const RenderPipeline pipeline = device.render_pipeline(flat());
  const auto vertices = boxes({{}});
  const auto words = device.buffer<uint32_t>(6);
  auto list = device.commands();
  const auto throwing = [&](RenderPass& pass) {
    pass.draw(pipeline, {.count = 6}, vertices, 0, kBlue);
    throw std::runtime_error("on purpose");
  };
  EXPECT_THROW(list.render({.color = {{image}}}, throwing), std::runtime_error);
  EXPECT_ERROR(list.render({.color = {{target(Format::r32_float)}}}, throwing), kBad,
               "is made for colour [rgba8_unorm]");
  EXPECT_EQ(list.size(), 0U);
  list.render({.color = {{image}}}, [&](RenderPass& pass) {
    const auto refused = [&](const Draw& draw, const AnyBuffer& buffer, const char* why) {
      EXPECT_ERROR(pass.draw(pipeline, draw, buffer, 0, kBlue), kBad, why);
    };
    refused({}, vertices, "give it a `count`");
    refused({.count = 6, .first = 1}, vertices, "vertex buffer 0 needs 56 bytes");
    refused({.count = 3}, device.buffer<std::uint8_t>(64).slice(2, 60), "multiple of 4");
    refused({.indices = words, .count = 7}, vertices, "past the end");
    refused({.indices = vertices}, vertices, "u16 or u32");
    if (SIZE_MAX > UINT32_MAX) {
      refused({.count = 6, .instances = std::size_t{UINT32_MAX} + 1}, vertices, "32-bit");
    }
    refused({.indirect = words}, vertices, "4 u32 for each draw");
    refused({.count = 3, .indirect = words.slice(0, 4)}, vertices, "give none beside it");
    EXPECT_ERROR(pass.draw(pipeline, {.count = 6}, vertices), kBad, "(vertex buffer 0, z, color)");
    EXPECT_ERROR(pass.draw(pipeline, {.count = 6}, vertices, 0, 1.0F), kBad, "parameter 'color'");
    EXPECT_ERROR(list.submit(), kBad, "recording a pass");
    EXPECT_EQ(pass.draw(pipeline, {.count = 6}, boxes({kLeft}), 0, kRed), 0U);
  });
  list.submit();
  EXPECT_EQ(image.read<uint32_t>(), picture({{kLeft, kRedPixel}}));
}

}  // namespace
}  // namespace plait::test
