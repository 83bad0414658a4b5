// The back-end contract for Feature::ray_tracing and Feature::ray_query.
//
// The core has checked all of this against `limits`, and submits no work that uses a structure
// before it is built. A trace is an Op::dispatch of a RayPipeline, whose groups are single threads.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <plait/hal/batch.hpp>

namespace plait::hal {

enum class Primitive : std::uint8_t { triangle, box, instance };

/// One array of primitives. A vertex is three floats, a box six, and an instance an InstanceRecord.
struct Geometry {
  std::uint32_t count = 0;
  std::uint32_t vertices = 0;     ///< Of triangles.
  std::uint32_t stride = 0;       ///< In bytes: a multiple of 4, and for boxes of 8.
  std::uint32_t index_bytes = 0;  ///< 0, 2 or 4.
  bool opaque = false;
};

/// As Vulkan and Direct3D lay it out.
struct InstanceRecord {
  std::array<float, 12> transform;
  std::uint32_t id : 24, mask : 8;
  std::uint32_t hit_group : 24, flags : 8;  ///< The flags are zero.
  std::uint64_t structure;                  ///< A bottom level's handle.
};

struct StructureInfo {
  Primitive primitive = Primitive::triangle;
  bool refittable = false;
  std::vector<Geometry> geometries;  ///< A top level has one.
};

struct StructureSizes {
  std::size_t bytes, build_scratch, refit_scratch;
};

struct Structure : Object {
  StructureInfo info;  ///< The core sets it.
};

/// The data of Op::build, followed by one Input for each geometry. Bindings: the Structure, the
/// scratch memory, then the buffers and bottom levels that it reads.
struct Build {
  struct Input {
    std::uint64_t primitives, indices;  ///< Addresses, aligned as their strides are.
  };
  std::uint64_t scratch;  ///< An address that is a multiple of 256.
  std::uint64_t refit;    ///< 0 or 1.

  std::span<const Input> inputs(const StructureInfo& info) const {
    return {reinterpret_cast<const Input*>(this + 1), info.geometries.size()};
  }
};

struct RayPipelineInfo {
  static constexpr std::uint32_t kNone = 0xffffffff;
  struct HitGroup {
    std::uint32_t closest_hit, any_hit, intersection;  ///< Each may be kNone.
  };

  /// All have the same parameters and argument block. The first generates the rays, and is the
  /// pipeline's artifact. The lists below hold indices into this one.
  std::vector<std::shared_ptr<const Artifact>> shaders;
  std::vector<std::uint32_t> miss;   ///< If there is none, a miss does nothing.
  std::vector<HitGroup> hit_groups;  ///< Likewise, whatever group a ray selects.
  std::vector<std::uint32_t> callables;
  std::uint32_t recursion = 1;
};

class RayPipeline : public Kernel {
 public:
  explicit RayPipeline(const RayPipelineInfo& made) : Kernel(made.shaders[0]), info(made) {}
  const RayPipelineInfo info;
};

struct RayLimits {
  std::uint64_t geometries = 0, primitives = 0, instances = 0;  ///< Of one structure.
  std::uint32_t recursion = 0;
  std::uint64_t threads = 0;  ///< Of one trace: in all, and along each axis.
  std::array<std::uint64_t, 3> extent = {};
  bool indirect = false;  ///< A trace may have an indirect grid.
};

/// The family behind both features.
class Rays {
 public:
  static constexpr std::string_view kName = "rays";

  virtual const RayLimits& limits() const = 0;
  virtual StructureSizes measure(const StructureInfo& info) const = 0;
  /// Not yet built. Returns null when the memory has run out.
  virtual std::unique_ptr<Structure> create_structure(const StructureInfo& info) = 0;
  /// Only with Feature::ray_tracing. Throws as Device::create_kernel does.
  virtual std::unique_ptr<RayPipeline> create_pipeline(const RayPipelineInfo& info) = 0;

 protected:
  ~Rays() = default;
};

}  // namespace plait::hal
