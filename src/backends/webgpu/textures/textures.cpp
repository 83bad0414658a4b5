#include "backends/webgpu/textures/textures.hpp"

#include <algorithm>

#include "backends/webgpu/textures/formats.hpp"

namespace plait::webgpu {
namespace {

WGPUAddressMode address_mode(Wrap wrap) {
  return pick(wrap,
              {WGPUAddressMode_Repeat, WGPUAddressMode_MirrorRepeat, WGPUAddressMode_ClampToEdge});
}

WGPUFilterMode filter_mode(Filter filter) {
  return pick(filter, {WGPUFilterMode_Nearest, WGPUFilterMode_Linear});
}

}  // namespace

WGPUTextureViewDimension to_wgpu(Dimension dimension) {
  return pick(dimension, {WGPUTextureViewDimension_2D, WGPUTextureViewDimension_2DArray,
                          WGPUTextureViewDimension_Cube, WGPUTextureViewDimension_CubeArray,
                          WGPUTextureViewDimension_3D});
}

WGPUCompareFunction to_wgpu(Compare compare) {
  return pick(compare, {WGPUCompareFunction_Never, WGPUCompareFunction_Less,
                        WGPUCompareFunction_Equal, WGPUCompareFunction_LessEqual,
                        WGPUCompareFunction_Greater, WGPUCompareFunction_NotEqual,
                        WGPUCompareFunction_GreaterEqual, WGPUCompareFunction_Always});
}

Texture::Texture(const Context& context, std::mutex& device_mutex, const hal::TextureInfo& shape,
                 const FormatSupport& support)
    : filtered(support.filtered), mutex(device_mutex) {
  const bool volume = shape.dimension == Dimension::d3;
  WGPUTextureUsage usage = WGPUTextureUsage_TextureBinding;
  if (shape.samples == 1) usage |= WGPUTextureUsage_CopySrc | WGPUTextureUsage_CopyDst;
  if (shape.samples == 1 && support.storage) usage |= WGPUTextureUsage_StorageBinding;
  if (support.rendered && !volume) usage |= WGPUTextureUsage_RenderAttachment;
  const WGPUTextureDescriptor descriptor = {
      .usage = usage,
      .dimension = volume ? WGPUTextureDimension_3D : WGPUTextureDimension_2D,
      .size = {shape.extent[0], shape.extent[1], volume ? shape.extent[2] : shape.layers},
      .format = webgpu::native(shape.format).texture,
      .mipLevelCount = shape.mips,
      .sampleCount = shape.samples};
  native.reset(api().DeviceCreateTexture(context.device(), &descriptor));
  context.check(Errc::unsupported, "make the texture");
}

Texture::~Texture() {
  const std::lock_guard lock(mutex);
  api().TextureDestroy(native.get());
}

Handle<WGPUTextureView> make_view(const Texture& texture, const hal::ViewInfo& info) {
  const bool sampled = info.use == hal::ViewUse::sampled;
  const WGPUTextureViewDescriptor descriptor = {
      .dimension = to_wgpu(info.dimension),
      .baseMipLevel = info.first_mip,
      .mipLevelCount = info.mips,
      .baseArrayLayer = info.first_layer,
      .arrayLayerCount = info.layers,
      .aspect = sampled && info_of(texture.info.format).stencil ? WGPUTextureAspect_DepthOnly
                                                                : WGPUTextureAspect_All,
      .usage = sampled                             ? WGPUTextureUsage_TextureBinding
               : info.use == hal::ViewUse::storage ? WGPUTextureUsage_StorageBinding
                                                   : WGPUTextureUsage_RenderAttachment};
  return Handle<WGPUTextureView>(api().TextureCreateView(texture.native.get(), &descriptor));
}

Sampler::Sampler(const Context& context, const SamplerDesc& desc) {
  WGPUSamplerDescriptor descriptor = {
      .addressModeU = address_mode(desc.wrap),
      .addressModeV = address_mode(desc.wrap_v.value_or(desc.wrap)),
      .addressModeW = address_mode(desc.wrap_w.value_or(desc.wrap)),
      .magFilter = WGPUFilterMode_Nearest,
      .minFilter = WGPUFilterMode_Nearest,
      .mipmapFilter = WGPUMipmapFilterMode_Nearest,
      // WebGPU refuses a negative bound. No level is below zero, so zero does the same.
      .lodMinClamp = std::max(desc.min_lod, 0.0F),
      .lodMaxClamp = std::max(desc.max_lod, 0.0F),
      .compare = desc.compare ? to_wgpu(*desc.compare) : WGPUCompareFunction_Undefined,
      .maxAnisotropy = 1};
  nearest.reset(api().DeviceCreateSampler(context.device(), &descriptor));
  descriptor.magFilter = filter_mode(desc.filter);
  descriptor.minFilter = filter_mode(desc.min_filter.value_or(desc.filter));
  if (desc.mip_filter == Filter::linear) descriptor.mipmapFilter = WGPUMipmapFilterMode_Linear;
  descriptor.maxAnisotropy = static_cast<std::uint16_t>(desc.anisotropy);
  native.reset(api().DeviceCreateSampler(context.device(), &descriptor));
  context.check(Errc::out_of_memory, "make the sampler");
}

}  // namespace plait::webgpu
