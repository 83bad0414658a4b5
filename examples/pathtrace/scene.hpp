// What the tracer draws. A scene stands on the plane y = 0, around the origin, and is about two
// units across. The structs that reach the device have their twins in pathtrace.slang.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "vector.hpp"

namespace pathtrace {

enum class Finish : std::uint32_t { paint, metal, glass };

struct Material {
  Float3 colour;
  Finish finish = Finish::paint;
  float roughness = 0.25F;
  Float3 emission = {};
};

struct Vertex {
  Float3 position;
  Float3 tint = {1, 1, 1};
};

struct Face {
  std::array<Float3, 3> normals;  ///< Zero where the face is flat.
  std::uint32_t material;
};

struct Sphere {
  Float3 centre;
  float radius;
  std::uint32_t material;
};

struct Scene {
  std::vector<Material> materials;
  std::vector<Vertex> vertices;
  std::vector<std::uint32_t> indices;  ///< Three for each face.
  std::vector<Face> faces;
  std::vector<Sphere> spheres;
};

/// A ray leaves `origin` along forward + x * right + y * up, with x and y from -1 to 1.
struct Camera {
  Float3 origin, forward, right, up;
};

/// A golden knot among spheres.
Scene built_in_scene();
/// Looks at the scene from the front right and above, as closely as shows all of it.
Camera frame(const Scene& scene, float aspect);

}  // namespace pathtrace
