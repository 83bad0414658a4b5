// The textures and samplers of a kernel or a render pipeline, which are its group 1.
//
// WebGPU builds into a pipeline what Plait leaves to each use: a storage texture's format, and
// whether a sampled one can be filtered. So there is a pipeline for each Variant that comes up.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <plait/hal/kernel.hpp>

#include "backends/webgpu/driver/context.hpp"

namespace plait::webgpu {

class Encoder;

class Objects {
 public:
  /// A byte for each object: a storage texture's Format and whether another parameter reads the
  /// same texels, or whether a sampled texture cannot be filtered.
  using Variant = std::string;

  struct Layout {
    Handle<WGPUBindGroupLayout> handle;  ///< Null if there are no objects.
    std::uint32_t nearest = 0;           ///< A bit for each sampler that may not filter.
    std::uint32_t unbound = 0;  ///< A bit for each slot that the shader reaches through another.
    std::uint64_t id = 0;
  };

  /// `sources` is the WGSL of each stage. Throws unsupported past the device's limits.
  Objects(const Context& context, const hal::Artifact& artifact,
          const std::vector<std::string>& sources);

  bool empty() const { return slots_.empty(); }
  /// The most likely variant: sampled formats can be filtered, and storage formats match their
  /// elements.
  Variant usual() const;
  Variant variant_of(const std::byte* block) const;
  /// Whether two argument blocks name the same objects.
  bool same(const std::byte* block, const std::byte* other) const;

  std::string adapt(std::string_view source, const Variant& variant) const;
  Layout lay_out(const Variant& variant) const;
  /// The result is valid until the encoder is next asked for a bind group.
  WGPUBindGroup bind(Encoder& encoder, const Layout& layout, const std::byte* block) const;

 private:
  struct Slot {
    const Parameter* parameter;
    std::uint32_t offset;
    bool depth = false, loaded = false;  // As the WGSL declares it.
    std::uint32_t samplers = 0;          // A bit for each sampler that it is sampled with.

    bool is_sampler() const { return parameter->object == ObjectKind::sampler; }
    bool is_storage() const { return parameter->access != Access::read; }
  };

  void inspect(std::string_view source);
  std::size_t first_with_view_of(std::size_t index, const std::byte* block) const;
  bool shares_with_reader(const Slot& slot, const std::byte* block) const;

  const Context& context_;
  bool compute_;
  std::vector<Slot> slots_;
};

}  // namespace plait::webgpu
