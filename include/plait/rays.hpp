// Ray tracing: acceleration structures, and pipelines of ray shaders. docs/ray-tracing.md is the
// guide.
//
// A structure's description is fixed when it is made, and its buffers' contents are read by each
// Commands::build or Commands::refit. A top level is then an argument like any other, for a
// RaytracingAccelerationStructure parameter. Structures need Feature::ray_tracing or
// Feature::ray_query, and pipelines the first.
//
// A build's scratch memory is a temporary of its list. Geometry that no shader reads may be a
// temporary too, and only that list can then build the structure. A refit needs a refittable
// structure whose indices have not changed.
//
// A hit runs the group at the instance's `hit_group`, plus TraceRay's offset, plus its multiplier
// times GeometryIndex(). If that sum is past the table it runs no shader. A pipeline without miss
// shaders, or without hit groups, does nothing at a miss or a hit. Callables may nest two deep. A
// trace takes any grid, an indirect one too, of usually up to 2^30 threads.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include <plait/api.hpp>
#include <plait/buffer.hpp>
#include <plait/kernel.hpp>
#include <plait/object.hpp>

namespace plait {

/// A counted handle. It holds the buffers and structures that its description names. Submitting a
/// list throws invalid_argument if it uses one that is not built by then, or traces a top level
/// whose bottom levels have changed since its own last build or refit.
class Structure : public detail::ObjectHandle {};

/// Triangles or boxes, in their own space.
class BottomLevel : public Structure {};

/// Instances of bottom levels. Work that traces it is ordered as a reader of those too.
class PLAIT_API TopLevel : public Structure {
 public:
  /// Of shape {instances, 3, 4}. Write it, by a command or from the host, and refit or build to
  /// move them.
  Buffer<float> transforms() const;
};

struct Triangles {
  /// Each begins with three floats: structs, the rows of an f32 matrix, or a flat run of f32.
  AnyBuffer vertices;
  /// Dense u16 or u32, three for each triangle. Their values are not checked. Without them, every
  /// three vertices are a triangle.
  AnyBuffer indices = {};
  bool opaque = true;  ///< Any-hit shaders are skipped.
};

struct Boxes {
  /// Each begins with six floats, the lower corner and the upper, at a multiple of 8 bytes.
  AnyBuffer bounds;
  bool opaque = true;
};

/// One of the two lists must be empty. A shader's GeometryIndex() counts the other.
struct BottomLevelDesc {
  std::vector<Triangles> triangles = {};
  std::vector<Boxes> boxes = {};
  bool refittable = false;  ///< It costs some memory, and some speed in tracing.
  std::string_view label = {};
};

struct Instance {
  BottomLevel geometry;
  /// Into the top level's space: three rows of four, with the translation last in each.
  std::array<float, 12> transform = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0};
  std::uint8_t mask = 0xff;     ///< A ray sees it if their masks share a bit.
  std::uint32_t id = 0;         ///< What InstanceID() gives; below 2^24.
  std::uint32_t hit_group = 0;  ///< To which TraceRay's own offsets are added; below 2^24.
};

struct TopLevelDesc {
  std::vector<Instance> instances = {};
  bool refittable = false;
  std::string_view label = {};
};

/// Any of the three may be empty. A group is for boxes if it has an intersection shader, and
/// otherwise for triangles.
struct HitGroup {
  Shader closest_hit = {}, any_hit = {}, intersection = {};
};

/// Device::ray_pipeline makes a Kernel of it, whose threads each run `ray_generation`. Its
/// parameters are those of all the shaders, in the order below; one name is one argument.
struct RayPipelineDesc {
  Shader ray_generation;
  std::vector<Shader> miss = {};  ///< By TraceRay's miss index.
  std::vector<HitGroup> hit_groups = {};
  std::vector<Shader> callables = {};  ///< By CallShader's index.
  std::uint32_t recursion = 1;         ///< How deeply calls of TraceRay may nest.
};

}  // namespace plait
