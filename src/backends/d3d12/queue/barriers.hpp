// The states of the resources in one command list while it is recorded.
//
// No list relies on promotion, and each leaves every texture at rest. Buffers decay to the common
// state, and Direct3D ends one call of ExecuteCommandLists before it starts the next. So a list is
// right whatever has run before it, and can be run again.
#pragma once

#include <unordered_map>
#include <vector>

#include "backends/d3d12/driver/resources.hpp"

namespace plait::d3d12 {

class Barriers {
 public:
  // These three take effect at the next flush. Until then a resource is needed in only one state.
  void need(const Buffer& buffer, D3D12_RESOURCE_STATES state);
  void need(const Texture& texture, const hal::ViewInfo& part, D3D12_RESOURCE_STATES state);
  void need(const hal::TextureView& view, D3D12_RESOURCE_STATES state) {
    need(texture_of(view), view.info, state);
  }
  /// Later unordered accesses wait for all earlier ones.
  void order_accesses() { orders_accesses_ = true; }
  void put_textures_to_rest();

  /// Makes one call of ResourceBarrier, if there is anything to do.
  void flush(ID3D12GraphicsCommandList& list);

 private:
  void add(ID3D12Resource* resource, UINT subresource, D3D12_RESOURCE_STATES from,
           D3D12_RESOURCE_STATES to);

  std::unordered_map<const Buffer*, D3D12_RESOURCE_STATES> buffers_;
  std::unordered_map<const Texture*, std::vector<D3D12_RESOURCE_STATES>> textures_;
  std::vector<D3D12_RESOURCE_BARRIER> pending_;
  bool orders_accesses_ = false;
};

}  // namespace plait::d3d12
