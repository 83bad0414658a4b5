// An open WebGPU device, its errors and its buffers.
//
// WebGPU reports errors through callbacks. wgpu-native runs them inside the call that failed, on
// its thread, so they are kept per thread until check() throws them. Error scopes would not do:
// all threads share one stack of those. A browser reports them later; see browser.hpp.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

#include <plait/error.hpp>
#include <plait/hal/device.hpp>

#include "backends/webgpu/driver/adapter.hpp"

namespace plait::webgpu {

class Context {
 public:
  explicit Context(const Adapter& adapter);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  const Adapter& adapter() const { return adapter_; }
  template <class Name>
  bool has(Name feature) const {
    return std::ranges::count(adapter_.features, static_cast<WGPUFeatureName>(feature)) != 0;
  }
  WGPUDevice device() const { return device_.get(); }
  WGPUQueue queue() const { return queue_.get(); }
  const WGPULimits& limits() const { return limits_; }
  std::uint64_t max_binding() const { return max_binding_; }

  /// Throws what this thread's calls have caused since the last check, saying that `action` failed:
  /// device_lost, out_of_memory, or else `code`. wgpu-native aborts the process if it is asked to
  /// submit invalid commands, or to submit or poll on a lost device, so check before both.
  void check(Errc code, std::string_view action) const;
  /// In a browser, throws what earlier checks could not know yet, if this code may wait for it.
  void await_errors() const;
  /// Whether check() would have thrown anything but device_lost. The error is forgotten.
  static bool refused();
  void lose(std::string_view reason);
  bool lost() const { return lost_; }

 private:
  const Adapter& adapter_;
  WGPULimits limits_;
  std::uint64_t max_binding_;
  mutable std::mutex reason_mutex_;
  std::string reason_;
  std::atomic<bool> lost_ = false;
  Handle<WGPUDevice> device_;
  Handle<WGPUQueue> queue_;
};

/// A WGPUBuffer. Submit the commands that use it before destroying it. Its memory is then freed
/// once they are done, even if a bind group still names it.
class Buffer {
 public:
  /// Any buffer can be copied to. Throws out_of_memory.
  Buffer(const Context& context, std::uint64_t bytes,
         WGPUBufferUsage usage = WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  WGPUBuffer handle() const { return handle_.get(); }
  std::uint64_t bytes() const { return bytes_; }
  /// WebGPU has no addresses, so this is invented. It is never reused, so caches can key on it.
  std::uint64_t address() const { return address_; }

 private:
  Handle<WGPUBuffer> handle_;
  std::uint64_t bytes_;
  std::uint64_t address_;
};

struct Range {
  const Buffer* buffer;
  std::uint64_t offset, bytes;

  friend auto operator<=>(const Range&, const Range&) = default;
};

inline bool overlap(const Range& a, const Range& b) {
  return a.buffer == b.buffer &&
         std::max(a.offset, b.offset) < std::min(a.offset + a.bytes, b.offset + b.bytes);
}

/// An allocation in Heap::device. Those in Heap::staging are plain host memory.
struct DeviceMemory : hal::Memory {
  std::unique_ptr<Buffer> buffer;
};

inline Range range_of(const hal::Binding& binding) {
  return {static_cast<const DeviceMemory*>(binding.memory)->buffer.get(), binding.offset,
          binding.bytes};
}

}  // namespace plait::webgpu
