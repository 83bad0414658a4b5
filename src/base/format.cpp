#include <array>

#include <plait/format.hpp>

#include "base/error.hpp"

namespace plait {

const FormatInfo& info_of(Format format) {
  using enum DType;
  static constexpr auto kFormats = std::to_array<FormatInfo>({
      {"r8_unorm", 1, 1, f32},
      {"rg8_unorm", 2, 2, f32},
      {"rgba8_unorm", 4, 4, f32},
      {"rgba8_snorm", 4, 4, f32},
      {"rgba8_srgb", 4, 4, f32, true},
      {"bgra8_unorm", 4, 4, f32},
      {"bgra8_srgb", 4, 4, f32, true},
      {"rg16_unorm", 4, 2, f32},
      {"rgba16_unorm", 8, 4, f32},
      {"rgb10a2_unorm", 4, 4, f32},
      {"rg11b10_float", 4, 3, f32},
      {"r16_float", 2, 1, f32},
      {"rg16_float", 4, 2, f32},
      {"rgba16_float", 8, 4, f32},
      {"r32_float", 4, 1, f32},
      {"rg32_float", 8, 2, f32},
      {"rgb32_float", 12, 3, f32},
      {"rgba32_float", 16, 4, f32},
      {"r8_uint", 1, 1, u32},
      {"rgba8_uint", 4, 4, u32},
      {"r16_uint", 2, 1, u32},
      {"rgba16_uint", 8, 4, u32},
      {"r32_uint", 4, 1, u32},
      {"rg32_uint", 8, 2, u32},
      {"rgb32_uint", 12, 3, u32},
      {"rgba32_uint", 16, 4, u32},
      {"r32_sint", 4, 1, i32},
      {"rg32_sint", 8, 2, i32},
      {"rgb32_sint", 12, 3, i32},
      {"rgba32_sint", 16, 4, i32},
      {"depth16_unorm", 2, 1, f32, false, true},
      {"depth32_float", 4, 1, f32, false, true},
      {"depth32_float_stencil8", 4, 1, f32, false, true, true},
  });
  static_assert(kFormats.size() == kFormatCount);
  const auto index = static_cast<std::size_t>(format);
  if (index >= kFormats.size()) fail(Errc::invalid_argument, "{} is no Format", index);
  return kFormats[index];
}

}  // namespace plait
