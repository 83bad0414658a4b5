// What a browser's WebGPU does otherwise than wgpu-native. The functions are defined in browser/,
// and only where kInBrowser.
//
// It reports errors late, some time after the call. It refuses two writable bindings that overlap,
// even if the shader uses neither. And it takes a barrier only where it can prove that the whole
// group comes.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <plait/error.hpp>
#include <plait/hal/device.hpp>

#include "backends/webgpu/driver/api.hpp"
#include "os/page.hpp"

namespace plait::webgpu::browser {

/// If the calls since the last note turn out to have failed, a batch that uses what they made fails
/// with `code`, saying that `action` did.
void note_calls(WGPUDevice device, Errc code, std::string_view action);
/// Where this code may wait, it throws such an error now.
void await_errors(WGPUDevice device);
/// Ends when all that has been submitted has. Its `done` calls `finish` before it says so.
std::unique_ptr<hal::Fence> make_fence(WGPUDevice device, std::function<void()> finish);

/// A generated shader as a browser takes it.
std::string adapt_generated(std::string_view source, const hal::Signature& signature);

/// Whether the standard lets a texture be made so.
bool allows(WGPUTextureFormat format, WGPUTextureUsage usage, std::uint32_t samples);
/// Whether one shader may both load and store the format's texels.
bool allows_read_write(WGPUTextureFormat format);

}  // namespace plait::webgpu::browser
