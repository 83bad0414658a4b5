// Generated, foreign and built-in shaders all have one layout: in group 0, n storage buffers from
// binding 0 on, then their other arguments as one uniform at binding n. Immediates would spare a
// bind group change per dispatch, but measure slower.
//
// Every storage buffer is bound writable. Many of Plait's buffers share one WGPUBuffer, and a
// dispatch may not use that both as read-only and as writable, even in disjoint ranges.
#pragma once

#include <cstdint>
#include <string_view>

#include "backends/webgpu/context.hpp"

namespace plait::webgpu {

/// Throws compile_failed with the WGSL compiler's message, which calls the shader `name`.
Handle<WGPUShaderModule> compile(const Context& context, std::string_view name,
                                 std::string_view source);

struct Interface {
  std::uint32_t buffers = 0;
  std::uint32_t uniform_bytes = 0;  ///< A multiple of 16. If zero, there is no uniform.
};

class Pipeline {
 public:
  /// Throws compile_failed.
  Pipeline(const Context& context, std::string_view name, std::string_view source,
           std::string_view entry, const Interface& interface);

  const Interface& interface() const { return interface_; }
  WGPUBindGroupLayout layout() const { return layout_.get(); }
  WGPUComputePipeline handle() const { return handle_.get(); }

 private:
  Interface interface_;
  Handle<WGPUBindGroupLayout> layout_;
  Handle<WGPUComputePipeline> handle_;
};

}  // namespace plait::webgpu
