#include "backends/d3d12/queue/barriers.hpp"

#include <algorithm>
#include <utility>

namespace plait::d3d12 {

void Barriers::add(ID3D12Resource* resource, UINT subresource, D3D12_RESOURCE_STATES from,
                   D3D12_RESOURCE_STATES to) {
  if (from == to) return;
  D3D12_RESOURCE_BARRIER barrier = {D3D12_RESOURCE_BARRIER_TYPE_TRANSITION};
  barrier.Transition = {resource, subresource, from, to};
  pending_.push_back(barrier);
}

void Barriers::need(const Buffer& buffer, D3D12_RESOURCE_STATES state) {
  auto& now = buffers_.try_emplace(&buffer, D3D12_RESOURCE_STATE_COMMON).first->second;
  add(buffer.native.get(), D3D12_RESOURCE_BARRIER_ALL_SUBRESOURCES, std::exchange(now, state),
      state);
}

void Barriers::need(const Texture& texture, const hal::ViewInfo& part,
                    D3D12_RESOURCE_STATES state) {
  const hal::TextureInfo& info = texture.info;
  auto& now = textures_[&texture];
  now.resize(texture.subresource(0, 0, texture.planes()), texture.rest);
  if (part.mips == info.mips && part.layers == info.layers &&
      std::ranges::adjacent_find(now, std::not_equal_to()) == now.end()) {
    add(texture.native.get(), D3D12_RESOURCE_BARRIER_ALL_SUBRESOURCES, now[0], state);
    std::ranges::fill(now, state);
    return;
  }
  for (UINT plane = 0; plane < texture.planes(); ++plane) {
    for (UINT layer = part.first_layer; layer < part.first_layer + part.layers; ++layer) {
      for (UINT mip = part.first_mip; mip < part.first_mip + part.mips; ++mip) {
        const UINT index = texture.subresource(mip, layer, plane);
        add(texture.native.get(), index, std::exchange(now[index], state), state);
      }
    }
  }
}

void Barriers::put_textures_to_rest() {
  for (const auto& [texture, states] : textures_) {
    need(*texture, {.mips = texture->info.mips, .layers = texture->info.layers}, texture->rest);
  }
}

void Barriers::flush(ID3D12GraphicsCommandList& list) {
  // With no resource it covers them all.
  if (std::exchange(orders_accesses_, false)) pending_.push_back({D3D12_RESOURCE_BARRIER_TYPE_UAV});
  if (pending_.empty()) return;
  list.ResourceBarrier(static_cast<UINT>(pending_.size()), pending_.data());
  pending_.clear();
}

}  // namespace plait::d3d12
