#include "particles.hpp"

#include <algorithm>
#include <bit>
#include <random>
#include <vector>

// A page has no compiler, so its kernels were compiled with it.
#ifdef __EMSCRIPTEN__
#include "particles.plait.hpp"
#else
#include "embedded/particles.hpp"
#endif

namespace {

using End = std::array<float, 4>;

constexpr plait::Format kLight = plait::Format::rgba16_float;
constexpr plait::Format kFrame = plait::Format::rgba8_srgb;
constexpr std::size_t kGlowLevels = 6;

// A few small clouds. Until they are spread, w says how far along its ribbon a particle is to be.
std::vector<End> scatter(std::size_t count) {
  constexpr std::size_t kClouds = 7;
  std::mt19937 random(1);  // Every run shows the same picture.
  const auto any = [&] { return static_cast<float>(random()) * 0x1p-31F - 1; };
  std::array<End, kClouds> centres;
  for (End& centre : centres) centre = {0.9F * any(), 0.9F * any(), 0.7F + 0.6F * any(), 0};
  std::vector<End> ends(2 * count);
  for (std::size_t at = 0; at < count; ++at) {
    End& head = ends[2 * at + 1] = centres[at % kClouds];
    for (std::size_t axis = 0; axis < 3; ++axis) head[axis] += 0.02F * any() * any();
    head[3] = (any() + 1) / 2;
  }
  return ends;
}

plait::Library load_kernels(const plait::Device& device) {
#ifdef __EMSCRIPTEN__
  return device.load(particles_kernels::particles());
#else
  return device.compile(plait::embedded::particles());
#endif
}

}  // namespace

Particles::Particles(const plait::Device& device, std::size_t count)
    : ends_(device.buffer_from(scatter(count), {.label = "particles"})),
      smooth_(device.sampler({.wrap = plait::Wrap::clamp})) {
  const plait::Library library = load_kernels(device);
  advance_ = library.kernel("advance");
  streaks_ = device.render_pipeline(
      {.vertex = library.shader("project"),
       .fragment = library.shader("emit"),
       .vertex_buffers = {{sizeof(End), {{"end", plait::Format::rgba32_float}}}},
       .targets = {{kLight, plait::kAdditiveBlend}},
       .topology = plait::Topology::lines});
  develop_ = device.render_pipeline({.vertex = library.shader("cover"),
                                     .fragment = library.shader("develop"),
                                     .targets = {{kFrame}}});
  plait::Commands list = device.commands();
  list.dispatch(library.kernel("spread"), plait::threads(count), ends_);
  list.submit();
}

void Particles::advance(plait::Commands& list, std::uint32_t steps) {
  list.dispatch(advance_, plait::threads(ends_.size() / 2), ends_, kStep, steps);
  turn_ += 0.2F * kStep * static_cast<float>(steps);
}

plait::Texture Particles::draw(plait::Commands& list, std::uint32_t width, std::uint32_t height) {
  const std::uint32_t side = std::min(width, height);
  if (!frame_ || frame_.width() != width || frame_.height() != height) {
    const std::size_t mips = std::min<std::size_t>(std::bit_width(side), kGlowLevels);
    light_ = list.device().texture(
        {.format = kLight, .width = width, .height = height, .mips = mips, .label = "light"});
    frame_ = list.device().texture(
        {.format = kFrame, .width = width, .height = height, .label = "frame"});
  }
  // A streak's pixels grow with the side, and the picture's with its square.
  const double brightness = 24.0 * side / static_cast<double>(ends_.size());
  const double aspect = static_cast<double>(width) / height;

  list.render({.color = {{light_.mip(0), plait::ClearColor{}}}}, [&](plait::RenderPass& pass) {
    pass.draw(streaks_, {.count = ends_.size()}, ends_, turn_, aspect, brightness);
  });
  list.generate_mips(light_);
  list.render({.color = {{frame_, plait::ClearColor{}}}},
              [&](plait::RenderPass& pass) { pass.draw(develop_, {.count = 3}, light_, smooth_); });
  return frame_;
}
