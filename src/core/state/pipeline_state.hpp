#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <plait/format.hpp>
#include <plait/hal/raster.hpp>

#include "core/common/backend_ptr.hpp"

namespace plait::detail {

class DeviceState;

/// What a pipeline and the pass that it draws in must agree on.
struct PassFormats {
  std::array<Format, hal::kMaxColorTargets> colors = {};
  std::uint32_t color_count = 0, samples = 1;
  std::optional<Format> depth;

  friend bool operator==(const PassFormats&, const PassFormats&) = default;
};

/// On any device.
inline constexpr std::size_t kMaxVertexBuffers = 16;

struct PipelineState {
  struct VertexBuffer {
    std::uint32_t stride;
    std::uint32_t last_bytes;  ///< How much of the last element is read.
    bool per_instance;
  };

  std::shared_ptr<DeviceState> device;
  BackendPtr<hal::Kernel> kernel;  ///< Its artifact has the pipeline's name and signature.
  std::vector<VertexBuffer> vertex_buffers;
  PassFormats formats;
};

}  // namespace plait::detail
