// What the baselines on wgpu-native share. Failures are thrown as std::runtime_error.
#pragma once

#include <webgpu.h>
#include <wgpu.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace plait::bench {

template <class Object>
using Owned = std::unique_ptr<std::remove_pointer_t<Object>, void (*)(Object)>;

template <class Object>
Owned<Object> own(Object object, void (*release)(Object)) {
  return {object, release};
}

class WgpuDevice {
 public:
  /// `adapter` is the DeviceInfo::adapter of a Vulkan or WebGPU device that is open, so that both
  /// sides run on the same one. It gets immediates, if it is to have any bytes of them.
  explicit WgpuDevice(std::string_view adapter, std::uint32_t immediate_bytes = 0);

  WGPUDevice get() const { return device_.get(); }
  WGPUQueue queue() const { return queue_.get(); }
  Owned<WGPUShaderModule> compile(std::string_view wgsl) const;
  Owned<WGPUBuffer> buffer(WGPUBufferUsage usage, std::size_t bytes) const;
  void submit_and_wait(const std::function<void(WGPUCommandEncoder)>& encode) const;

  using Copy = std::function<void(WGPUCommandEncoder, WGPUBuffer)>;
  /// What `copy` puts in the buffer that it is given.
  template <class T>
  std::vector<T> read(std::size_t count, const Copy& copy) const {
    std::vector<T> values(count);
    read_bytes(std::as_writable_bytes(std::span(values)), copy);
    return values;
  }

 private:
  void read_bytes(std::span<std::byte> to, const Copy& copy) const;

  Owned<WGPUDevice> device_;
  Owned<WGPUQueue> queue_;
};

}  // namespace plait::bench
