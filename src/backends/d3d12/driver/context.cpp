#include "backends/d3d12/driver/context.hpp"

#include <atomic>

#include "base/error.hpp"

namespace plait::d3d12 {

// A process has one native device for each adapter, which lasts while anything holds it.
Context::Context(const Adapter& adapter) : adapter_(adapter) {
  if (const HRESULT status = create_device(adapter.native.get(), device_); FAILED(status)) {
    fail(
        Errc::backend_unavailable,
        "Direct3D 12 cannot open {} (error {:#x}); if it has been lost, first drop every handle of "
        "the devices that were open on it",
        adapter.traits.info.adapter, static_cast<std::uint32_t>(status));
  }
  const D3D12_COMMAND_QUEUE_DESC desc = {.Type = D3D12_COMMAND_LIST_TYPE_DIRECT};
  queue_ = create<ID3D12CommandQueue>("make a queue", &ID3D12Device::CreateCommandQueue, &desc);
}

void Context::fail_as_lost() const {
  fail(Errc::device_lost, "Direct3D 12 has removed the device (reason {:#x})",
       static_cast<std::uint32_t>(device_->GetDeviceRemovedReason()));
}

void Context::check(HRESULT status, std::string_view what, Errc otherwise) const {
  if (SUCCEEDED(status)) return;
  if (FAILED(device_->GetDeviceRemovedReason())) fail_as_lost();
  fail(status == E_OUTOFMEMORY ? Errc::out_of_memory : otherwise,
       "Direct3D 12 could not {} (error {:#x})", what, static_cast<std::uint32_t>(status));
}

std::unique_ptr<Buffer> Context::create_buffer(Pool pool, std::uint64_t bytes) const {
  // These lie above the ids that the core gives to objects.
  static std::atomic<std::uint64_t> ids = std::uint64_t{1} << 63;
  // Upload and readback heaps go only one way, and neither can be bound as unordered.
  D3D12_HEAP_PROPERTIES heap = {D3D12_HEAP_TYPE_CUSTOM, D3D12_CPU_PAGE_PROPERTY_WRITE_BACK,
                                D3D12_MEMORY_POOL_L0};
  const bool uploads = pool == Pool::upload;
  if (pool != Pool::host) heap = {uploads ? D3D12_HEAP_TYPE_UPLOAD : D3D12_HEAP_TYPE_DEFAULT};
  const D3D12_RESOURCE_DESC desc = {
      .Dimension = D3D12_RESOURCE_DIMENSION_BUFFER,
      .Width = bytes,
      .Height = 1,
      .DepthOrArraySize = 1,
      .MipLevels = 1,
      .SampleDesc = {1, 0},
      .Layout = D3D12_TEXTURE_LAYOUT_ROW_MAJOR,
      .Flags = uploads ? D3D12_RESOURCE_FLAG_NONE : D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS};
  auto buffer = std::make_unique<Buffer>();
  // A size that is past the driver's limit is an invalid argument to it.
  check(receive(buffer->native, device_.get(), &ID3D12Device::CreateCommittedResource, &heap,
                D3D12_HEAP_FLAG_NONE, &desc,
                uploads ? D3D12_RESOURCE_STATE_GENERIC_READ : D3D12_RESOURCE_STATE_COMMON, nullptr),
        "make a buffer", Errc::out_of_memory);
  if (pool != Pool::device) {
    void* host = nullptr;
    const D3D12_RANGE nothing = {};
    check(buffer->native->Map(0, uploads ? &nothing : nullptr, &host), "map a buffer");
    buffer->host = static_cast<std::byte*>(host);
  }
  buffer->bytes = bytes;
  buffer->address = buffer->native->GetGPUVirtualAddress();
  buffer->id = ids++;
  return buffer;
}

ID3D12RootSignature* Context::root_signature(const D3D12_ROOT_SIGNATURE_DESC& desc) const {
  Com<ID3DBlob> blob;
  check(serialize(desc, blob), "describe a root signature", Errc::unsupported);
  const std::string bytes(static_cast<const char*>(blob->GetBufferPointer()),
                          blob->GetBufferSize());
  const std::lock_guard lock(mutex_);
  Com<ID3D12RootSignature>& known = root_signatures_[bytes];
  if (!known) {
    known = create<ID3D12RootSignature>("make a root signature", &ID3D12Device::CreateRootSignature,
                                        0U, bytes.data(), bytes.size());
  }
  return known.get();
}

ID3D12CommandSignature* Context::indirect(D3D12_INDIRECT_ARGUMENT_TYPE type, UINT stride) const {
  const std::lock_guard lock(mutex_);
  Com<ID3D12CommandSignature>& known = command_signatures_[type];
  if (!known) {
    const D3D12_INDIRECT_ARGUMENT_DESC argument = {type};
    const D3D12_COMMAND_SIGNATURE_DESC desc = {stride, 1, &argument};
    known = create<ID3D12CommandSignature>("make a command signature",
                                           &ID3D12Device::CreateCommandSignature, &desc, nullptr);
  }
  return known.get();
}

}  // namespace plait::d3d12
