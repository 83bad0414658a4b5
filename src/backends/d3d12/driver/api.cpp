#include "backends/d3d12/driver/api.hpp"

#include "base/error.hpp"
#include "os/library.hpp"

namespace plait::d3d12 {
namespace {

#ifdef _WIN32
constexpr const char* kRuntimeName = "d3d12.dll";
#else
constexpr const char* kRuntimeName = "libvkd3d-utils.so.1";
#endif

template <class Function>
Function* runtime_function(const char* name) {
  static const SharedLibrary& library = *new SharedLibrary("Direct3D 12", {kRuntimeName});
  Function* function = nullptr;
  library.bind(function, name);
  return function;
}

}  // namespace

HRESULT create_device(IUnknown* adapter, Com<ID3D12Device>& result) {
  using Create = HRESULT WINAPI(IUnknown*, D3D_FEATURE_LEVEL, REFIID, void**);
  void* made = nullptr;
  const HRESULT status = runtime_function<Create>("D3D12CreateDevice")(
      adapter, D3D_FEATURE_LEVEL_11_0, iid_of<ID3D12Device>(), &made);
  result.reset(SUCCEEDED(status) ? static_cast<ID3D12Device*>(made) : nullptr);
  return status;
}

HRESULT serialize(const D3D12_ROOT_SIGNATURE_DESC& desc, Com<ID3DBlob>& result) {
  using Serialize = HRESULT WINAPI(const D3D12_ROOT_SIGNATURE_DESC*, D3D_ROOT_SIGNATURE_VERSION,
                                   ID3DBlob**, ID3DBlob**);
  ID3DBlob* made = nullptr;
  // Version 1.0 promises nothing of what is bound, so it may change between runs of a list.
  const HRESULT status = runtime_function<Serialize>("D3D12SerializeRootSignature")(
      &desc, D3D_ROOT_SIGNATURE_VERSION_1_0, &made, nullptr);
  result.reset(made);
  return status;
}

#ifdef _WIN32
Com<IDXGIFactory2> create_factory() {
  static const SharedLibrary& library = *new SharedLibrary("DXGI", {"dxgi.dll"});
  decltype(&CreateDXGIFactory1) create = nullptr;
  library.bind(create, "CreateDXGIFactory1");
  void* made = nullptr;
  if (FAILED(create(iid_of<IDXGIFactory2>(), &made))) {
    fail(Errc::backend_unavailable, "DXGI cannot be started");
  }
  return Com<IDXGIFactory2>(static_cast<IDXGIFactory2*>(made));
}
#endif

}  // namespace plait::d3d12
