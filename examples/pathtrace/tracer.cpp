#include "tracer.hpp"

#include "embedded/pathtrace_shaders.hpp"

namespace pathtrace {
namespace {

enum HitGroup : std::uint32_t { kTriangles, kSpheres };

}  // namespace

Tracer::Tracer(plait::Commands& list, const Scene& scene, std::uint32_t width, std::uint32_t height)
    : width_(width),
      height_(height),
      camera_(frame(scene, static_cast<float>(width) / static_cast<float>(height))) {
  const plait::Device device = list.device();
  const plait::Library shaders =
      device.compile(plait::embedded::pathtrace_shaders(), {.fast_math = true});
  trace_ = device.ray_pipeline({.ray_generation = shaders.shader("trace"),
                                .miss = {shaders.shader("escape")},
                                .hit_groups = {{.closest_hit = shaders.shader("hit_triangle")},
                                               {.closest_hit = shaders.shader("hit_sphere"),
                                                .intersection = shaders.shader("meet_sphere")}}});
  develop_ = shaders.kernel("develop");

  materials_ = device.buffer_from(scene.materials);
  vertices_ = device.buffer_from(scene.vertices);
  faces_ = device.buffer_from(scene.faces);
  indices_ = device.buffer_from(scene.indices);
  light_ = device.buffer<Float3>(std::size_t{width} * height);
  pixels_ = device.buffer<std::uint32_t>(light_.size());

  const auto mesh = device.bottom_level({.triangles = {{vertices_, indices_}}});
  const auto ball = device.bottom_level(
      {.boxes = {{device.buffer_from(std::array<float, 6>{-1, -1, -1, 1, 1, 1})}}});
  std::vector<plait::Instance> instances = {{.geometry = mesh, .hit_group = kTriangles}};
  for (const auto& [at, radius, material] : scene.spheres) {
    instances.push_back({.geometry = ball,
                         .transform = {radius, 0, 0, at.x, 0, radius, 0, at.y, 0, 0, radius, at.z},
                         .id = material,
                         .hit_group = kSpheres});
  }
  world_ = device.top_level({.instances = std::move(instances)});
  list.build(mesh);
  list.build(ball);
  list.build(world_);
}

void Tracer::record_frame(plait::Commands& list) {
  list.dispatch(trace_, plait::threads(width_, height_), world_, materials_, light_, camera_,
                samples_++, vertices_, indices_, faces_);
  list.dispatch(develop_, plait::threads(pixels_.size()), light_, pixels_,
                1 / static_cast<float>(samples_));
}

Picture Tracer::picture() const {
  return {static_cast<std::int32_t>(width_), static_cast<std::int32_t>(height_), pixels_.read()};
}

}  // namespace pathtrace
