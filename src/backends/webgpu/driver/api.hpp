// The functions of webgpu.h, and owning handles to its objects. They are those of wgpu-native,
// which is loaded at run time, or in a browser those of browser/api.cpp.
#pragma once

#include <webgpu.h>
#include <wgpu.h>

#include <initializer_list>
#include <memory>
#include <string_view>
#include <type_traits>

namespace plait::webgpu {

#define PLAIT_WEBGPU_OBJECTS(X) \
  X(Adapter)                    \
  X(BindGroup)                  \
  X(BindGroupLayout)            \
  X(Buffer)                     \
  X(CommandBuffer)              \
  X(CommandEncoder)             \
  X(ComputePassEncoder)         \
  X(ComputePipeline)            \
  X(Device)                     \
  X(Instance)                   \
  X(PipelineLayout)             \
  X(QuerySet)                   \
  X(Queue)                      \
  X(RenderPassEncoder)          \
  X(RenderPipeline)             \
  X(Sampler)                    \
  X(ShaderModule)               \
  X(Surface)                    \
  X(Texture)                    \
  X(TextureView)

#define PLAIT_WEBGPU_FUNCTIONS(X)                 \
  X(AdapterGetInfo)                               \
  X(AdapterGetLimits)                             \
  X(AdapterHasFeature)                            \
  X(AdapterInfoFreeMembers)                       \
  X(AdapterRequestDevice)                         \
  X(BufferDestroy)                                \
  X(BufferGetConstMappedRange)                    \
  X(BufferMapAsync)                               \
  X(BufferUnmap)                                  \
  X(CommandEncoderBeginComputePass)               \
  X(CommandEncoderBeginRenderPass)                \
  X(CommandEncoderClearBuffer)                    \
  X(CommandEncoderCopyBufferToBuffer)             \
  X(CommandEncoderCopyBufferToTexture)            \
  X(CommandEncoderCopyTextureToBuffer)            \
  X(CommandEncoderCopyTextureToTexture)           \
  X(CommandEncoderFinish)                         \
  X(CommandEncoderResolveQuerySet)                \
  X(CommandEncoderWriteTimestamp)                 \
  X(ComputePassEncoderDispatchWorkgroups)         \
  X(ComputePassEncoderDispatchWorkgroupsIndirect) \
  X(ComputePassEncoderEnd)                        \
  X(ComputePassEncoderSetBindGroup)               \
  X(ComputePassEncoderSetPipeline)                \
  X(ComputePassEncoderWriteTimestamp)             \
  X(CreateInstance)                               \
  X(DeviceCreateBindGroup)                        \
  X(DeviceCreateBindGroupLayout)                  \
  X(DeviceCreateBuffer)                           \
  X(DeviceCreateCommandEncoder)                   \
  X(DeviceCreateComputePipeline)                  \
  X(DeviceCreatePipelineLayout)                   \
  X(DeviceCreateQuerySet)                         \
  X(DeviceCreateRenderPipeline)                   \
  X(DeviceCreateSampler)                          \
  X(DeviceCreateShaderModuleTrusted)              \
  X(DeviceCreateTexture)                          \
  X(DeviceGetQueue)                               \
  X(DevicePoll)                                   \
  X(InstanceCreateSurface)                        \
  X(InstanceEnumerateAdapters)                    \
  X(QueueGetTimestampPeriod)                      \
  X(QueueOnSubmittedWorkDone)                     \
  X(QueueSubmit)                                  \
  X(QueueWriteBuffer)                             \
  X(QueueWriteTexture)                            \
  X(RenderPassEncoderDraw)                        \
  X(RenderPassEncoderDrawIndexed)                 \
  X(RenderPassEncoderEnd)                         \
  X(RenderPassEncoderMultiDrawIndexedIndirect)    \
  X(RenderPassEncoderMultiDrawIndirect)           \
  X(RenderPassEncoderSetBindGroup)                \
  X(RenderPassEncoderSetBlendConstant)            \
  X(RenderPassEncoderSetIndexBuffer)              \
  X(RenderPassEncoderSetPipeline)                 \
  X(RenderPassEncoderSetScissorRect)              \
  X(RenderPassEncoderSetStencilReference)         \
  X(RenderPassEncoderSetVertexBuffer)             \
  X(RenderPassEncoderSetViewport)                 \
  X(RenderPipelineGetBindGroupLayout)             \
  X(SurfaceCapabilitiesFreeMembers)               \
  X(SurfaceConfigure)                             \
  X(SurfaceGetCapabilities)                       \
  X(SurfaceGetCurrentTexture)                     \
  X(SurfacePresent)                               \
  X(TextureCreateView)                            \
  X(TextureDestroy)

/// Each member is the function of that name, less its "wgpu".
struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declarator.
#define PLAIT_DECLARE(Name) decltype(&wgpu##Name) Name = nullptr;
#define PLAIT_DECLARE_RELEASE(Object) PLAIT_DECLARE(Object##Release)
  PLAIT_WEBGPU_FUNCTIONS(PLAIT_DECLARE)
  PLAIT_WEBGPU_OBJECTS(PLAIT_DECLARE_RELEASE)
#undef PLAIT_DECLARE_RELEASE
#undef PLAIT_DECLARE
};

/// Loads the library on first use. Throws backend_unavailable.
const Api& api();

struct Release {
#define PLAIT_RELEASE(Object) \
  void operator()(WGPU##Object object) const { api().Object##Release(object); }
  PLAIT_WEBGPU_OBJECTS(PLAIT_RELEASE)
#undef PLAIT_RELEASE
};

template <class Object>
using Handle = std::unique_ptr<std::remove_pointer_t<Object>, Release>;

/// WebGPU's name for one of Plait's enumerators, from `names` in the order of those.
template <class Enum, class Name>
Name pick(Enum value, std::initializer_list<Name> names) {
  return names.begin()[static_cast<std::size_t>(value)];
}

inline WGPUStringView to_wgpu(std::string_view text) { return {text.data(), text.size()}; }

inline std::string_view from_wgpu(WGPUStringView text) {
  if (text.data == nullptr) return {};
  return text.length == WGPU_STRLEN ? text.data : std::string_view(text.data, text.length);
}

}  // namespace plait::webgpu
