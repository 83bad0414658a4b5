#include "backends/d3d12/raster/formats.hpp"

#include <array>

namespace plait::d3d12 {
namespace {

// In the order of Format.
constexpr auto kNativeFormats = std::to_array<DXGI_FORMAT>({
    DXGI_FORMAT_R8_UNORM,
    DXGI_FORMAT_R8G8_UNORM,
    DXGI_FORMAT_R8G8B8A8_UNORM,
    DXGI_FORMAT_R8G8B8A8_SNORM,
    DXGI_FORMAT_R8G8B8A8_UNORM_SRGB,
    DXGI_FORMAT_B8G8R8A8_UNORM,
    DXGI_FORMAT_B8G8R8A8_UNORM_SRGB,
    DXGI_FORMAT_R16G16_UNORM,
    DXGI_FORMAT_R16G16B16A16_UNORM,
    DXGI_FORMAT_R10G10B10A2_UNORM,
    DXGI_FORMAT_R11G11B10_FLOAT,
    DXGI_FORMAT_R16_FLOAT,
    DXGI_FORMAT_R16G16_FLOAT,
    DXGI_FORMAT_R16G16B16A16_FLOAT,
    DXGI_FORMAT_R32_FLOAT,
    DXGI_FORMAT_R32G32_FLOAT,
    DXGI_FORMAT_R32G32B32_FLOAT,
    DXGI_FORMAT_R32G32B32A32_FLOAT,
    DXGI_FORMAT_R8_UINT,
    DXGI_FORMAT_R8G8B8A8_UINT,
    DXGI_FORMAT_R16_UINT,
    DXGI_FORMAT_R16G16B16A16_UINT,
    DXGI_FORMAT_R32_UINT,
    DXGI_FORMAT_R32G32_UINT,
    DXGI_FORMAT_R32G32B32_UINT,
    DXGI_FORMAT_R32G32B32A32_UINT,
    DXGI_FORMAT_R32_SINT,
    DXGI_FORMAT_R32G32_SINT,
    DXGI_FORMAT_R32G32B32_SINT,
    DXGI_FORMAT_R32G32B32A32_SINT,
    DXGI_FORMAT_D16_UNORM,
    DXGI_FORMAT_D32_FLOAT,
    DXGI_FORMAT_D32_FLOAT_S8X24_UINT,
});
static_assert(kNativeFormats.size() == kFormatCount);

D3D12_FEATURE_DATA_FORMAT_SUPPORT uses_of(const Context& context, DXGI_FORMAT format) {
  return feature_of(context.device(), D3D12_FEATURE_FORMAT_SUPPORT,
                    D3D12_FEATURE_DATA_FORMAT_SUPPORT{format});
}

}  // namespace

DXGI_FORMAT native_format(Format format) {
  return kNativeFormats.at(static_cast<std::size_t>(format));
}

DXGI_FORMAT stored_format(Format format) {
  if (format == Format::depth16_unorm) return DXGI_FORMAT_R16_TYPELESS;
  if (format == Format::depth32_float) return DXGI_FORMAT_R32_TYPELESS;
  return info_of(format).stencil ? DXGI_FORMAT_R32G8X24_TYPELESS : native_format(format);
}

DXGI_FORMAT sampled_format(Format format) {
  if (format == Format::depth16_unorm) return DXGI_FORMAT_R16_UNORM;
  if (format == Format::depth32_float) return DXGI_FORMAT_R32_FLOAT;
  return info_of(format).stencil ? DXGI_FORMAT_R32_FLOAT_X8X24_TYPELESS : native_format(format);
}

// Textures are cleared as attachments. Direct3D requires that of every format here but rgb32.
FormatSupport support_of(const Context& context, Format format) {
  const FormatInfo& info = info_of(format);
  const auto uses = uses_of(context, native_format(format));
  const auto has = [&](D3D12_FORMAT_SUPPORT1 use) { return (uses.Support1 & use) != 0; };
  FormatSupport support = {.vertex = has(D3D12_FORMAT_SUPPORT1_IA_VERTEX_BUFFER) && !info.srgb};
  if (info.bytes == 12 || !has(info.depth ? D3D12_FORMAT_SUPPORT1_DEPTH_STENCIL
                                          : D3D12_FORMAT_SUPPORT1_RENDER_TARGET)) {
    return support;
  }
  support.sampled = support.rendered = true;
  support.filtered =
      info.scalar == DType::f32 && has(D3D12_FORMAT_SUPPORT1_SHADER_SAMPLE) && !info.depth;
  support.blended = has(D3D12_FORMAT_SUPPORT1_BLENDABLE);
  support.storage = has(D3D12_FORMAT_SUPPORT1_TYPED_UNORDERED_ACCESS_VIEW) && !info.srgb;
  support.sample_counts = 1;
  for (UINT samples = 2; samples <= 16; samples *= 2) {
    const D3D12_FEATURE_DATA_MULTISAMPLE_QUALITY_LEVELS asked = {native_format(format), samples};
    const auto levels =
        feature_of(context.device(), D3D12_FEATURE_MULTISAMPLE_QUALITY_LEVELS, asked);
    if (levels.NumQualityLevels != 0) support.sample_counts += samples;
  }
  return support;
}

bool can_be_loaded(const Context& context, Format format) {
  const FormatInfo& info = info_of(format);
  return (info.channels == 1 && info.bytes == 4) ||
         (uses_of(context, native_format(format)).Support2 &
          D3D12_FORMAT_SUPPORT2_UAV_TYPED_LOAD) != 0;
}

}  // namespace plait::d3d12
