#include "scene.hpp"

#include <limits>
#include <numbers>

namespace pathtrace {
namespace {

constexpr float kTurn = 2 * std::numbers::pi_v<float>;

// A tube around a trefoil that stands on two of its lobes.
void add_knot(Scene& scene, std::uint32_t material) {
  constexpr std::uint32_t kRings = 192, kSides = 20;
  constexpr float kRadius = 0.11F;
  const auto curve = [](float turns) {
    const float t = kTurn * turns;
    return Float3{std::sin(t) + 2 * std::sin(2 * t), 2 * std::cos(2 * t) - std::cos(t),
                  std::sin(3 * t)} *
           0.22F;
  };
  std::vector<Float3> normals;
  float bottom = 0;
  for (std::uint32_t ring = 0; ring < kRings; ++ring) {
    const float at = static_cast<float>(ring) / kRings;
    const Float3 along = unit(curve(at + 1e-3F) - curve(at - 1e-3F));
    const Float3 out = unit(cross(along, {0, 0, 1})), across = cross(along, out);
    for (std::uint32_t side = 0; side < kSides; ++side) {
      const float angle = kTurn * static_cast<float>(side) / kSides;
      normals.push_back(out * std::cos(angle) + across * std::sin(angle));
      scene.vertices.push_back({curve(at) + normals.back() * kRadius});
      bottom = std::min(bottom, scene.vertices.back().position.y);
    }
  }
  for (Vertex& vertex : scene.vertices) vertex.position.y -= bottom;

  const auto add = [&](std::uint32_t a, std::uint32_t b, std::uint32_t c) {
    scene.indices.insert(scene.indices.end(), {a, b, c});
    scene.faces.push_back({{normals[a], normals[b], normals[c]}, material});
  };
  for (std::uint32_t ring = 0; ring < kRings; ++ring) {
    for (std::uint32_t side = 0; side < kSides; ++side) {
      const auto at = [&](std::uint32_t rings, std::uint32_t sides) {
        return (ring + rings) % kRings * kSides + (side + sides) % kSides;
      };
      add(at(0, 0), at(0, 1), at(1, 1));
      add(at(0, 0), at(1, 1), at(1, 0));
    }
  }
}

}  // namespace

Scene built_in_scene() {
  enum : std::uint32_t { kGold, kGlass, kChrome, kRed, kTeal, kBlue, kIvory };
  Scene scene;
  scene.materials = {
      {{1, 0.64F, 0.2F}, Finish::metal, 0.07F},      {{0.97F, 0.99F, 1}, Finish::glass, 0},
      {{0.85F, 0.86F, 0.9F}, Finish::metal, 0},      {{0.6F, 0.025F, 0.02F}, Finish::paint, 0.03F},
      {{0.01F, 0.26F, 0.27F}, Finish::paint, 0.03F}, {{0.04F, 0.12F, 0.55F}, Finish::paint, 0.03F},
      {{0.85F, 0.8F, 0.7F}, Finish::paint, 0.03F}};
  add_knot(scene, kGold);
  const auto add = [&](float x, float z, float radius, std::uint32_t material) {
    scene.spheres.push_back({{x, radius, z}, radius, material});
  };
  add(1.18F, 0.22F, 0.33F, kGlass);
  add(-1.22F, 0.25F, 0.4F, kRed);
  add(0.8F, -1.1F, 0.42F, kTeal);
  add(-0.42F, 0.85F, 0.2F, kChrome);
  add(0.42F, 0.62F, 0.13F, kBlue);
  add(-0.9F, 0.98F, 0.1F, kIvory);
  add(1.55F, -0.4F, 0.12F, kRed);
  return scene;
}

Camera frame(const Scene& scene, float aspect) {
  constexpr float kHalfView = 0.24F;  // The tangent, along the shorter side.
  constexpr float kMargin = 1.14F;
  const Float3 forward = unit(Float3{-0.45F, -0.36F, -0.85F});
  const Float3 right = unit(cross(forward, {0, 1, 0})), up = cross(right, forward);

  // Each side of the view is a plane, pushed in until it touches the scene. Two opposite ones meet
  // where the camera would stand to fill the picture in that direction.
  struct Fit {
    float middle, depth;
  };
  const auto fit = [&](Float3 axis, float slope) {
    const auto extent = [&](Float3 normal) {
      float most = std::numeric_limits<float>::lowest();
      for (const std::uint32_t index : scene.indices) {
        most = std::max(most, dot(scene.vertices[index].position, normal));
      }
      for (const Sphere& sphere : scene.spheres) {
        most = std::max(most, dot(sphere.centre, normal) + sphere.radius * length(normal));
      }
      return most;
    };
    const Float3 back = forward * -slope;
    const float high = extent(back + axis), low = extent(back - axis);
    return Fit{(high - low) / 2, -(high + low) / (2 * slope)};
  };
  const float wide = kHalfView * std::max(aspect, 1.0F), tall = wide / aspect;
  const Fit x = fit(right, wide / kMargin), y = fit(up, tall / kMargin);
  return {right * x.middle + up * y.middle + forward * std::min(x.depth, y.depth), forward,
          right * wide, up * tall};
}

}  // namespace pathtrace
