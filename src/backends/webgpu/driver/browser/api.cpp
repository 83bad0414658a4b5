// The functions of webgpu.h that the back end calls, on the page's WebGPU. Those for timestamps,
// window systems and instances stay null.
#include "backends/webgpu/driver/api.hpp"

#include <span>
#include <vector>

#include "backends/webgpu/driver/browser/adapter.hpp"
#include "backends/webgpu/driver/browser/descriptors.hpp"
#include "backends/webgpu/driver/browser/imports.hpp"
#include "base/error.hpp"

namespace plait::webgpu {
namespace {

using browser::json;

std::string json_list(std::initializer_list<std::string> elements) {
  std::string list;
  for (const std::string& element : elements) list += (list.empty() ? "" : ",") + element;
  return "[" + list + "]";
}

// JavaScript throws for what it cannot even pass on, such as a format that the device lacks.
template <class Result = void*>
Result call(void* object, const char* method, std::initializer_list<std::string> arguments = {}) {
  char* thrown = nullptr;
  void* result = plait_gpu_call(object, method, json_list(arguments).c_str(), &thrown);
  if (thrown != nullptr) fail(Errc::unsupported, "WebGPU refuses: {}", browser::take_text(thrown));
  return static_cast<Result>(result);
}

// JavaScript's numbers hold every offset and size exactly.
double number(std::uint64_t value) { return static_cast<double>(value); }

// Calls the callback of a WGPU...CallbackInfo that was made with `new`.
template <class Info, auto kSuccess, auto kFailure>
void answer(void* given, char* failure) {
  const std::unique_ptr<Info> info(static_cast<Info*>(given));
  const auto status = failure != nullptr ? kFailure : kSuccess;
  info->callback(status, to_wgpu(browser::take_text(failure)), info->userdata1, info->userdata2);
}

void bind_objects(Api& api) {
#define PLAIT_BIND_RELEASE(Object) \
  api.Object##Release = [](WGPU##Object object) { plait_gpu_release(object); };
  PLAIT_WEBGPU_OBJECTS(PLAIT_BIND_RELEASE)
#undef PLAIT_BIND_RELEASE
#define PLAIT_BIND_CREATE(Object)                                                                \
  api.DeviceCreate##Object = [](WGPUDevice device, const WGPU##Object##Descriptor* descriptor) { \
    return call<WGPU##Object>(device, "create" #Object, {json(*descriptor)});                    \
  };
  PLAIT_BIND_CREATE(BindGroup)
  PLAIT_BIND_CREATE(BindGroupLayout)
  PLAIT_BIND_CREATE(Buffer)
  PLAIT_BIND_CREATE(ComputePipeline)
  PLAIT_BIND_CREATE(PipelineLayout)
  PLAIT_BIND_CREATE(RenderPipeline)
  PLAIT_BIND_CREATE(Sampler)
  PLAIT_BIND_CREATE(Texture)
#undef PLAIT_BIND_CREATE
  api.DeviceCreateShaderModuleTrusted = [](WGPUDevice device,
                                           const WGPUShaderModuleDescriptor* module, auto) {
    const auto* source = reinterpret_cast<const WGPUShaderSourceWGSL*>(module->nextInChain);
    return plait_gpu_compile(device, source->code.data, source->code.length);
  };
  api.RenderPipelineGetBindGroupLayout = [](WGPURenderPipeline pipeline, std::uint32_t index) {
    return call<WGPUBindGroupLayout>(pipeline, "getBindGroupLayout", {json(index)});
  };
  api.TextureCreateView = [](WGPUTexture texture, const WGPUTextureViewDescriptor* view) {
    return call<WGPUTextureView>(texture, "createView", {view != nullptr ? json(*view) : "{}"});
  };
  api.TextureDestroy = [](WGPUTexture texture) { call(texture, "destroy"); };
  api.BufferDestroy = [](WGPUBuffer buffer) { call(buffer, "destroy"); };
}

// The back end maps a buffer from its start, only to read it, and one at a time.
void bind_mapping(Api& api) {
  static auto* const copy = new std::vector<std::byte>;
  api.BufferMapAsync = [](WGPUBuffer buffer, WGPUMapMode, std::size_t, std::size_t bytes,
                          WGPUBufferMapCallbackInfo info) {
    plait_gpu_map(buffer, bytes,
                  answer<decltype(info), WGPUMapAsyncStatus_Success, WGPUMapAsyncStatus_Error>,
                  new auto(info));
    return WGPUFuture{};
  };
  api.BufferGetConstMappedRange = [](WGPUBuffer buffer, std::size_t,
                                     std::size_t bytes) -> const void* {
    if (copy->size() < bytes) copy->resize(bytes);
    plait_gpu_read_mapped(buffer, copy->data(), bytes);
    return copy->data();
  };
  api.BufferUnmap = [](WGPUBuffer buffer) { call(buffer, "unmap"); };
}

void bind_queue(Api& api) {
  api.DeviceGetQueue = plait_gpu_queue;
  api.DevicePoll = [](WGPUDevice, WGPUBool, const WGPUSubmissionIndex*) -> WGPUBool { return 0; };
  api.QueueOnSubmittedWorkDone = [](WGPUQueue queue, WGPUQueueWorkDoneCallbackInfo info) {
    plait_gpu_when_idle(
        queue,
        answer<decltype(info), WGPUQueueWorkDoneStatus_Success, WGPUQueueWorkDoneStatus_Error>,
        new auto(info));
    return WGPUFuture{};
  };
  api.QueueSubmit = [](WGPUQueue queue, std::size_t count, const WGPUCommandBuffer* all) {
    for (WGPUCommandBuffer commands : std::span(all, count)) plait_gpu_submit(queue, commands);
  };
  api.QueueWriteBuffer = [](WGPUQueue queue, WGPUBuffer to, std::uint64_t offset, const void* from,
                            std::size_t bytes) {
    plait_gpu_write_buffer(queue, to, number(offset), from, bytes);
  };
  api.QueueWriteTexture = [](WGPUQueue queue, const auto* to, const void* from, std::size_t bytes,
                             const auto* layout, const auto* size) {
    const std::string arguments = json_list({json(*to), json(*layout), json(*size)});
    plait_gpu_write_texture(queue, arguments.c_str(), from, bytes);
  };
}

void bind_encoder(Api& api) {
  using Encoder = WGPUCommandEncoder;
  api.DeviceCreateCommandEncoder = [](WGPUDevice device, auto) {
    return plait_gpu_encoder(device);
  };
  api.CommandEncoderFinish = [](Encoder encoder, auto) { return plait_gpu_finish(encoder); };
  api.CommandEncoderClearBuffer = [](Encoder encoder, WGPUBuffer buffer, std::uint64_t offset,
                                     std::uint64_t bytes) {
    call(encoder, "clearBuffer", {json(buffer), json(number(offset)), json(number(bytes))});
  };
  api.CommandEncoderCopyBufferToBuffer = [](Encoder encoder, WGPUBuffer from, auto from_offset,
                                            WGPUBuffer to, auto to_offset, auto bytes) {
    plait_gpu_copy(encoder, from, number(from_offset), to, number(to_offset), number(bytes));
  };
#define PLAIT_BIND_COPY(Sides)                                                         \
  api.CommandEncoderCopy##Sides = [](Encoder encoder, auto from, auto to, auto size) { \
    call(encoder, "copy" #Sides, {json(*from), json(*to), json(*size)});               \
  };
  PLAIT_BIND_COPY(BufferToTexture)
  PLAIT_BIND_COPY(TextureToBuffer)
  PLAIT_BIND_COPY(TextureToTexture)
#undef PLAIT_BIND_COPY
}

constexpr auto kSetPipeline = [](auto pass, auto pipeline) {
  plait_gpu_set_pipeline(pass, pipeline);
};
constexpr auto kSetGroup = [](auto pass, auto... rest) { plait_gpu_set_group(pass, rest...); };
constexpr auto kEnd = [](auto pass) { plait_gpu_end(pass); };

void bind_compute_pass(Api& api) {
  api.CommandEncoderBeginComputePass = [](WGPUCommandEncoder encoder, auto) {
    return plait_gpu_begin_compute(encoder);
  };
  api.ComputePassEncoderSetPipeline = kSetPipeline;
  api.ComputePassEncoderSetBindGroup = kSetGroup;
  api.ComputePassEncoderDispatchWorkgroups = plait_gpu_dispatch;
  api.ComputePassEncoderDispatchWorkgroupsIndirect = [](auto pass, auto counts, auto offset) {
    plait_gpu_dispatch_indirect(pass, counts, number(offset));
  };
  api.ComputePassEncoderEnd = kEnd;
}

void bind_render_pass(Api& api) {
  using Pass = WGPURenderPassEncoder;
  api.CommandEncoderBeginRenderPass = [](WGPUCommandEncoder encoder, const auto* pass) {
    return call<Pass>(encoder, "beginRenderPass", {json(*pass)});
  };
  api.RenderPassEncoderSetPipeline = kSetPipeline;
  api.RenderPassEncoderSetBindGroup = kSetGroup;
  api.RenderPassEncoderSetVertexBuffer = [](Pass pass, auto slot, auto buffer, auto at,
                                            auto bytes) {
    plait_gpu_set_vertices(pass, slot, buffer, number(at), number(bytes));
  };
  api.RenderPassEncoderSetIndexBuffer = [](Pass pass, auto buffer, auto kind, auto at, auto bytes) {
    plait_gpu_set_indices(pass, buffer, kind == WGPUIndexFormat_Uint32, number(at), number(bytes));
  };
  api.RenderPassEncoderSetViewport = [](Pass pass, auto... box) {
    call(pass, "setViewport", {json(box)...});
  };
  api.RenderPassEncoderSetScissorRect = [](Pass pass, auto... box) {
    call(pass, "setScissorRect", {json(box)...});
  };
  api.RenderPassEncoderSetBlendConstant = [](Pass pass, const WGPUColor* color) {
    call(pass, "setBlendConstant", {json(*color)});
  };
  api.RenderPassEncoderSetStencilReference = [](Pass pass, std::uint32_t reference) {
    call(pass, "setStencilReference", {json(reference)});
  };
  api.RenderPassEncoderDraw = plait_gpu_draw;
  api.RenderPassEncoderDrawIndexed = plait_gpu_draw_indexed;
  api.RenderPassEncoderMultiDrawIndirect = [](Pass pass, auto counts, auto offset, auto draws) {
    plait_gpu_draw_indirect(pass, false, counts, number(offset), draws);
  };
  api.RenderPassEncoderMultiDrawIndexedIndirect = [](Pass pass, auto counts, auto at, auto draws) {
    plait_gpu_draw_indirect(pass, true, counts, number(at), draws);
  };
  api.RenderPassEncoderEnd = kEnd;
}

}  // namespace

const Api& api() {
  static const Api bound = [] {
    Api all;
    for (const auto bind : {bind_objects, bind_mapping, bind_queue, bind_encoder, bind_compute_pass,
                            bind_render_pass, browser::bind_adapter}) {
      bind(all);
    }
    return all;
  }();
  return bound;
}

}  // namespace plait::webgpu
