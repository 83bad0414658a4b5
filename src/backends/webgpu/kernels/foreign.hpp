// Foreign WGSL against the parameters that its KernelDesc declares. docs/webgpu.md has the
// convention.
#pragma once

#include <cstdint>
#include <vector>

#include <plait/hal/kernel.hpp>

#include "base/wgsl/shader.hpp"

namespace plait::webgpu {

/// How a foreign shader takes its arguments.
struct Convention {
  /// Bytes of the argument block, and their place in the uniform.
  struct Field {
    std::uint32_t from, to, bytes;
  };

  std::vector<Field> fields;
  std::uint32_t uniform_bytes = 0;  ///< A multiple of 16.
  /// For each buffer, the least that WebGPU lets be bound: one element.
  std::vector<std::uint64_t> least_bytes;
};

/// Throws invalid_argument where the shader and the artifact's signature disagree.
Convention match_signature(wgsl::Shader& shader, const wgsl::Declaration& entry,
                           const hal::Artifact& artifact);

}  // namespace plait::webgpu
