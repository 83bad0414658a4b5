// Direct3D 12's headers and entry points. On Linux they are vkd3d's, which serves for tests.
#pragma once

#include <memory>

#define WIDL_EXPLICIT_AGGREGATE_RETURNS  // Else GCC and MSVC disagree on how a struct is returned.
#ifdef _WIN32
#include <d3d12.h>
#include <dxgi1_6.h>
#else
#define NOMINMAX
// clang-format off: the second needs the first.
#include <vkd3d_windows.h>
#include <vkd3d_d3d12.h>
// clang-format on
#endif
// Plait has these names too.
#undef DrawState
#undef interface

namespace plait::d3d12 {

struct Release {
  void operator()(IUnknown* object) const { object->Release(); }
};
template <class T>
using Com = std::unique_ptr<T, Release>;

template <class T>
const IID& iid_of() {
#ifdef _WIN32
  return __uuidof(T);
#else
  return __vkd3d_uuidof<T>();
#endif
}

/// Calls `method` of `owner` with the arguments, and then the two by which COM returns an object.
template <class T, class Owner, class Method, class... Arguments>
HRESULT receive(Com<T>& result, Owner* owner, Method method, Arguments... arguments) {
  void* made = nullptr;
  const HRESULT status = (owner->*method)(arguments..., iid_of<T>(), &made);
  result.reset(SUCCEEDED(status) ? static_cast<T*>(made) : nullptr);
  return status;
}

// These load the library on first use, and throw backend_unavailable without it.

/// On Linux the adapter is null.
HRESULT create_device(IUnknown* adapter, Com<ID3D12Device>& result);
HRESULT serialize(const D3D12_ROOT_SIGNATURE_DESC& desc, Com<ID3DBlob>& result);
#ifdef _WIN32
Com<IDXGIFactory2> create_factory();
#endif

}  // namespace plait::d3d12
