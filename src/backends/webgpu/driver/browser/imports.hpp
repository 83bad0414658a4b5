// The functions of webgpu.js. A handle is an object's place in a table there.
#pragma once

#include <webgpu.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>

extern "C" {

/// Zero while there is no device. Otherwise it rises whenever a lost one has been replaced.
std::uint32_t plait_gpu_generation();
/// Null unless the browser is being asked for a device. It is woken with the answer.
const void* plait_gpu_request();
char* plait_gpu_absence();  ///< Why there is no device.
bool plait_gpu_has_feature(const char* name);
double plait_gpu_limit(const char* name);
char* plait_gpu_info(const char* name);  ///< Of GPUAdapterInfo, as text. Empty if it is missing.

/// Each call gives another handle, with errors of its own, to the page's one GPUDevice.
WGPUDevice plait_gpu_open(void (*lost)(void* user, char* reason), void* user);
WGPUQueue plait_gpu_queue(WGPUDevice device);
void plait_gpu_release(void* object);

/// Calls a method with the JSON array `arguments`, where "#7" stands for handle 7 and null for a
/// member that is left out. Returns a handle to its result, if it has one. If it throws, `*thrown`
/// gets the message.
void* plait_gpu_call(void* object, const char* method, const char* arguments, char** thrown);
WGPUShaderModule plait_gpu_compile(WGPUDevice device, const char* code, std::size_t bytes);

// Callbacks come in the order of these calls, and not after the device's handle is released.
using PlaitAnswer = void (*)(void* user, char* failure);
void plait_gpu_map(WGPUBuffer buffer, std::size_t bytes, PlaitAnswer mapped, void* user);
void plait_gpu_when_idle(WGPUQueue queue, PlaitAnswer done, void* user);
void plait_gpu_note_calls(WGPUDevice device, int code, const char* action, std::size_t bytes);
/// `judged` gets the first error that the noted calls had since the last time: in running commands,
/// or else in making objects. It comes even after the release. A negative code is out_of_memory.
void plait_gpu_judge(WGPUDevice device, bool of_commands,
                     void (*judged)(void* user, int code, char* message), void* user);

void plait_gpu_read_mapped(WGPUBuffer buffer, void* to, std::size_t bytes);
void plait_gpu_write_buffer(WGPUQueue queue, WGPUBuffer buffer, double offset, const void* from,
                            std::size_t bytes);
void plait_gpu_write_texture(WGPUQueue queue, const char* arguments, const void* from,
                             std::size_t bytes);

// These are called too often to go through JSON.
WGPUCommandEncoder plait_gpu_encoder(WGPUDevice device);
WGPUComputePassEncoder plait_gpu_begin_compute(WGPUCommandEncoder encoder);
WGPUCommandBuffer plait_gpu_finish(WGPUCommandEncoder encoder);
void plait_gpu_submit(WGPUQueue queue, WGPUCommandBuffer commands);
void plait_gpu_copy(WGPUCommandEncoder encoder, WGPUBuffer from, double from_offset, WGPUBuffer to,
                    double to_offset, double bytes);
void plait_gpu_set_pipeline(void* pass, void* pipeline);
void plait_gpu_set_group(void* pass, std::uint32_t index, WGPUBindGroup group, std::size_t count,
                         const std::uint32_t* offsets);
void plait_gpu_dispatch(WGPUComputePassEncoder pass, std::uint32_t x, std::uint32_t y,
                        std::uint32_t z);
void plait_gpu_dispatch_indirect(WGPUComputePassEncoder pass, WGPUBuffer counts, double offset);
void plait_gpu_set_vertices(WGPURenderPassEncoder pass, std::uint32_t slot, WGPUBuffer buffer,
                            double offset, double bytes);
void plait_gpu_set_indices(WGPURenderPassEncoder pass, WGPUBuffer buffer, bool wide, double offset,
                           double bytes);
void plait_gpu_draw(WGPURenderPassEncoder pass, std::uint32_t count, std::uint32_t instances,
                    std::uint32_t first, std::uint32_t first_instance);
void plait_gpu_draw_indexed(WGPURenderPassEncoder pass, std::uint32_t count,
                            std::uint32_t instances, std::uint32_t first, std::int32_t base_vertex,
                            std::uint32_t first_instance);
void plait_gpu_draw_indirect(WGPURenderPassEncoder pass, bool indexed, WGPUBuffer counts,
                             double offset, std::uint32_t draws);
void plait_gpu_end(void* pass);

bool plait_canvas_exists(const char* selector);
WGPUSurface plait_canvas_open(WGPUDevice device, const char* selector);  ///< Null if it cannot be.
bool plait_canvas_is_bgra();
std::uint32_t plait_canvas_width(WGPUSurface canvas);
std::uint32_t plait_canvas_height(WGPUSurface canvas);
WGPUTexture plait_canvas_image(WGPUSurface canvas);  ///< Null if it has no pixels.
/// It has a frame until the page is next drawn. Then its handle is woken.
void plait_canvas_begin_frame(WGPUSurface canvas);
bool plait_canvas_has_frame(WGPUSurface canvas);
}

namespace plait::webgpu::browser {

/// Every `char*` that comes from these functions is the receiver's. Null gives an empty string.
inline std::string take_text(char* given) {
  const std::unique_ptr<char, decltype(&std::free)> own(given, &std::free);
  return own ? own.get() : "";
}

}  // namespace plait::webgpu::browser
