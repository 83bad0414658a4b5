#include "backends/webgpu/textures/blits.hpp"

#include "backends/webgpu/textures/formats.hpp"
#include "embedded/webgpu_blit.hpp"

namespace plait::webgpu {
namespace {

// The bindings of blit.wgsl.
constexpr std::uint32_t kImage = 0, kVolume = 1, kSampler = 2, kDepths = 3;

// The first level of a view: one layer of it, or the whole volume.
Handle<WGPUTextureView> part_of(const hal::TextureView& view, std::uint32_t layer,
                                hal::ViewUse use) {
  const Texture& texture = texture_of(view);
  const bool volume = texture.info.dimension == Dimension::d3;
  return make_view(texture, {view.info.first_mip, 1, view.info.first_layer + layer, 1,
                             volume ? Dimension::d3 : Dimension::d2, use});
}

}  // namespace

WGPURenderPipeline Blits::pipeline(std::string_view entry, WGPUTextureFormat format) {
  Handle<WGPURenderPipeline>& kept = pipelines_[{entry, format}];
  if (kept) return kept.get();
  const Context& context = encoder_.context();
  if (!module_) module_ = compile(context, "blit", embedded::webgpu_blit());
  const bool to_depth = format == WGPUTextureFormat_Depth32Float;
  const WGPUColorTargetState color = {.format = format, .writeMask = WGPUColorWriteMask_All};
  const WGPUStencilFaceState keep = {WGPUCompareFunction_Always, WGPUStencilOperation_Keep,
                                     WGPUStencilOperation_Keep, WGPUStencilOperation_Keep};
  const WGPUDepthStencilState depth = {
      nullptr, format, WGPUOptionalBool_True, WGPUCompareFunction_Always, keep, keep};
  const WGPUFragmentState fragment = {.module = module_.get(),
                                      .entryPoint = to_wgpu(entry),
                                      .targetCount = to_depth ? 0U : 1U,
                                      .targets = &color};
  const WGPURenderPipelineDescriptor descriptor = {
      .vertex = {.module = module_.get(), .entryPoint = to_wgpu("cover")},
      .primitive = {.topology = WGPUPrimitiveTopology_TriangleList},
      .depthStencil = to_depth ? &depth : nullptr,
      .multisample = {.count = 1, .mask = ~0U},
      .fragment = &fragment};
  Handle<WGPURenderPipeline> made(api().DeviceCreateRenderPipeline(context.device(), &descriptor));
  context.check(Errc::execution_failed, "prepare a blit");
  kept = std::move(made);
  return kept.get();
}

void Blits::draw(std::string_view entry, std::span<const WGPUBindGroupEntry> inputs,
                 const Target& target, std::uint32_t number) {
  WGPURenderPipeline blit = pipeline(entry, target.format);
  const Handle<WGPUBindGroupLayout> layout(api().RenderPipelineGetBindGroupLayout(blit, 0));
  const WGPUBindGroupDescriptor bindings = {
      nullptr, {}, layout.get(), inputs.size(), inputs.data()};
  const Handle<WGPUBindGroup> group(
      api().DeviceCreateBindGroup(encoder_.context().device(), &bindings));

  const bool to_depth = target.format == WGPUTextureFormat_Depth32Float;
  const WGPURenderPassColorAttachment color = {.view = target.view,
                                               .depthSlice = WGPU_DEPTH_SLICE_UNDEFINED,
                                               .loadOp = WGPULoadOp_Clear,
                                               .storeOp = WGPUStoreOp_Store};
  const WGPURenderPassDepthStencilAttachment depth = {
      .view = target.view, .depthLoadOp = WGPULoadOp_Clear, .depthStoreOp = WGPUStoreOp_Store};
  const auto pass = encoder_.begin_pass({.colorAttachmentCount = to_depth ? 0U : 1U,
                                         .colorAttachments = &color,
                                         .depthStencilAttachment = to_depth ? &depth : nullptr});
  api().RenderPassEncoderSetPipeline(pass.get(), blit);
  api().RenderPassEncoderSetBindGroup(pass.get(), 0, group.get(), 0, nullptr);
  api().RenderPassEncoderDraw(pass.get(), 3, 1, 0, number);
  api().RenderPassEncoderEnd(pass.get());
}

void Blits::downsample(const hal::TextureView& from, const hal::TextureView& to) {
  if (!linear_) linear_.emplace(encoder_.context(), SamplerDesc{.wrap = Wrap::clamp});
  const hal::TextureInfo& info = to.texture->info;
  if (info.dimension == Dimension::d3) return downsample_volume(from, to);
  for (std::uint32_t layer = 0; layer < to.info.layers; ++layer) {
    const auto source = part_of(from, layer, hal::ViewUse::sampled);
    const auto target = part_of(to, layer, hal::ViewUse::attachment);
    const std::array<WGPUBindGroupEntry, 2> inputs = {
        {{.binding = kImage, .textureView = source.get()},
         {.binding = kSampler, .sampler = linear_->native.get()}}};
    draw("shrink", inputs, {target.get(), native(info.format).texture}, 0);
  }
}

// Each slice is drawn elsewhere and copied, as not every driver draws into a volume.
void Blits::downsample_volume(const hal::TextureView& from, const hal::TextureView& to) {
  const hal::TextureInfo& info = to.texture->info;
  const auto [width, height, depth] = info.extent_of(to.info.first_mip);
  const WGPUTextureDescriptor descriptor = {
      .usage = WGPUTextureUsage_RenderAttachment | WGPUTextureUsage_CopySrc,
      .dimension = WGPUTextureDimension_2D,
      .size = {width, height, 1},
      .format = native(info.format).texture,
      .mipLevelCount = 1,
      .sampleCount = 1};
  const Handle<WGPUTexture> flat(
      api().DeviceCreateTexture(encoder_.context().device(), &descriptor));
  const Handle<WGPUTextureView> target(api().TextureCreateView(flat.get(), nullptr));
  const auto source = part_of(from, 0, hal::ViewUse::sampled);
  const std::array<WGPUBindGroupEntry, 2> inputs = {
      {{.binding = kVolume, .textureView = source.get()},
       {.binding = kSampler, .sampler = linear_->native.get()}}};
  for (std::uint32_t slice = 0; slice < depth; ++slice) {
    draw("shrink_volume", inputs, {target.get(), descriptor.format}, slice);
    const WGPUTexelCopyTextureInfo drawn = {flat.get(), 0, {}, WGPUTextureAspect_All};
    const WGPUTexelCopyTextureInfo place = {
        texture_of(to).native.get(), to.info.first_mip, {0, 0, slice}, WGPUTextureAspect_All};
    api().CommandEncoderCopyTextureToTexture(encoder_.command(), &drawn, &place, &descriptor.size);
  }
}

void Blits::write_depth(const Buffer& from, const hal::TextureView& to, std::uint32_t layer) {
  const hal::Extent extent = to.texture->info.extent_of(to.info.first_mip);
  const WGPUBindGroupEntry input = {.binding = kDepths,
                                    .buffer = from.handle(),
                                    .size = std::uint64_t{extent[0]} * extent[1] * sizeof(float)};
  const auto target = part_of(to, layer, hal::ViewUse::attachment);
  draw("write_depth", {&input, 1}, {target.get(), WGPUTextureFormat_Depth32Float}, extent[0]);
}

void Blits::show(const hal::TextureView& from, WGPUTexture image, WGPUTextureFormat format,
                 bool encode) {
  const auto source = part_of(from, 0, hal::ViewUse::sampled);
  const Handle<WGPUTextureView> target(api().TextureCreateView(image, nullptr));
  const WGPUBindGroupEntry input = {.binding = kImage, .textureView = source.get()};
  draw("show", {&input, 1}, {target.get(), format}, encode ? 1 : 0);
}

}  // namespace plait::webgpu
