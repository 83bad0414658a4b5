// What the back end keeps and merges when it draws. The conformance tests have the rest.
#include <gmock/gmock.h>

#include <plait/plait.hpp>

#include "backends/vulkan/api.hpp"
#include "base/math.hpp"
#include "vulkan/watched.hpp"

namespace plait::vulkan_test {
namespace {

using std::uint32_t;
using testing::Each;
using testing::ElementsAre;

// Each draw is one point, which shows its texture, its number and its instance.
constexpr const char* kSource = R"(
struct Point { float4 position : SV_Position; nointerpolation uint instance; };
[shader("vertex")]
Point place(float shift, uint instance : SV_InstanceID, uniform uint pixel) {
  return {float4((pixel + shift + 0.5) / 8 - 1, 0, 0, 1), instance};
}
[shader("fragment")]
uint4 paint(Point input, uniform uint number, Texture2D<uint> image,
            StructuredBuffer<uint4> wide) : SV_Target {
  return uint4(image.Load(int3(0)), number, input.instance, wide[0].w);
}
[shader("fragment")]
uint4 lanes() : SV_Target { return uint4(WaveGetLaneIndex() < WaveGetLaneCount(), 2, 3, 4); }
[shader("compute")] [numthreads(1, 1, 1)]
void fetch(Texture2D<uint> image, RWStructuredBuffer<uint> result) {
  result[0] = image.Load(int3(0));
}
[shader("compute")] [numthreads(1, 1, 1)]
void follow(uniform Texture2D<uint>.Handle handle, RWStructuredBuffer<uint> result) {
  Texture2D<uint> image = handle;
  result[0] = image.Load(int3(0));
}
[shader("compute")] [numthreads(1, 1, 1)]
void advance(Texture2D<uint4> drawn, RWTexture2D<uint> image, RWStructuredBuffer<uint4> wide) {
  uint4 texel = drawn.Load(int3(0));
  image[uint2(0)] = texel.x + 1;
  wide[0].w = texel.w + 2;
}
)";

using Texel = std::array<uint32_t, 4>;
constexpr uint32_t kWidth = 16;

class Drawing : public WatchedDevice {
 protected:
  Texture image_of(uint32_t value) const {
    Texture image = device.texture({.format = Format::r32_uint});
    image.write(std::array{value});
    return image;
  }

  Commands pass(const std::function<void(RenderPass&)>& body) const {
    auto list = device.commands();
    list.render({.color = {{target, ClearColor{}}}}, body);
    return list;
  }

