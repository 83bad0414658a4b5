// One open device and its queue, and what is made on them. Thread-safe.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "backends/d3d12/driver/resources.hpp"

namespace plait::d3d12 {

enum class Pool : std::uint8_t {
  device,
  host,    ///< The host's cached memory, which kernels read and write too.
  upload,  ///< The host only writes it, and the device only reads it. It needs no barriers.
};

class Context {
 public:
  explicit Context(const Adapter& adapter);

  const Adapter& adapter() const { return adapter_; }
  ID3D12Device& device() const { return *device_; }
  ID3D12CommandQueue& queue() const { return *queue_; }

  /// Throws for a failure to do `what`: device_lost, out_of_memory, or else `otherwise`.
  void check(HRESULT status, std::string_view what, Errc otherwise = Errc::execution_failed) const;
  [[noreturn]] void fail_as_lost() const;

  /// Calls one of ID3D12Device's Create functions. Throws as check() does.
  template <class T, class Method, class... Arguments>
  Com<T> create(std::string_view what, Method method, Arguments... arguments) const {
    Com<T> made;
    check(receive(made, device_.get(), method, arguments...), what);
    return made;
  }

  /// Throws out_of_memory.
  std::unique_ptr<Buffer> create_buffer(Pool pool, std::uint64_t bytes) const;
  // Equal descriptions give one object, which lasts as long as the device.
  ID3D12RootSignature* root_signature(const D3D12_ROOT_SIGNATURE_DESC& desc) const;
  ID3D12CommandSignature* indirect(D3D12_INDIRECT_ARGUMENT_TYPE type, UINT stride) const;

 private:
  const Adapter& adapter_;
  Com<ID3D12Device> device_;
  Com<ID3D12CommandQueue> queue_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, Com<ID3D12RootSignature>> root_signatures_;
  mutable std::map<D3D12_INDIRECT_ARGUMENT_TYPE, Com<ID3D12CommandSignature>> command_signatures_;
};

}  // namespace plait::d3d12
