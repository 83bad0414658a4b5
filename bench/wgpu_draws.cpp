#include "wgpu_draws.hpp"

#include <algorithm>
#include <cstring>
#include <string>

#include "wgpu_device.hpp"

namespace plait::bench {
namespace {

constexpr const char* kDrawShader = R"( sprite: Sprite;
struct Sprite { box: vec4f, color: vec4f }
@vertex fn place(@location(0) corner: vec2f) -> @builtin(position) vec4f {
  return vec4f(sprite.box.xy + corner * sprite.box.zw, 0, 1);
}
@fragment fn paint() -> @location(0) vec4f { return sprite.color; }
)";
constexpr WGPUTextureFormat kFormat = WGPUTextureFormat_RGBA8Unorm;
constexpr WGPUExtent3D kExtent = {Scene::kSize, Scene::kSize, 1};
constexpr std::uint32_t kSpriteBytes = sizeof(Scene::Sprite);

template <class Array>
Owned<WGPUBuffer> upload(const WgpuDevice& device, WGPUBufferUsage usage, const Array& values) {
  auto buffer = device.buffer(usage | WGPUBufferUsage_CopyDst, sizeof values);
  wgpuQueueWriteBuffer(device.queue(), buffer.get(), 0, values.data(), sizeof values);
  return buffer;
}

Owned<WGPUTexture> make_target(const WgpuDevice& device) {
  const WGPUTextureDescriptor descriptor = {
      .usage = WGPUTextureUsage_RenderAttachment | WGPUTextureUsage_CopySrc,
      .dimension = WGPUTextureDimension_2D,
      .size = kExtent,
      .format = kFormat,
      .mipLevelCount = 1,
      .sampleCount = 1};
  return own(wgpuDeviceCreateTexture(device.get(), &descriptor), wgpuTextureRelease);
}

Owned<WGPUBindGroupLayout> make_layout(const WgpuDevice& device) {
  const WGPUBindGroupLayoutEntry entry = {
      .visibility = WGPUShaderStage_Vertex | WGPUShaderStage_Fragment,
      .buffer = {nullptr, WGPUBufferBindingType_Uniform, 1, kSpriteBytes}};
  const WGPUBindGroupLayoutDescriptor descriptor = {nullptr, {}, 1, &entry};
  return own(wgpuDeviceCreateBindGroupLayout(device.get(), &descriptor),
             wgpuBindGroupLayoutRelease);
}

Owned<WGPUBindGroup> make_group(const WgpuDevice& device, WGPUBindGroupLayout layout,
                                WGPUBuffer sprites) {
  const WGPUBindGroupEntry entry = {.buffer = sprites, .size = kSpriteBytes};
  const WGPUBindGroupDescriptor descriptor = {nullptr, {}, layout, 1, &entry};
  return own(wgpuDeviceCreateBindGroup(device.get(), &descriptor), wgpuBindGroupRelease);
}

Owned<WGPURenderPipeline> make_pipeline(const WgpuDevice& device, WGPUBindGroupLayout group,
                                        bool immediates) {
  const auto module = device.compile(
      std::string(immediates ? "var<immediate>" : "@group(0) @binding(0) var<uniform>") +
      kDrawShader);
  const WGPUPipelineLayoutDescriptor groups = {
      nullptr, {}, immediates ? 0U : 1U, &group, immediates ? kSpriteBytes : 0};
  const auto layout =
      own(wgpuDeviceCreatePipelineLayout(device.get(), &groups), wgpuPipelineLayoutRelease);
  const WGPUVertexAttribute corner = {.format = WGPUVertexFormat_Float32x2};
  const WGPUVertexBufferLayout corners = {nullptr, WGPUVertexStepMode_Vertex, 8, 1, &corner};
  const WGPUColorTargetState color = {.format = kFormat, .writeMask = WGPUColorWriteMask_All};
  const WGPUFragmentState fragment = {.module = module.get(),
                                      .entryPoint = {"paint", WGPU_STRLEN},
                                      .targetCount = 1,
                                      .targets = &color};
  const WGPURenderPipelineDescriptor descriptor = {
      .layout = layout.get(),
      .vertex = {.module = module.get(),
                 .entryPoint = {"place", WGPU_STRLEN},
                 .bufferCount = 1,
                 .buffers = &corners},
      .primitive = {.topology = WGPUPrimitiveTopology_TriangleList},
      .multisample = {.count = 1, .mask = ~0U},
      .fragment = &fragment};
  return own(wgpuDeviceCreateRenderPipeline(device.get(), &descriptor), wgpuRenderPipelineRelease);
}

std::uint32_t sprite_stride(const WgpuDevice& device) {
  WGPULimits limits = {};
  wgpuDeviceGetLimits(device.get(), &limits);
  return std::max(limits.minUniformBufferOffsetAlignment, kSpriteBytes);
}

}  // namespace

