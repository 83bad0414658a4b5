// The pages on textures, draws and rays.
#include <vulkan/vulkan.h>

// GLFW declares its Vulkan functions only behind that header.
#define GLFW_INCLUDE_NONE
#include <GLFW/glfw3.h>

#include "docs/fixture.hpp"

namespace docs {

// These need a window. Nothing calls them, so they are compiled and never linked.
inline void show_frames(const plait::Device& device, void* display, std::uint64_t window,
                        const plait::Texture& frame, bool (*running)(),
                        void (*draw)(plait::Commands&, const plait::Texture&)) {
  auto list = device.commands();
#include "graphics/window.inc"
}

inline plait::Surface through_glfw(const plait::Device& device, GLFWwindow* window) {
#include "graphics/glfw.inc"
  return surface;
}

namespace {

using plait::Feature;

constexpr std::uint32_t kBlack = 0xff000000, kRed = 0xff0000ff;
constexpr std::string_view kMovers = R"(
  import plait;
  [shader("compute")] [numthreads(64, 1, 1)]
  void simulate(uint id : SV_DispatchThreadID, RWStructuredBuffer<float2> positions) {
    positions[id] *= 0.5;
  }
  [shader("compute")] [numthreads(64, 1, 1)]
  void skin(uint id : SV_DispatchThreadID, StructuredBuffer<float3> rest,
            StructuredBuffer<float3> bones, RWStructuredBuffer<float3> vertices) {
    vertices[id] = rest[id] + bones[0];
  }
  [shader("compute")] [numthreads(64, 1, 1)]
  void orbit(uint id : SV_DispatchThreadID, RWTensor<float, 3> transforms, uniform float time) {
    transforms[id, 2, 3] = time;
  })";

TEST_P(Manual, textures) {
  REQUIRE_FEATURE(Feature::raster);
  const std::vector<std::uint32_t> pixels(256 * 256, kRed);
  auto list = device.commands();
#include "textures/shrink.inc"
  EXPECT_EQ(texels, std::vector<std::uint32_t>(128 * 128, kRed));

  REQUIRE_FEATURE(Feature::bindless);
  const auto sampler = device.sampler();
#include "textures/handles.inc"
  const auto colors = device.buffer<float>(4);
  list.dispatch(device.load("materials.slang").kernel("shade"), plait::threads(1), materials,
                colors);
  list.submit();
  EXPECT_THAT(colors.read(), ElementsAre(0.5F, 0, 0, 0.5F));
}

TEST_P(Manual, graphics) {
  REQUIRE_FEATURE(Feature::raster);
  {
#include "graphics/load.inc"
    const auto pipeline =
        device.render_pipeline({.vertex = place,
                                .fragment = paint,
                                .vertex_buffers = {{20,
                                                    {{"position", plait::Format::rgb32_float},
                                                     {"uv", plait::Format::rg32_float, 12}}}},
                                .targets = {{}}});
    const auto color = device.texture({});
    color.write(std::array{kRed});
    const auto image = device.texture({.width = 2, .height = 2});
    const auto corners = floats({-1, -1, 0, 0, 0, 3, -1, 0, 1, 0, -1, 3, 0, 0, 1});
    const std::array<float, 16> camera = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1};
    auto list = device.commands();
    list.render({.color = {{image}}}, [&](plait::RenderPass& pass) {
      pass.draw(pipeline, {.count = 3}, corners, camera, color, device.sampler());
    });
    list.submit();
    EXPECT_THAT(image.read<std::uint32_t>(), Each(kRed));
  }
  const auto simulate = kernel(kMovers, "simulate");
  const std::size_t n = 3;
  const auto positions = floats({-1, -1, 1, -1, 0, 1});
#include "graphics/draw.inc"
  // Orange's green is 127 or 128. The second pixel is inside the triangle until that shrinks.
  EXPECT_THAT(pixels[240 * 640 + 320], testing::AnyOf(0xff007fff, 0xff0080ff));
  EXPECT_EQ(pixels[400 * 640 + 320], kBlack);
}

TEST_P(Manual, ray_tracing) {
  REQUIRE_FEATURE(Feature::ray_tracing);
  // A triangle at z = 5, which the first of two rays hits.
  const Floats corners = {-1, -1, 5, 0.9F, -1, 5, 0, 1, 5};
  const auto vertices = floats(corners);
  const auto indices = device.buffer_from(std::vector<std::uint32_t>{0, 1, 2});
  const std::size_t width = 2;
  const std::size_t height = 1;
  const auto distances = device.buffer<float>(width * height);
#include "ray_tracing/trace.inc"
  EXPECT_THAT(distances.read(), Pointwise(FloatNear(1e-4F), Floats{5, -1}));

  const auto skin = kernel(kMovers, "skin");
  const auto orbit = kernel(kMovers, "orbit");
  const auto rest_pose = floats(corners);
  const auto bones = floats({0, 0, 1});
  const std::size_t count = 3;
  const std::size_t instances = 1;
  const float time = 10;
#include "ray_tracing/animate.inc"
  frame.submit();
  EXPECT_THAT(distances.read(), Pointwise(FloatNear(1e-4F), Floats{16, -1}));
}

}  // namespace
}  // namespace docs
