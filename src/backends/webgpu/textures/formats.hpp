// Plait's formats in WebGPU's terms, and what a device can do with each.
#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <string_view>

#include <plait/format.hpp>

#include "backends/webgpu/driver/context.hpp"

namespace plait::webgpu {

struct NativeFormat {
  WGPUTextureFormat texture;  ///< Undefined if it is for vertices only.
  WGPUVertexFormat vertex;    ///< Zero if it is for textures only.
  std::string_view storage;   ///< Its name in WGSL, if it has one.
};

const NativeFormat& native(Format format);

/// Thread-safe.
class Formats {
 public:
  explicit Formats(const Context& context) : context_(context) {}

  FormatSupport support(Format format) const;

 private:
  FormatSupport probe(Format format) const;

  const Context& context_;
  mutable std::mutex mutex_;
  mutable std::array<std::optional<FormatSupport>, kFormatCount> known_;
};

}  // namespace plait::webgpu
