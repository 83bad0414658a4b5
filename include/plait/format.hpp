// How a texel or a vertex attribute is stored.
#pragma once

#include <cstdint>
#include <string_view>

#include <plait/api.hpp>
#include <plait/dtype.hpp>

namespace plait {

/// unorm and snorm are read as floats in [0, 1] and [-1, 1]. srgb is unorm whose colour is decoded
/// to linear when it is read, and encoded when it is written.
enum class Format : std::uint8_t {
  r8_unorm,
  rg8_unorm,
  rgba8_unorm,
  rgba8_snorm,
  rgba8_srgb,
  bgra8_unorm,
  bgra8_srgb,
  rg16_unorm,
  rgba16_unorm,
  rgb10a2_unorm,
  rg11b10_float,
  r16_float,
  rg16_float,
  rgba16_float,
  r32_float,
  rg32_float,
  rgb32_float,  ///< For vertices only, like the other rgb32 formats.
  rgba32_float,
  r8_uint,
  rgba8_uint,
  r16_uint,
  rgba16_uint,
  r32_uint,
  rg32_uint,
  rgb32_uint,
  rgba32_uint,
  r32_sint,
  rg32_sint,
  rgb32_sint,
  rgba32_sint,
  depth16_unorm,
  depth32_float,
  depth32_float_stencil8,  ///< Reading it back gives the depth alone. It cannot be uploaded.
};

inline constexpr int kFormatCount = static_cast<int>(Format::depth32_float_stencil8) + 1;

struct FormatInfo {
  std::string_view name;  ///< The enumerator's.
  std::uint32_t bytes;    ///< Of a texel, as it is uploaded and read back.
  std::uint32_t channels;
  DType scalar;  ///< What a shader sees: f32, u32 or i32.
  bool srgb = false, depth = false, stencil = false;
};

/// Throws invalid_argument for a value that is no Format.
PLAIT_API const FormatInfo& info_of(Format format);
inline std::string_view to_string(Format format) { return info_of(format).name; }

/// What one device can do with a format. If it is not `sampled`, there are no such textures.
struct FormatSupport {
  bool sampled = false;
  bool filtered = false;  ///< Samplers can interpolate it.
  bool storage = false;
  bool rendered = false;
  bool blended = false;
  bool vertex = false;
  std::uint32_t sample_counts = 0;  ///< The sum of those that it can have: 1 + 4 for 1 and 4.
};

}  // namespace plait
