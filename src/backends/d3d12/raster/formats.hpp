#pragma once

#include <plait/format.hpp>

#include "backends/d3d12/driver/context.hpp"

namespace plait::d3d12 {

/// For an attachment, a storage texture or a vertex attribute.
DXGI_FORMAT native_format(Format format);
/// These two differ from that only for depth, whose texture must be typeless to be sampled.
DXGI_FORMAT stored_format(Format format);
DXGI_FORMAT sampled_format(Format format);

FormatSupport support_of(const Context& context, Format format);
/// Whether a shader can read it from a storage texture.
bool can_be_loaded(const Context& context, Format format);

inline D3D12_COMPARISON_FUNC native_comparison(Compare compare) {
  return static_cast<D3D12_COMPARISON_FUNC>(D3D12_COMPARISON_FUNC_NEVER +
                                            static_cast<int>(compare));
}

}  // namespace plait::d3d12
