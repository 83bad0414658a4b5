// Foreign WGSL against the parameters of its signature. docs/webgpu.md has the convention.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <plait/hal/kernel.hpp>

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

/// Returns the shader with its one entry point, and with the bindings of driver/pipeline.hpp.
/// Throws invalid_argument where it disagrees with the artifact's signature. Errors do not name the
/// kernel.
std::string adapt_foreign(std::string_view source, const hal::Artifact& artifact,
                          Convention& convention);

}  // namespace plait::webgpu
