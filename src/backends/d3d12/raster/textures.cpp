#include "backends/d3d12/raster/textures.hpp"

#include "backends/d3d12/raster/formats.hpp"

namespace plait::d3d12 {
namespace {

// Only the description of an array can start past the first layer.
bool needs_array(const hal::ViewInfo& part) {
  return part.first_layer != 0 || part.dimension == Dimension::d2_array ||
         part.dimension == Dimension::cube_array;
}

D3D12_UNORDERED_ACCESS_VIEW_DESC storage_view(const Texture& texture, const hal::ViewInfo& part) {
  D3D12_UNORDERED_ACCESS_VIEW_DESC desc = {native_format(texture.info.format)};
  if (part.dimension == Dimension::d3) {
    desc.ViewDimension = D3D12_UAV_DIMENSION_TEXTURE3D;
    desc.Texture3D = {part.first_mip, 0, texture.info.extent_of(part.first_mip)[2]};
  } else if (needs_array(part) || part.layers != 1) {
    desc.ViewDimension = D3D12_UAV_DIMENSION_TEXTURE2DARRAY;
    desc.Texture2DArray = {part.first_mip, part.first_layer, part.layers};
  } else {
    desc.ViewDimension = D3D12_UAV_DIMENSION_TEXTURE2D;
    desc.Texture2D = {part.first_mip};
  }
  return desc;
}

Com<ID3D12DescriptorHeap> host_heap(const Context& context, D3D12_DESCRIPTOR_HEAP_TYPE type,
                                    UINT length) {
  const D3D12_DESCRIPTOR_HEAP_DESC desc = {type, length};
  return context.create<ID3D12DescriptorHeap>("make a descriptor heap",
                                              &ID3D12Device::CreateDescriptorHeap, &desc);
}

}  // namespace

std::unique_ptr<Texture> make_texture(const Context& context, const hal::TextureInfo& info) {
  const bool volume = info.dimension == Dimension::d3;
  D3D12_RESOURCE_DESC desc = {
      .Dimension = volume ? D3D12_RESOURCE_DIMENSION_TEXTURE3D : D3D12_RESOURCE_DIMENSION_TEXTURE2D,
      .Width = info.extent[0],
      .Height = info.extent[1],
      .DepthOrArraySize = static_cast<UINT16>(volume ? info.extent[2] : info.layers),
      .MipLevels = static_cast<UINT16>(info.mips),
      .Format = stored_format(info.format),
      .SampleDesc = {info.samples, 0},
      .Flags = info_of(info.format).depth ? D3D12_RESOURCE_FLAG_ALLOW_DEPTH_STENCIL
                                          : D3D12_RESOURCE_FLAG_ALLOW_RENDER_TARGET};
  if (info.samples == 1 && support_of(context, info.format).storage) {
    desc.Flags = desc.Flags | D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS;
  }
  const D3D12_HEAP_PROPERTIES heap = {D3D12_HEAP_TYPE_DEFAULT};
  auto texture = std::make_unique<Texture>();
  context.check(receive(texture->native, &context.device(), &ID3D12Device::CreateCommittedResource,
                        &heap, D3D12_HEAP_FLAG_NONE, &desc, texture->rest, nullptr),
                "make a texture", Errc::out_of_memory);
  return texture;
}

D3D12_SHADER_RESOURCE_VIEW_DESC sampled_view(const Texture& texture, const hal::ViewInfo& part) {
  D3D12_SHADER_RESOURCE_VIEW_DESC desc = {
      .Format = sampled_format(texture.info.format),
      .Shader4ComponentMapping = D3D12_DEFAULT_SHADER_4_COMPONENT_MAPPING};
  const bool array = needs_array(part);
  const bool cube = part.dimension == Dimension::cube || part.dimension == Dimension::cube_array;
  if (part.dimension == Dimension::d3) {
    desc.ViewDimension = D3D12_SRV_DIMENSION_TEXTURE3D;
    desc.Texture3D = {part.first_mip, part.mips};
  } else if (texture.info.samples != 1) {
    desc.ViewDimension =
        array ? D3D12_SRV_DIMENSION_TEXTURE2DMSARRAY : D3D12_SRV_DIMENSION_TEXTURE2DMS;
    desc.Texture2DMSArray = {part.first_layer, part.layers};
  } else if (cube && array) {
    desc.ViewDimension = D3D12_SRV_DIMENSION_TEXTURECUBEARRAY;
    desc.TextureCubeArray = {part.first_mip, part.mips, part.first_layer, part.layers / 6};
  } else if (cube) {
    desc.ViewDimension = D3D12_SRV_DIMENSION_TEXTURECUBE;
    desc.TextureCube = {part.first_mip, part.mips};
  } else if (array) {
    desc.ViewDimension = D3D12_SRV_DIMENSION_TEXTURE2DARRAY;
    desc.Texture2DArray = {part.first_mip, part.mips, part.first_layer, part.layers};
  } else {
    desc.ViewDimension = D3D12_SRV_DIMENSION_TEXTURE2D;
    desc.Texture2D = {part.first_mip, part.mips};
  }
  return desc;
}

std::unique_ptr<View> make_view(const Context& context, const Texture& texture,
                                const hal::ViewInfo& info) {
  auto view = std::make_unique<View>();
  if (info.use == hal::ViewUse::sampled) view->sampled = sampled_view(texture, info);
  if (info.use == hal::ViewUse::storage) {
    view->storage = storage_view(texture, info);
    view->can_be_loaded = can_be_loaded(context, texture.info.format);
  }
  return view;
}

std::unique_ptr<Sampler> make_sampler(const SamplerDesc& desc) {
  const auto type = [&](std::optional<Filter> filter) {
    return filter.value_or(desc.filter) == Filter::linear ? D3D12_FILTER_TYPE_LINEAR
                                                          : D3D12_FILTER_TYPE_POINT;
  };
  const auto mode = [&](std::optional<Wrap> wrap) {
    constexpr std::array kModes = {D3D12_TEXTURE_ADDRESS_MODE_WRAP,
                                   D3D12_TEXTURE_ADDRESS_MODE_MIRROR,
                                   D3D12_TEXTURE_ADDRESS_MODE_CLAMP};
    return kModes.at(static_cast<std::size_t>(wrap.value_or(desc.wrap)));
  };
  const auto reduction =
      desc.compare ? D3D12_FILTER_REDUCTION_TYPE_COMPARISON : D3D12_FILTER_REDUCTION_TYPE_STANDARD;
  auto sampler = std::make_unique<Sampler>();
  sampler->desc = {.Filter = desc.anisotropy > 1 ? D3D12_ENCODE_ANISOTROPIC_FILTER(reduction)
                                                 : D3D12_ENCODE_BASIC_FILTER(
                                                       type(desc.min_filter), type(desc.filter),
                                                       type(desc.mip_filter), reduction),
                   .AddressU = mode(desc.wrap),
                   .AddressV = mode(desc.wrap_v),
                   .AddressW = mode(desc.wrap_w),
                   .MaxAnisotropy = desc.anisotropy,
                   .ComparisonFunc = native_comparison(desc.compare.value_or(Compare::never)),
                   .MinLOD = desc.min_lod,
                   .MaxLOD = desc.max_lod};
  return sampler;
}

Attachments::Attachments(const Context& context)
    : device_(context.device()),
      colors_(host_heap(context, D3D12_DESCRIPTOR_HEAP_TYPE_RTV, hal::kMaxColorTargets)),
      depths_(host_heap(context, D3D12_DESCRIPTOR_HEAP_TYPE_DSV, 1)) {}

D3D12_CPU_DESCRIPTOR_HANDLE Attachments::color(std::size_t index, const Texture& texture,
                                               const hal::ViewInfo& part) {
  D3D12_RENDER_TARGET_VIEW_DESC desc = {native_format(texture.info.format)};
  if (texture.info.dimension == Dimension::d3) {
    desc.ViewDimension = D3D12_RTV_DIMENSION_TEXTURE3D;
    desc.Texture3D = {part.first_mip, part.first_layer, part.layers};
  } else if (texture.info.samples != 1) {
    desc.ViewDimension = D3D12_RTV_DIMENSION_TEXTURE2DMSARRAY;
    desc.Texture2DMSArray = {part.first_layer, part.layers};
  } else {
    desc.ViewDimension = D3D12_RTV_DIMENSION_TEXTURE2DARRAY;
    desc.Texture2DArray = {part.first_mip, part.first_layer, part.layers};
  }
  D3D12_CPU_DESCRIPTOR_HANDLE place = colors_->GetCPUDescriptorHandleForHeapStart();
  place.ptr += index * device_.GetDescriptorHandleIncrementSize(D3D12_DESCRIPTOR_HEAP_TYPE_RTV);
  device_.CreateRenderTargetView(texture.native.get(), &desc, place);
  return place;
}

D3D12_CPU_DESCRIPTOR_HANDLE Attachments::depth(const Texture& texture, const hal::ViewInfo& part) {
  D3D12_DEPTH_STENCIL_VIEW_DESC desc = {native_format(texture.info.format)};
  if (texture.info.samples != 1) {
    desc.ViewDimension = D3D12_DSV_DIMENSION_TEXTURE2DMSARRAY;
    desc.Texture2DMSArray = {part.first_layer, part.layers};
  } else {
    desc.ViewDimension = D3D12_DSV_DIMENSION_TEXTURE2DARRAY;
    desc.Texture2DArray = {part.first_mip, part.first_layer, part.layers};
  }
  const D3D12_CPU_DESCRIPTOR_HANDLE place = depths_->GetCPUDescriptorHandleForHeapStart();
  device_.CreateDepthStencilView(texture.native.get(), &desc, place);
  return place;
}

}  // namespace plait::d3d12
