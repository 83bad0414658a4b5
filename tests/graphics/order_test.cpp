// The rules of order, lifetime, failure and memory, for textures, passes and bindless handles.
#include <random>
#include <thread>

#include "conformance/steps.hpp"
#include "graphics/support.hpp"

namespace plait::test {
namespace {

constexpr Box kLeftPart = {0, 0, 4, 8}, kRightPart = {4, 0, 8, 8};

struct Material {
  float weight;
  BindlessHandle image, filter;
};

Texture texel(const Device& device, float value) {
  Texture texture = device.texture({.format = Format::r32_float});
  texture.write(std::array{value});
  return texture;
}

PLAIT_GRAPHICS_SUITE(TextureOrder);

TEST_P(TextureOrder, DependenciesGoByLevelAndLayer) {
  const Texture array =
      device.texture({Format::r32_uint, Dimension::d2_array, 4, 4, 1, 4, 3, 1, "atlas"});
  auto list = device.commands();
  for (std::size_t layer = 0; layer < 4; ++layer) list.upload(iota(21), array.layer(layer));
  EXPECT_EQ(list.schedule().commands, 12U);
  EXPECT_EQ(list.schedule().barriers, 0U);
  list.copy(array.mip(1).layers(1, 2), device.buffer<uint32_t>(8));
  const auto dependencies = list.schedule().dependencies();
  ASSERT_EQ(dependencies.size(), 2U);
  EXPECT_EQ(dependencies[0].before, 4U);
  EXPECT_EQ(dependencies[1].before, 7U);
  EXPECT_THAT(list.schedule().explain(), HasSubstr("read after write on atlas, mip 1, layer 2"));
}

TEST_P(TextureOrder, RandomCommandsGiveWhatRunningThemInTurnGives) {
  constexpr std::size_t kLayers = 4;
  const Texture array =
      device.texture({Format::r32_uint, Dimension::d2_array, 8, 8, 1, kLayers, 2});
  const Kernel mix = library().kernel("mix");
  std::array<std::array<uint32_t, kLayers>, 2> model = {};
  std::mt19937 random(6);
  auto list = device.commands();
  for (uint32_t step = 1; step <= 120; ++step) {
    const std::size_t mip = random() % 2;
    const std::size_t to = random() % kLayers;
    const std::size_t from = (to + 1 + random() % (kLayers - 1)) % kLayers;
    const Texture source = array.mip(mip).layer(from);
    const Texture target = array.mip(mip).layer(to);
    uint32_t& value = model[mip][to];
    if (const auto choice = random() % 8; choice == 0) {
      list.render({.color = {{target, ClearColor{static_cast<double>(value = step)}}}});
    } else if (choice == 1) {
      list.copy(source, target);
      value = model[mip][from];
    } else {
      list.dispatch(mix, threads(target.width(), target.height()), source, target, step);
      value = 3 * value + model[mip][from] + step;
    }
    if (step % 30 == 0) list.submit();
  }
  for (std::size_t at = 0; at < 2 * kLayers; ++at) {
    EXPECT_THAT(array.mip(at % 2).layer(at / 2).read<uint32_t>(), Each(model[at % 2][at / 2]));
  }
}

TEST_P(TextureOrder, HeldWorkHoldsOnlyWhatConflicts) {
  const Texture array = device.texture({Format::r32_uint, Dimension::d2_array, 1, 1, 1, 2});
  const Event event = device.event();
  auto held = device.stream().commands();
  held.wait(event, 1);
  held.upload(std::array{5U}, array.layer(0));
  held.submit();
  const auto copy = device.buffer<uint32_t>(1);
  auto later = device.commands();
  later.copy(array.layer(0), copy);
  const Submission behind = later.submit();
  array.layer(1).write(std::array{7U});
  EXPECT_THAT(array.layer(1).read<uint32_t>(), ElementsAre(7));
  EXPECT_FALSE(behind.done());
  event.signal(1);
  EXPECT_THAT(copy.read(), ElementsAre(5));
}

TEST_P(TextureOrder, AFailureReachesWhatWasToBeDrawnUntilItIsOverwritten) {
  const Texture array = device.texture({Format::rgba8_unorm, Dimension::d2_array, 8, 8, 1, 2});
  const Texture image = array.layer(0);
  const auto vertices = boxes({{}});
  auto list = device.commands();
  record_failure(list, vertices);
  list.render({.color = {{image}}}, [&](RenderPass& pass) {
    pass.draw(device.render_pipeline(flat()), {.count = 6}, vertices, 0, kRed);
  });
  EXPECT_ERROR(list.submit().wait(), Errc::execution_failed, "on purpose");
  EXPECT_THAT(array.layer(1).read<uint32_t>(), Each(0));
  image.write(std::array{1U}, TextureRegion{0, 0, 1, 1});
  EXPECT_ERROR(image.read(), Errc::execution_failed, "on purpose");
  render({.color = {{image, ClearColor{0, 1, 0, 1}}}}, {});
  EXPECT_THAT(image.read<uint32_t>(), Each(kGreenPixel));
}

TEST_P(TextureOrder, EveryHandleCanBeDroppedBeforeSubmitting) {
  Commands list;
  Buffer<uint32_t> pixels;
  {
    const Device own = fresh_device();
    const Library shaders = own.compile(embedded::graphics());
    RenderPipelineDesc desc = flat();
    desc.vertex = shaders.shader("plain");
    desc.fragment = shaders.shader("paint");
    const Texture image = own.texture({.width = kSide, .height = kSide});
    pixels = own.buffer<uint32_t>(64);
    list = own.commands();
    list.render({.color = {{image}}}, [&](RenderPass& pass) {
      pass.draw(own.render_pipeline(desc), {.count = 6}, own.buffer_from(corners({kLeftPart})), 0,
                kRed);
      own.buffer_from(corners({kRightPart}));
    });
    list.copy(image, pixels);
  }
  std::exchange(list, {}).submit();
  EXPECT_EQ(pixels.read(), picture({{kLeftPart, kRedPixel}}));
}

TEST_P(TextureOrder, TexturesCountAgainstTheMemoryLimit) {
  const Device own = fresh_device();
  const TextureDesc desc = {.width = 256, .height = 256};
  constexpr std::size_t kBytes = std::size_t{256} * 256 * 4;
  own.set_memory_limit(2 * kBytes);
  {
    const Texture kept = own.texture(desc).mip(0);
    EXPECT_EQ(own.memory().active, kBytes);
    // Each fits only once the zeroing of the one before has ended.
    for (int round = 0; round < 8; ++round) own.texture(desc);
    const auto buffer = own.buffer<std::uint8_t>(kBytes);
    EXPECT_ERROR(own.texture(desc), Errc::out_of_memory, "the limit is");
  }
  own.synchronize();
  EXPECT_EQ(own.memory().active, 0U);
  EXPECT_EQ(own.memory().peak, 2 * kBytes);
}

TEST_P(TextureOrder, ThreadsDrawToLayersOfOneTexture) {
  const Texture array = device.texture({Format::rgba8_unorm, Dimension::d2_array, 8, 8, 1, 4});
  const RenderPipeline pipeline = device.render_pipeline(flat());
  {
    std::vector<std::jthread> workers;
    workers.reserve(4);
    for (int layer = 0; layer < 4; ++layer) {
      workers.emplace_back([&, layer] {
        for (int row = 0; row <= layer; ++row) {
          render({.color = {{array.layer(layer)}}}, [&](RenderPass& pass) {
            pass.draw(pipeline, {.count = 6}, boxes({{0, row, 8, row + 1}}), 0, kRed);
          });
        }
      });
    }
  }
  for (int layer = 0; layer < 4; ++layer) {
    EXPECT_EQ(array.layer(layer).read<uint32_t>(), picture({{{0, 0, 8, layer + 1}, kRedPixel}}));
  }
}

PLAIT_GRAPHICS_SUITE(TexturePrograms);

TEST_P(TexturePrograms, PassesTakeNewValuesBuffersAndAttachments) {
  const Texture first = target();
  const Texture second = target();
  const auto vertices = boxes({kLeftPart, kRightPart});
  const RenderPipeline pipeline = device.render_pipeline(flat());
  auto list = device.commands();
  const std::size_t command =
      list.render({.color = {{first, ClearColor{}}}}, [&](RenderPass& pass) {
        pass.draw(pipeline, {.count = 6}, vertices, 0, kRed);
        pass.scissor(0, 0, 8, 4);
        pass.draw(pipeline, {.count = 6}, vertices.slice(6, 6), 0, kRed);
      });
  Program program = list.finish();
  const Box cut = {4, 0, 8, 4};
  program.submit();
  program.set(command, "color", kGreen);
  EXPECT_EQ(first.read<uint32_t>(), picture({{kLeftPart, kRedPixel}, {cut, kRedPixel}}));
  program.set(command, 1, "color", kBlue);
  EXPECT_ERROR(program.set(command, "colour", kRed), Errc::invalid_argument, "no parameter");
  EXPECT_ERROR(program.set(command, "color", 1), Errc::invalid_argument, "parameter 'color'");
  EXPECT_ERROR(program.set(command, 2, "color", kRed), Errc::invalid_argument, "no draw 2");
  program.submit();
  program.rebind({{vertices, boxes({kRightPart, kLeftPart})}});
  program.rebind_textures({{first, second}});
  EXPECT_ERROR(program.rebind_textures({{first, second}}), Errc::invalid_argument, "no view of");
  EXPECT_ERROR(program.rebind_textures({{second, target(Format::r32_uint)}}),
               Errc::invalid_argument, "its replacement");
  program.submit();
  EXPECT_EQ(first.read<uint32_t>(), picture({{kLeftPart, kGreenPixel}, {cut, kBluePixel}}));
  EXPECT_EQ(second.read<uint32_t>(),
            picture({{kRightPart, kGreenPixel}, {{0, 0, 4, 4}, kBluePixel}}));
}

TEST_P(TexturePrograms, ChangingADrawsBufferChecksThePassAgain) {
  const RenderPipeline pipeline = device.render_pipeline({.vertex = library().shader("pulled"),
                                                          .fragment = library().shader("tally"),
                                                          .targets = {{Format::rgba8_unorm}}});
  const auto totals = device.buffer<uint32_t>(3);
  auto list = device.commands();
  list.render({.color = {{target()}}}, [&](RenderPass& pass) {
    pass.draw(pipeline, {.count = 6}, boxes({kLeftPart}), totals.slice(0, 1));
    pass.draw(pipeline, {.count = 6}, boxes({{}}), totals.slice(1, 1));
  });
  Program program = list.finish();
  EXPECT_ERROR(program.set(0, "total", totals), Errc::invalid_argument, "an earlier draw");
  program.submit();
  program.set(0, 1, "total", totals.slice(2, 1));
  program.submit();
  EXPECT_THAT(totals.read(), ElementsAre(64, 64, 64));
}

TEST_P(TexturePrograms, ChangesToDrawsSeeEachOtherAndARefusalLeavesNoTrace) {
  const RenderPipeline pipeline = device.render_pipeline({.vertex = library().shader("pulled"),
                                                          .fragment = library().shader("tally"),
                                                          .targets = {{Format::rgba8_unorm}}});
  const auto totals = device.buffer<uint32_t>(4), others = device.buffer<uint32_t>(4);
  auto list = device.commands();
  list.render({.color = {{target()}}}, [&](RenderPass& pass) {
    pass.draw(pipeline, {.count = 6}, boxes({kLeftPart}), totals.slice(0, 1));
    pass.draw(pipeline, {.count = 6}, boxes({{}}), totals.slice(1, 1));
  });
  Program program = list.finish();
  const auto move = [&](std::size_t draw, const Buffer<uint32_t>& to, std::size_t element) {
    program.set(0, draw, "total", to.slice(element, 1));
  };
  EXPECT_ERROR(move(0, totals, 1), Errc::invalid_argument, "a later draw");
  EXPECT_ERROR(move(1, totals, 0), Errc::invalid_argument, "an earlier draw");
  move(0, totals, 2);
  move(1, totals, 0);
  EXPECT_ERROR(move(1, totals, 2), Errc::invalid_argument, "an earlier draw");
  program.submit();
  move(0, totals, 3);
  program.rebind({{totals, others}});
  EXPECT_ERROR(move(1, others, 3), Errc::invalid_argument, "an earlier draw");
  move(1, totals, 3);
  program.submit();
  EXPECT_THAT(totals.read(), ElementsAre(64, 0, 32, 64));
  EXPECT_THAT(others.read(), ElementsAre(0, 0, 0, 32));
}

TEST_P(TexturePrograms, ViewsFollowATextureThatIsReplaced) {
  const Texture array = device.texture({Format::r32_uint, Dimension::d2_array, 1, 1, 1, 4});
  const auto result = device.buffer<uint32_t>(1);
  array.write(std::array{1U, 10U, 100U, 1000U});
  auto list = device.commands();
  list.dispatch(library().kernel("mix"), threads(1), array.layer(0), array.layer(1), 0);
  list.copy(array.layer(1), result);
  Program program = list.finish();
  program.submit();
  program.rebind_textures({{array.layers(0, 2), array.layers(2, 2)}});
  program.submit();
  EXPECT_THAT(result.read(), ElementsAre(3100));
  EXPECT_ERROR(program.set(0, "x", array.layer(3)), Errc::invalid_argument, "overlaps");
  program.set(0, "y", array.layer(0));
  EXPECT_EQ(program.schedule().barriers, 0U);
  program.submit();
  EXPECT_THAT(array.read<uint32_t>(), ElementsAre(103, 31, 100, 3100));
}

TEST_P(TexturePrograms, ABufferOfTexelsIsReplacedAtAnyOffset) {
  const Texture image = device.texture({.format = Format::rgba8_unorm, .width = 2});
  const auto from = device.buffer_from(std::vector<std::uint8_t>{1, 2, 3, 4, 5, 6, 7, 8, 9});
  const auto to = device.buffer<std::uint8_t>(11);
  const Texture array = device.texture({Format::r32_uint, Dimension::d2_array, 1, 1, 1, 2});
  auto list = device.commands();
  list.copy(from.slice(0, 8), image);
  list.copy(image, to.slice(0, 8));
  const std::size_t last =
      list.dispatch(library().kernel("mix"), threads(1), array.layer(0), array.layer(1), 0);
  Program program = list.finish();
  program.rebind({{from.slice(0, 8), from.slice(1, 8)}, {to.slice(0, 8), to.slice(2, 8)}});
  program.submit();
  program.set(last, threads(0));  // Commands keep their indices.
  program.submit();
  EXPECT_THAT(to.read(), ElementsAre(0, 0, 2, 3, 4, 5, 6, 7, 8, 9, 0));
  program.rebind({{from.slice(1, 8), from.slice(0, 8)}});
  program.submit();
  EXPECT_THAT(to.read(), ElementsAre(0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 0));
}

TEST_P(TexturePrograms, ACubeIsReplacedOnlyByACube) {
  const Texture cubes = device.texture({Format::r8_unorm, Dimension::cube_array, 1, 1, 1, 12});
  const Texture other = device.texture({Format::r8_unorm, Dimension::cube_array, 1, 1, 1, 12});
  const auto seen = device.buffer<Float4>(1);
  other.write(std::array<std::uint8_t, 12>{0, 0, 0, 0, 0, 0, 255});
  auto list = device.commands();
  list.dispatch(library().kernel("sample_others"), threads(1), target(), cubes.layers(0, 6),
                device.texture({.dimension = Dimension::d3}), device.sampler(),
                device.buffer_from(std::vector<Float4>{{1, 0, 0, 0}}), seen);
  Program program = list.finish();
  EXPECT_ERROR(program.rebind_textures({{cubes.layers(0, 7), other.layers(1, 7)}}),
               Errc::invalid_argument, "takes cubes");
  program.rebind_textures({{cubes.layers(0, 6), other.layers(6, 6)}});
  program.submit();
  EXPECT_EQ(seen.read()[0][1], 1);
}

PLAIT_GRAPHICS_SUITE(Bindless);

TEST_P(Bindless, EachThreadSamplesItsOwnTextureAfterItsWrites) {
  REQUIRE_FEATURE(Feature::bindless);
  const Sampler nearest = device.sampler({.filter = Filter::nearest});
  std::vector<Texture> textures;
  std::vector<Material> materials;
  std::vector<float> expected;
  auto list = device.commands();
  for (int index = 0; index < 20; ++index) {
    textures.push_back(texel(device, -1));
    list.upload(std::array{static_cast<float>(index)}, textures.back());
    materials.push_back({2, textures.back().handle(), nearest.handle()});
    expected.push_back(static_cast<float>(2 * index));
  }
  EXPECT_EQ(textures[3].handle(), materials[3].image);
  const Kernel sample = library().kernel("sample_handles");
  const auto table = device.buffer_from(materials);
  const auto before = device.buffer<float>(20);
  const auto after = device.buffer<float>(20);
  list.dispatch(sample, threads(20), table, before);
  list.upload(std::array{50.0F}, textures[7]);
  list.dispatch(sample, threads(20), table, after);
  list.upload(std::array{0.0F}, texel(device, 0));
  EXPECT_EQ(list.schedule().barriers, 3U);
  for (const Dependency& each : list.schedule().dependencies()) EXPECT_LT(each.after, 23U);
  list.submit();
  EXPECT_EQ(before.read(), expected);
  expected[7] = 100;
  EXPECT_EQ(after.read(), expected);
}

TEST_P(Bindless, AProgramWaitsForTexturesThatGotHandlesAfterItWasMade) {
  REQUIRE_FEATURE(Feature::bindless);
  const auto table = device.buffer<Material>(1);
  const auto seen = device.buffer<float>(1);
  auto list = device.commands();
  list.dispatch(library().kernel("sample_handles"), threads(1), table, seen);
  Program program = list.finish();

  const Event event = device.event();
  Submission run;
  {
    const Texture late = texel(device, 1);
    const Sampler nearest = device.sampler({.filter = Filter::nearest});
    list.wait(event, 1);
    list.upload(std::array{9.0F}, late);
    list.submit();
    table.write(std::array{Material{1, late.handle(), nearest.handle()}});
    run = program.submit();
  }
  device.buffer<float>(1).read();
  EXPECT_FALSE(run.done());
  event.signal(1);
  EXPECT_THAT(seen.read(), ElementsAre(9));
}

// The second dispatch is independent of the first, and a step holds the third.
TEST_P(Bindless, EveryPartOfAListIsOrderedAgainstWritersOfItsHandles) {
  REQUIRE_FEATURE(Feature::bindless);
  const Texture image = texel(device, 1);
  const Sampler nearest = device.sampler({.filter = Filter::nearest});
  const auto table = device.buffer_from(std::array{Material{1, image.handle(), nearest.handle()}});
  const auto seen = device.buffer<float>(4);
  const Kernel sample = library().kernel("sample_handles");
  const Event event = device.event();
  auto list = device.commands();
  list.wait(event, 1);
  list.upload(std::array{2.0F}, image);
  list.submit();

  std::promise<void> go_on;
  list.dispatch(sample, threads(1), table, seen.slice(0, 1));
  list.host({{seen.slice(1, 1), Access::write}}, [](auto) {});
  list.dispatch(sample, threads(1), table, seen.slice(1, 1));
  list.host({{seen.slice(1, 1), Access::read}, {seen.slice(2, 1), Access::write}},
            [held = go_on.get_future().share()](auto) { held.wait(); });
  list.dispatch(sample, threads(1), table, seen.slice(2, 1));
  list.submit();
  list.upload(std::array{3.0F}, image);
  const Submission later = list.submit();

  device.buffer<float>(1).read();
  event.signal(1);
  EXPECT_THAT(seen.slice(0, 2).read(), ElementsAre(2, 2));
  EXPECT_FALSE(later.wait(std::chrono::milliseconds(20)));
  go_on.set_value();
  EXPECT_THAT(seen.read(), ElementsAre(2, 2, 2, 0));
  later.wait();
}

TEST_P(Bindless, ARecordedDrawHoldsTexturesAndNoLaterOneDoes) {
  REQUIRE_FEATURE(Feature::bindless);
  RenderPipelineDesc desc = flat();
  desc.fragment = library().shader("by_handle");
  const RenderPipeline pipeline = device.render_pipeline(desc);
  const Texture image = target();
  const Texture kept = texel(device, 0);
  const auto vertices = boxes({kLeftPart});
  const auto record = [&](const Texture& texture) {
    auto list = device.commands();
    list.render({.color = {{image}}}, [&](RenderPass& pass) {
      pass.draw(pipeline, {.count = 6}, vertices, 0, texture.handle());
    });
    return list;
  };
  device.synchronize();
  const std::size_t active = device.memory().active;
  Commands first = record(texel(device, 1));
  const Commands second = record(kept);
  device.synchronize();
  EXPECT_GT(device.memory().active, active);
  first.submit().wait();
  EXPECT_EQ(image.read<uint32_t>(), picture({{kLeftPart, kRedPixel}}));
  EXPECT_EQ(device.memory().active, active);
}

}  // namespace
}  // namespace plait::test
