#include "backends/d3d12/raster/raster.hpp"

#include "backends/d3d12/raster/formats.hpp"
#include "backends/d3d12/raster/passes.hpp"
#include "backends/d3d12/raster/render_pipeline.hpp"
#include "backends/d3d12/raster/surface.hpp"
#include "backends/d3d12/raster/texture_copies.hpp"
#include "base/error.hpp"

namespace plait::d3d12 {

// Every device has those of feature level 11.0.
hal::RasterLimits Raster::limits() const {
  return {.extent_2d = D3D12_REQ_TEXTURE2D_U_OR_V_DIMENSION,
          .extent_3d = D3D12_REQ_TEXTURE3D_U_V_OR_W_DIMENSION,
          .extent_cube = D3D12_REQ_TEXTURECUBE_DIMENSION,
          .layers = D3D12_REQ_TEXTURE2D_ARRAY_AXIS_DIMENSION,
          .color_targets = D3D12_SIMULTANEOUS_RENDER_TARGET_COUNT,
          .vertex_buffers = 16,
          .vertex_attributes = 16,
          .vertex_stride = D3D12_REQ_MULTI_ELEMENT_STRUCTURE_SIZE_IN_BYTES};
}

FormatSupport Raster::support(Format format) const { return support_of(context_, format); }

std::unique_ptr<hal::Texture> Raster::create_texture(const hal::TextureInfo& info) try {
  return make_texture(context_, info);
} catch (const Error& error) {
  if (error.code() == Errc::out_of_memory) return nullptr;
  throw;
}

std::unique_ptr<hal::TextureView> Raster::create_view(hal::Texture& texture,
                                                      const hal::ViewInfo& info) {
  return make_view(context_, static_cast<const Texture&>(texture), info);
}

std::unique_ptr<hal::Object> Raster::create_sampler(const SamplerDesc& desc) {
  return make_sampler(desc);
}

std::unique_ptr<hal::Kernel> Raster::create_pipeline(const hal::RenderPipelineInfo& info) {
  return std::make_unique<RenderPipeline>(context_, info);
}

std::unique_ptr<hal::Surface> Raster::create_surface(const SurfaceDesc& desc) {
  return make_surface(context_, desc);
}

void Raster::encode(Encoder& encoder, std::uint32_t index) {
  const hal::Command& command = encoder.batch.commands[index];
  Blits& blits = blits_ ? *blits_ : blits_.emplace(context_);
  const auto from = [&] { return view_in(texture_transfer_of(encoder.batch, command).from); };
  const auto to = [&] { return view_in(texture_transfer_of(encoder.batch, command).to); };
  // The wait for the level before is no part of a command's time.
  if (encoder.list.ticks() != nullptr) encoder.flush_barriers();
  encoder.list.mark(index);
  switch (command.op) {
    case hal::Op::clear_texture:
      blits.zero(encoder, *to());
      break;
    case hal::Op::copy_texture:
      copy_texture(encoder, command);
      break;
    case hal::Op::downsample:
      blits.downsample(encoder, *from(), *to());
      break;
    case hal::Op::render:
      encode_pass(encoder, blits, index);
      break;
    case hal::Op::present:
      surface_of(encoder.batch, command).draw(encoder, blits, *from());
      break;
    default:
      fail(Errc::unsupported, "Direct3D 12 has no native commands");
  }
  encoder.list.mark(index);
}

}  // namespace plait::d3d12
