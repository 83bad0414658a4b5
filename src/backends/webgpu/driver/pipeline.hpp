// Generated, foreign and built-in shaders all have one layout: in group 0, n storage buffers from
// binding 0 on, then their other arguments as one uniform at binding n. Immediates would spare a
// bind group change per dispatch, but measure slower. Textures and samplers are group 1.
//
// A dispatch binds every storage buffer writable. Many of Plait's buffers share one WGPUBuffer, and
// it may not use that both as read-only and as writable, even in disjoint ranges. A pass has to
// bind what it reads read-only, as those may hold its vertices too.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <plait/hal/batch.hpp>

#include "backends/common/built_ins.hpp"
#include "backends/webgpu/driver/context.hpp"

namespace plait::webgpu {

/// The artifact's WGSL, as this WebGPU takes it.
std::string source_of(const hal::Artifact& artifact);

/// Throws compile_failed with the WGSL compiler's message, which calls the shader `name`.
Handle<WGPUShaderModule> compile(const Context& context, std::string_view name,
                                 std::string_view source);

/// Throws unsupported if the shader needs more of `what` than the device has.
void require_within(const hal::Artifact& artifact, std::uint64_t needed, std::uint64_t limit,
                    std::string_view what);

/// Where a buffer parameter or the report is found.
struct BufferSlot {
  static constexpr std::uint32_t kReport = ~0U;

  /// `arguments` starts with the first binding of the dispatch or the draw.
  hal::Binding find(const hal::Binding* arguments, const hal::Binding& report) const {
    return binding != kReport ? arguments[binding] : report;
  }

  std::uint32_t binding;  ///< An index into the command's bindings, or kReport.
  std::uint32_t offset;   ///< In the argument block.
  bool written;
};
std::vector<BufferSlot> buffer_slots(const hal::Signature& signature);

/// Turns the address at `field`, which points into `binding`, into an offset within a WebGPU
/// binding where that starts at `start`.
void move_address(std::byte* field, const hal::Binding& binding, std::uint64_t start);

/// The stages that see a binding.
WGPUShaderStage visibility(const Context& context, bool compute, bool written);

struct Interface {
  std::uint32_t buffers = 0;
  std::uint32_t uniform_bytes = 0;  ///< A multiple of 16. If zero, there is no uniform.
  std::uint32_t read_only = 0;      ///< A bit for each buffer.
  bool compute = true;
};

/// The layout of group 0. Layouts with equal interfaces take the same bind groups.
struct BufferLayout {
  BufferLayout(const Context& context, const Interface& shape);
  /// Together with group 1, unless that is null.
  Handle<WGPUPipelineLayout> with(const Context& context, WGPUBindGroupLayout objects) const;

  Interface interface;
  Handle<WGPUBindGroupLayout> handle;
};

class Pipeline {
 public:
  /// Throws compile_failed.
  Pipeline(const Context& context, std::string_view name, std::string_view source,
           std::string_view entry, const Interface& interface,
           WGPUBindGroupLayout objects = nullptr);
  Pipeline(const Context& context, BuiltIn kernel);

  const Interface& interface() const { return layout_.interface; }
  const BufferLayout& layout() const { return layout_; }
  WGPUComputePipeline handle() const { return handle_.get(); }

 private:
  Pipeline(const Context& context, const hal::Artifact& built_in);

  BufferLayout layout_;
  Handle<WGPUComputePipeline> handle_;
};

}  // namespace plait::webgpu
