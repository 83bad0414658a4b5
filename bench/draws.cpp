// Many small draws whose arguments change with each draw and each frame, from recording to
// completion. The baseline is the faster of wgpu-native's two ways to pass arguments.
#include <algorithm>

#include "embedded/draws.hpp"
#include "harness.hpp"
#include "wgpu_draws.hpp"

namespace plait::bench::draws_rows {
namespace {

class Sprites {
 public:
  explicit Sprites(const Device& device)
      : device_(device),
        corners_(device.buffer_from(Scene::kCorners)),
        square_{.indices = device.buffer_from(Scene::kIndices)},
        target_(device.texture({.width = Scene::kSize, .height = Scene::kSize})) {
    const Library shaders = device.compile(embedded::draws());
    pipeline_ = device.render_pipeline({.vertex = shaders.shader("place"),
                                        .fragment = shaders.shader("paint"),
                                        .vertex_buffers = {{8, {{"corner", Format::rg32_float}}}},
                                        .targets = {{Format::rgba8_unorm}}});
  }

  void run(std::uint32_t frame) const {
    auto list = device_.commands();
    list.render({.color = {{target_, ClearColor{}}}}, [&](RenderPass& pass) {
      for (std::uint32_t draw = 0; draw < Scene::kDraws; ++draw) {
        pass.draw(pipeline_, square_, corners_, Scene::sprite(draw, frame));
      }
    });
    list.submit().wait();
  }
  std::vector<std::uint32_t> picture() const { return target_.read<std::uint32_t>(); }

 private:
  Device device_;
  Buffer<float> corners_;
  Draw square_;
  Texture target_;
  RenderPipeline pipeline_;
};

// The sides do not take turns: each would pay for the GPU's switch between their contexts.
template <class Side>
double median_frame(Side& side) {
  std::uint32_t frame = 0;
  return medians({[&] { side.run(++frame); }}, 101)[0];
}

void run(const Device& device) {
  if (device.info().software || !device.supports(Feature::raster)) return;
  const Sprites sprites(device);
  WgpuDraws offsets(device.info().adapter, WgpuDraws::Arguments::dynamic_offsets);
  WgpuDraws immediates(device.info().adapter, WgpuDraws::Arguments::immediates);
  const std::array times = {median_frame(sprites), median_frame(offsets), median_frame(immediates)};

  const std::vector<std::uint32_t> picture = sprites.picture();
  constexpr std::ptrdiff_t kCovered = 1002L * 1002;
  require(
      std::ranges::count_if(picture, [](std::uint32_t pixel) { return pixel != 0; }) == kCovered,
      "the squares' area");
  require(picture == offsets.picture(), "the picture, against dynamic offsets");
  require(picture == immediates.picture(), "the picture, against immediates");
  report({"10,000 small draws with changing arguments", "ms", times[0] / 1000,
          times[1] < times[2] ? "wgpu-native with dynamic offsets" : "wgpu-native with immediates",
          std::min(times[1], times[2]) / 1000, faster(1.5)});
}

const Group vulkan("vulkan", "draws", run), webgpu("webgpu", "draws", run);

}  // namespace
}  // namespace plait::bench::draws_rows
