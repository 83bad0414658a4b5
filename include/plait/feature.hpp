#pragma once

#include <cstdint>
#include <string_view>

#include <plait/api.hpp>

namespace plait {

/// What only some devices have. Using one that a device lacks is `unsupported`.
enum class Feature {
  float16,
  bfloat16,
  float64,
  int8,
  int16,
  int64,
  subgroups,
  raster,
  bindless,
  ray_tracing,
  ray_query,
  cooperative_vectors,
  cooperative_matrices,
  native_interop,
};

inline constexpr int kFeatureCount = static_cast<int>(Feature::native_interop) + 1;

/// The enumerator's name.
PLAIT_API std::string_view to_string(Feature feature);

}  // namespace plait
