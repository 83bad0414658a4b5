#include "backends/webgpu/textures/formats.hpp"

#include "backends/webgpu/driver/browser.hpp"

namespace plait::webgpu {
namespace {

// In the order of Format.
constexpr auto kNative = std::to_array<NativeFormat>({
    {WGPUTextureFormat_R8Unorm, WGPUVertexFormat_Unorm8, "r8unorm"},
    {WGPUTextureFormat_RG8Unorm, WGPUVertexFormat_Unorm8x2, "rg8unorm"},
    {WGPUTextureFormat_RGBA8Unorm, WGPUVertexFormat_Unorm8x4, "rgba8unorm"},
    {WGPUTextureFormat_RGBA8Snorm, WGPUVertexFormat_Snorm8x4, "rgba8snorm"},
    {WGPUTextureFormat_RGBA8UnormSrgb, {}, ""},
    {WGPUTextureFormat_BGRA8Unorm, WGPUVertexFormat_Unorm8x4BGRA, ""},
    {WGPUTextureFormat_BGRA8UnormSrgb, {}, ""},
    {WGPUTextureFormat_RG16Unorm, WGPUVertexFormat_Unorm16x2, "rg16unorm"},
    {WGPUTextureFormat_RGBA16Unorm, WGPUVertexFormat_Unorm16x4, "rgba16unorm"},
    {WGPUTextureFormat_RGB10A2Unorm, WGPUVertexFormat_Unorm10_10_10_2, "rgb10a2unorm"},
    {WGPUTextureFormat_RG11B10Ufloat, {}, "rg11b10ufloat"},
    {WGPUTextureFormat_R16Float, WGPUVertexFormat_Float16, "r16float"},
    {WGPUTextureFormat_RG16Float, WGPUVertexFormat_Float16x2, "rg16float"},
    {WGPUTextureFormat_RGBA16Float, WGPUVertexFormat_Float16x4, "rgba16float"},
    {WGPUTextureFormat_R32Float, WGPUVertexFormat_Float32, "r32float"},
    {WGPUTextureFormat_RG32Float, WGPUVertexFormat_Float32x2, "rg32float"},
    {{}, WGPUVertexFormat_Float32x3, ""},
    {WGPUTextureFormat_RGBA32Float, WGPUVertexFormat_Float32x4, "rgba32float"},
    {WGPUTextureFormat_R8Uint, WGPUVertexFormat_Uint8, "r8uint"},
    {WGPUTextureFormat_RGBA8Uint, WGPUVertexFormat_Uint8x4, "rgba8uint"},
    {WGPUTextureFormat_R16Uint, WGPUVertexFormat_Uint16, "r16uint"},
    {WGPUTextureFormat_RGBA16Uint, WGPUVertexFormat_Uint16x4, "rgba16uint"},
    {WGPUTextureFormat_R32Uint, WGPUVertexFormat_Uint32, "r32uint"},
    {WGPUTextureFormat_RG32Uint, WGPUVertexFormat_Uint32x2, "rg32uint"},
    {{}, WGPUVertexFormat_Uint32x3, ""},
    {WGPUTextureFormat_RGBA32Uint, WGPUVertexFormat_Uint32x4, "rgba32uint"},
    {WGPUTextureFormat_R32Sint, WGPUVertexFormat_Sint32, "r32sint"},
    {WGPUTextureFormat_RG32Sint, WGPUVertexFormat_Sint32x2, "rg32sint"},
    {{}, WGPUVertexFormat_Sint32x3, ""},
    {WGPUTextureFormat_RGBA32Sint, WGPUVertexFormat_Sint32x4, "rgba32sint"},
    {WGPUTextureFormat_Depth16Unorm, {}, ""},
    {WGPUTextureFormat_Depth32Float, {}, ""},
    {WGPUTextureFormat_Depth32FloatStencil8, {}, ""},
});
static_assert(kNative.size() == kFormatCount);

}  // namespace

const NativeFormat& native(Format format) { return kNative[static_cast<std::size_t>(format)]; }

// WebGPU has no query for this, but wgpu-native says whether it would make a texture.
FormatSupport Formats::probe(Format format) const {
  const NativeFormat& names = native(format);
  const auto accepts = [&](WGPUTextureUsage usage, std::uint32_t samples = 1) {
    if constexpr (kInBrowser) return browser::allows(names.texture, usage, samples);
    const WGPUTextureDescriptor descriptor = {.usage = usage,
                                              .dimension = WGPUTextureDimension_2D,
                                              .size = {1, 1, 1},
                                              .format = names.texture,
                                              .mipLevelCount = 1,
                                              .sampleCount = samples};
    const Handle<WGPUTexture> texture(api().DeviceCreateTexture(context_.device(), &descriptor));
    return !Context::refused();
  };
  FormatSupport support = {.vertex = names.vertex != WGPUVertexFormat{}};
  if (names.texture == WGPUTextureFormat_Undefined || !accepts(WGPUTextureUsage_TextureBinding)) {
    return support;
  }
  const FormatInfo& info = info_of(format);
  const bool real = info.scalar == DType::f32 && !info.depth;
  const bool narrow = info.bytes < 4 * info.channels;
  support.sampled = true;
  support.filtered = real && (narrow || context_.has(WGPUFeatureName_Float32Filterable));
  support.storage = !names.storage.empty() && accepts(WGPUTextureUsage_StorageBinding);
  support.rendered = accepts(WGPUTextureUsage_RenderAttachment);
  support.blended =
      support.rendered && real && (narrow || context_.has(WGPUFeatureName_Float32Blendable));
  support.sample_counts = 1;
  for (std::uint32_t samples = 2; support.rendered && samples <= 16; samples *= 2) {
    if (accepts(WGPUTextureUsage_RenderAttachment | WGPUTextureUsage_TextureBinding, samples)) {
      support.sample_counts += samples;
    }
  }
  return support;
}

FormatSupport Formats::support(Format format) const {
  const std::lock_guard lock(mutex_);
  std::optional<FormatSupport>& known = known_[static_cast<std::size_t>(format)];
  if (!known) known = probe(format);
  return *known;
}

}  // namespace plait::webgpu