  Library library = device.compile(kSource);
  RenderPipeline pipeline =
      device.render_pipeline({.vertex = library.shader("place"),
                              .fragment = library.shader("paint"),
                              .vertex_buffers = {{4, {{"shift", Format::r32_float}}}},
                              .targets = {{Format::rgba32_uint}},
                              .topology = Topology::points});
  Texture target = device.texture({.format = Format::rgba32_uint, .width = kWidth});
  Buffer<float> shifts = device.buffer_from(std::vector<float>{0, 1});
  Buffer<uint32_t> words = device.buffer_from(std::vector<uint32_t>{0, 1, 2, 3, 4, 5, 6, 7});
};

// Long runs of like draws are merged, and what breaks a run is drawn by itself.
TEST_F(Drawing, MergedDrawsKeepTheirOrderArgumentsAndInstance) {
  const std::array images = {image_of(10), image_of(20), image_of(30)};
  for (const uint32_t misalignment : {0, 1}) {
    for (const uint32_t draws : {31, 32, 70, 205}) {
      std::vector<Texel> expected(kWidth);
      run(pass([&](RenderPass& pass) {
        for (uint32_t number = 0; number < draws; ++number) {
          const uint32_t pixel = number * 7 % (kWidth - 1);
          const uint32_t instances = number == 64 ? 3 : 1;
          const uint32_t first = number >= 150 && number < 200 ? 1 : 0;
          const uint32_t word = number % 2 * (4 - misalignment);
          pass.draw(pipeline, {.count = 1, .instances = instances, .first = first}, shifts, pixel,
                    number, images[number % 3], words.slice(word, 4));
          expected[pixel + first] = {10 + number % 3 * 10, number, instances - 1, word + 3};
        }
      }));
      EXPECT_EQ(target.read<Texel>(), expected) << draws << " draws";
    }
  }
}

// The second vertex lies outside the view, though inside its buffer. It would move the point.
TEST_F(Drawing, AVertexPastTheViewIsZero) {
  const Texture image = image_of(10);
  const auto second = device.buffer_from(std::vector<uint32_t>{1});
  for (const std::size_t vertices : {2, 1}) {
    run(pass([&](RenderPass& pass) {
      pass.draw(pipeline, {.indices = second}, shifts.slice(0, vertices), 0, 7, image, words);
    }));
    std::vector<Texel> expected(kWidth);
    expected[vertices - 1] = {10, 7, 0, 3};
    EXPECT_EQ(target.read<Texel>(), expected) << vertices << " vertices";
  }
}

TEST_F(Drawing, NewValuesBuffersAndTexturesKeepTheCommandBuffer) {
  for (uint32_t round = 0; round < 3; ++round) {
    const Texture image = image_of(round + 5);
    const auto wide = device.buffer_from(std::vector<uint32_t>(4, round + 9));
    const auto counts = run(pass([&](RenderPass& pass) {
      pass.draw(pipeline, {.count = 1}, shifts, round, round + 1, image, wide);
    }));
    EXPECT_EQ(counts.recorded, round == 0 ? 1 : 0);
    EXPECT_THAT(target.read<Texel>()[round], ElementsAre(round + 5, round + 1, 0, round + 9));
  }
}

TEST_F(Drawing, AnotherTargetClearColourOrVertexBufferIsRecordedAfresh) {
  const Texture image = image_of(1);
  for (uint32_t round = 0; round < 8; ++round) {
    const uint32_t shift = round % 2;
    const uint32_t red = (round + 1) / 4;
    if (round % 4 == 2) target = device.texture({.format = Format::rgba32_uint, .width = kWidth});
    auto list = device.commands();
    list.render({.color = {{target, ClearColor{1.0 * red}}}}, [&](RenderPass& pass) {
      pass.draw(pipeline, {.count = 1}, shifts.slice(shift, 1), 0U, round, image, words);
    });
    run(list);
    std::vector<Texel> expected(kWidth, {red});
    expected[shift] = {1, round, 0, 3};
    EXPECT_EQ(target.read<Texel>(), expected) << "round " << round;
  }
}

TEST_F(Drawing, AFragmentKnowsItsLane) {
  pipeline = device.render_pipeline({.vertex = library.shader("place"),
                                     .fragment = library.shader("lanes"),
                                     .vertex_buffers = {{4, {{"shift", Format::r32_float}}}},
                                     .targets = {{Format::rgba32_uint}},
                                     .topology = Topology::points});
  run(pass([&](RenderPass& pass) { pass.draw(pipeline, {.count = 1}, shifts, 5U); }));
  EXPECT_THAT(target.read<Texel>()[5], ElementsAre(1, 2, 3, 4));
}

TEST_F(Drawing, ADispatchKeepsItsCommandBufferForAnotherTexture) {
  const Kernel fetch = library.kernel("fetch");
  for (uint32_t round = 0; round < 3; ++round) {
    auto list = device.commands();
    list.dispatch(fetch, threads(1), image_of(round + 40), words);
    EXPECT_EQ(run(list).recorded, round == 0 ? 1 : 0);
    EXPECT_EQ(words.read()[0], round + 40);
  }
}

// With the chains interleaved, no dispatch follows the last list of the graphics queue, so a device
// with compute queues runs it on one of those.
TEST_F(Drawing, TexturesAndBuffersPassBetweenQueues) {
  struct Chain {
    Texture drawn, image;
    Buffer<uint32_t> wide;
  };
  const Kernel advance = library.kernel("advance");
  std::vector<Chain> chains(4);
  for (Chain& chain : chains) {
    chain = {device.texture({.format = Format::rgba32_uint, .width = kWidth}), image_of(0),
             device.buffer<uint32_t>(4)};
  }
  constexpr uint32_t kRounds = 40;
  for (uint32_t round = 0; round < kRounds; ++round) {
    for (const Chain& chain : chains) {
      target = chain.drawn;
      pass([&](RenderPass& pass) {
        pass.draw(pipeline, {.count = 1}, shifts, 0U, round, chain.image, chain.wide);
      }).submit();
    }
    for (const Chain& chain : chains) {
      auto list = device.commands();
      list.dispatch(advance, threads(1), chain.drawn, chain.image, chain.wide);
      list.submit();
    }
  }
  for (const Chain& chain : chains) {
    EXPECT_THAT(chain.image.read<uint32_t>(), ElementsAre(kRounds));
    EXPECT_EQ(chain.wide.read()[3], 2 * kRounds);
  }
}

TEST_F(Drawing, AZeroedOrStaleHandleReadsZeros) {
  if (!vulkan::adapters().front().features.robustness.nullDescriptor) GTEST_SKIP();
  auto read_through = [&, follow = library.kernel("follow")](BindlessHandle handle) {
    auto list = device.commands();
    list.dispatch(follow, threads(1), handle, words);
    list.submit().wait();
    device.synchronize();
    return words.read()[0];
  };
  Texture image = image_of(7);
  const BindlessHandle handle = image.handle();
  EXPECT_EQ(read_through(handle), 7);
  EXPECT_EQ(read_through({}), 0);
  image = {};
  EXPECT_EQ(read_through(handle), 0);
}

using Objects = WatchedDevice;

TEST_F(Objects, AFullDescriptorArrayIsOutOfMemoryUntilOneIsDropped) {
  std::vector<Sampler> samplers(vulkan::adapters().front().max_samplers - 1);
  for (Sampler& sampler : samplers) sampler = device.sampler();
  EXPECT_THAT([&] { device.sampler(); },
              testing::Throws<Error>(testing::Property(&Error::code, Errc::out_of_memory)));
  const uint32_t index = samplers[7].handle().index;
  samplers[7] = {};
  EXPECT_EQ(device.sampler().handle().index, index);
}

// The one kind of surface that a machine without a display has.
TEST_F(Objects, AHeadlessSurfaceTakesFramesOfChangingSize) {
  if (!vulkan::instance_enables(VK_EXT_HEADLESS_SURFACE_EXTENSION_NAME)) GTEST_SKIP();
  const Surface surface = device.surface({VulkanWindow{[](void* instance) {
    const VkHeadlessSurfaceCreateInfoEXT info = {
        VK_STRUCTURE_TYPE_HEADLESS_SURFACE_CREATE_INFO_EXT};
    VkSurfaceKHR made = VK_NULL_HANDLE;
    vkCreateHeadlessSurfaceEXT(static_cast<VkInstance>(instance), &info, nullptr, &made);
    return address_of(made);
  }}});
  for (const std::size_t width : {16, 33}) {
    const Texture frame = device.texture({.width = width, .height = 8});
    device.synchronize();
    const std::size_t before = backend.cache_stats().recorded;
    for (int count = 0; count < 40; ++count) ASSERT_TRUE(surface.present(frame));
    EXPECT_LE(backend.cache_stats().recorded - before, 8);  // One for each image.
    EXPECT_THAT(frame.read(), Each(0));
  }
}

}  // namespace
}  // namespace plait::vulkan_test
