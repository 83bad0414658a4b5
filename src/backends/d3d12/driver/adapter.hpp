// The GPUs that Direct3D 12 offers, and what each can do.
#pragma once

#include <cstdint>
#include <vector>

#include <plait/hal/device.hpp>

#include "backends/d3d12/driver/api.hpp"

namespace plait::d3d12 {

/// Buffers are bound at multiples of this, and argument blocks must be.
inline constexpr std::uint64_t kBindingAlignment = D3D12_CONSTANT_BUFFER_DATA_PLACEMENT_ALIGNMENT;
/// Code finds its way in a buffer by signed offsets of 32 bits.
inline constexpr std::uint64_t kLargestWindow = std::uint64_t{1} << 31;

struct Adapter {
  bool is_lavapipe() const { return traits.info.adapter.starts_with("llvmpipe"); }

  Com<IUnknown> native;  ///< Null on Linux.
  hal::Traits traits = {};
};

/// Best first. Throws backend_unavailable rather than return none.
std::vector<Adapter> find_adapters();

/// The answer to a query, or zeroes if the runtime does not know it.
template <class Data>
Data feature_of(ID3D12Device& device, D3D12_FEATURE feature, Data data = {}) {
  return SUCCEEDED(device.CheckFeatureSupport(feature, &data, sizeof data)) ? data : Data{};
}

}  // namespace plait::d3d12