struct WgpuDraws::State {
  State(std::string_view adapter, Arguments how)
      : immediates(how == Arguments::immediates), device(adapter, immediates ? kSpriteBytes : 0) {}

  void encode(WGPURenderPassEncoder pass, std::uint32_t frame) {
    wgpuRenderPassEncoderSetPipeline(pass, pipeline.get());
    wgpuRenderPassEncoderSetVertexBuffer(pass, 0, corners.get(), 0, WGPU_WHOLE_SIZE);
    wgpuRenderPassEncoderSetIndexBuffer(pass, indices.get(), WGPUIndexFormat_Uint16, 0,
                                        WGPU_WHOLE_SIZE);
    for (std::uint32_t draw = 0; draw < Scene::kDraws; ++draw) {
      const Scene::Sprite sprite = Scene::sprite(draw, frame);
      if (immediates) {
        wgpuRenderPassEncoderSetImmediates(pass, 0, &sprite, kSpriteBytes);
      } else {
        const std::uint32_t offset = draw * stride;
        std::memcpy(&staged[offset], &sprite, kSpriteBytes);
        wgpuRenderPassEncoderSetBindGroup(pass, 0, group.get(), 1, &offset);
      }
      wgpuRenderPassEncoderDrawIndexed(pass, Scene::kIndices.size(), 1, 0, 0, 0);
    }
    wgpuRenderPassEncoderEnd(pass);
    if (!immediates)
      wgpuQueueWriteBuffer(device.queue(), sprites.get(), 0, staged.data(), staged.size());
  }

  bool immediates;
  WgpuDevice device;
  std::uint32_t stride = sprite_stride(device);
  std::vector<std::byte> staged = std::vector<std::byte>(std::size_t{Scene::kDraws} * stride);
  Owned<WGPUBuffer> sprites =
      device.buffer(WGPUBufferUsage_Uniform | WGPUBufferUsage_CopyDst, staged.size());
  Owned<WGPUBuffer> corners = upload(device, WGPUBufferUsage_Vertex, Scene::kCorners);
  Owned<WGPUBuffer> indices = upload(device, WGPUBufferUsage_Index, Scene::kIndices);
  Owned<WGPUTexture> target = make_target(device);
  Owned<WGPUTextureView> view =
      own(wgpuTextureCreateView(target.get(), nullptr), wgpuTextureViewRelease);
  Owned<WGPUBindGroupLayout> layout = make_layout(device);
  Owned<WGPUBindGroup> group = make_group(device, layout.get(), sprites.get());
  Owned<WGPURenderPipeline> pipeline = make_pipeline(device, layout.get(), immediates);
};

WgpuDraws::WgpuDraws(std::string_view adapter, Arguments how)
    : state_(std::make_unique<State>(adapter, how)) {}

WgpuDraws::~WgpuDraws() = default;

void WgpuDraws::run(std::uint32_t frame) {
  state_->device.submit_and_wait([&](WGPUCommandEncoder encoder) {
    const WGPURenderPassColorAttachment color = {.view = state_->view.get(),
                                                 .depthSlice = WGPU_DEPTH_SLICE_UNDEFINED,
                                                 .loadOp = WGPULoadOp_Clear,
                                                 .storeOp = WGPUStoreOp_Store};
    const WGPURenderPassDescriptor descriptor = {.colorAttachmentCount = 1,
                                                 .colorAttachments = &color};
    const auto pass =
        own(wgpuCommandEncoderBeginRenderPass(encoder, &descriptor), wgpuRenderPassEncoderRelease);
    state_->encode(pass.get(), frame);
  });
}

std::vector<std::uint32_t> WgpuDraws::picture() const {
  const auto copy = [&](WGPUCommandEncoder encoder, WGPUBuffer results) {
    const WGPUTexelCopyTextureInfo from = {.texture = state_->target.get(),
                                           .aspect = WGPUTextureAspect_All};
    const WGPUTexelCopyBufferInfo to = {{0, 4 * Scene::kSize, Scene::kSize}, results};
    wgpuCommandEncoderCopyTextureToBuffer(encoder, &from, &to, &kExtent);
  };
  return state_->device.read<std::uint32_t>(std::size_t{Scene::kSize} * Scene::kSize, copy);
}

}  // namespace plait::bench
