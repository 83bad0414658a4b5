#include "backends/d3d12/raster/texture_copies.hpp"

#include <algorithm>

#include "backends/d3d12/queue/compute.hpp"
#include "backends/d3d12/raster/formats.hpp"
#include "base/math.hpp"

namespace plait::d3d12 {
namespace {

constexpr std::uint64_t kScratchBytes = 8 << 20;
constexpr auto kCopySource = D3D12_RESOURCE_STATE_COPY_SOURCE;
constexpr auto kCopyTarget = D3D12_RESOURCE_STATE_COPY_DEST;

D3D12_TEXTURE_COPY_LOCATION location_in(const hal::TextureView& view, UINT layer, UINT plane = 0) {
  const Texture& texture = texture_of(view);
  D3D12_TEXTURE_COPY_LOCATION location = {texture.native.get(),
                                          D3D12_TEXTURE_COPY_TYPE_SUBRESOURCE_INDEX};
  location.SubresourceIndex =
      texture.subresource(view.info.first_mip, view.info.first_layer + layer, plane);
  return location;
}

D3D12_BOX box_at(const hal::Extent& origin, const hal::Extent& extent) {
  return {origin[0],
          origin[1],
          origin[2],
          origin[0] + extent[0],
          origin[1] + extent[1],
          origin[2] + extent[2]};
}

// A copy between a texture's texels and packed bytes, in either direction.
class TexelCopy {
 public:
  TexelCopy(Encoder& encoder, const hal::TextureView& view, const hal::Extent& origin,
            const hal::Extent& extent, bool uploads)
      : encoder_(encoder),
        view_(view),
        origin_(origin),
        extent_(extent),
        uploads_(uploads),
        format_(view.texture->info.format),
        row_bytes_(std::uint64_t{extent[0]} * info_of(format_).bytes),
        pitch_(round_up(row_bytes_, D3D12_TEXTURE_DATA_PITCH_ALIGNMENT)) {}

  // A slice is a layer, or one of a volume.
  void run(const Range& bytes) {
    constexpr std::uint64_t kAlignment = D3D12_TEXTURE_DATA_PLACEMENT_ALIGNMENT;
    const UINT height = extent_[1], slices = extent_[2] * view_.info.layers;
    const std::uint64_t slice_bytes = row_bytes_ * height;
    if (row_bytes_ == pitch_ && (bytes.offset | (slices > 1 ? slice_bytes : 0)) % kAlignment == 0) {
      return move_texels({0, height, 0, slices}, *bytes.buffer, bytes.offset, slice_bytes);
    }
    // Depth is copied only in whole layers.
    const auto fit = static_cast<UINT>(kScratchBytes / pitch_);
    const UINT rows = info_of(format_).depth ? height : std::min(fit, height);
    const UINT at_once = std::clamp(fit / (height + 1), 1U, slices);
    const std::uint64_t spacing = round_up(pitch_ * rows, kAlignment);
    const Buffer& scratch = encoder_.scratch(Shared::Scratch::texels, spacing * at_once);
    for (UINT slice = 0; slice < slices; slice += at_once) {
      for (UINT row = 0; row < height; row += rows) {
        const Piece piece = {row, std::min(rows, height - row), slice,
                             std::min(at_once, slices - slice)};
        hal::Transfer runs = {
            .from = bytes.offset + slice * slice_bytes + row * row_bytes_,
            .run = row_bytes_,
            .rank = 2,
            .extent = {piece.slices, piece.rows},
            .from_stride = {static_cast<std::int64_t>(slice_bytes),
                            static_cast<std::int64_t>(row_bytes_)},
            .to_stride = {static_cast<std::int64_t>(spacing), static_cast<std::int64_t>(pitch_)}};
        if (uploads_) copy_by_kernel(encoder_, *bytes.buffer, scratch, runs);
        move_texels(piece, scratch, 0, spacing);
        if (uploads_) continue;
        std::swap(runs.from, runs.to);
        std::swap(runs.from_stride, runs.to_stride);
        copy_by_kernel(encoder_, scratch, *bytes.buffer, runs);
      }
    }
  }

 private:
  struct Piece {
    UINT row, rows, slice, slices;
  };

  void move_texels(const Piece& piece, const Buffer& buffer, std::uint64_t offset,
                   std::uint64_t spacing) {
    encoder_.barriers.need(view_, uploads_ ? kCopyTarget : kCopySource);
    encoder_.barriers.need(buffer, uploads_ ? kCopySource : kCopyTarget);
    encoder_.flush_barriers();
    const bool volume = view_.texture->info.dimension == Dimension::d3;
    // The first plane of a format with stencil is a depth of 32 bits.
    const DXGI_FORMAT plane =
        stored_format(info_of(format_).stencil ? Format::depth32_float : format_);
    for (UINT slice = piece.slice; slice < piece.slice + piece.slices; ++slice, offset += spacing) {
      const D3D12_TEXTURE_COPY_LOCATION texels = location_in(view_, volume ? 0 : slice);
      D3D12_TEXTURE_COPY_LOCATION rows = {buffer.native.get(),
                                          D3D12_TEXTURE_COPY_TYPE_PLACED_FOOTPRINT};
      rows.PlacedFootprint = {offset,
                              {plane, extent_[0], piece.rows, 1, static_cast<UINT>(pitch_)}};
      const hal::Extent at = {origin_[0], origin_[1] + piece.row,
                              origin_[2] + (volume ? slice : 0)};
      const D3D12_BOX box = box_at(at, {extent_[0], piece.rows, 1});
      if (uploads_) {
        encoder_.native.CopyTextureRegion(&texels, at[0], at[1], at[2], &rows, nullptr);
      } else {
        encoder_.native.CopyTextureRegion(&rows, 0, 0, 0, &texels,
                                          info_of(format_).depth ? nullptr : &box);
      }
    }
  }

  Encoder& encoder_;
  const hal::TextureView& view_;
  hal::Extent origin_, extent_;
  bool uploads_;
  Format format_;
  std::uint64_t row_bytes_, pitch_;
};

bool share_a_subresource(const hal::TextureView& one, const hal::TextureView& other) {
  const hal::ViewInfo &a = one.info, &b = other.info;
  return one.texture == other.texture && a.first_mip == b.first_mip &&
         a.first_layer < b.first_layer + b.layers && b.first_layer < a.first_layer + a.layers;
}

}  // namespace

void copy_texture(Encoder& encoder, const hal::Command& command) {
  const hal::TextureTransfer& copy = texture_transfer_of(encoder.batch, command);
  const auto bindings = encoder.batch.bindings(command);
  const hal::TextureView *from = view_in(copy.from), *to = view_in(copy.to);
  const auto download = [&](const Range& bytes) {
    TexelCopy(encoder, *from, copy.from_origin, copy.extent, false).run(bytes);
  };
  const auto upload = [&](const Range& bytes) {
    TexelCopy(encoder, *to, copy.to_origin, copy.extent, true).run(bytes);
  };
  if (to == nullptr) return download(range_of(bindings[1]));
  if (from == nullptr) return upload(range_of(bindings[0]));

  const FormatInfo& format = info_of(from->texture->info.format);
  if (share_a_subresource(*from, *to)) {  // That cannot be in both states at once.
    const std::uint64_t texels = std::uint64_t{copy.extent[0]} * copy.extent[1] * copy.extent[2];
    const Range between = {
        &encoder.scratch(Shared::Scratch::written, texels * from->info.layers * format.bytes)};
    download(between);
    return upload(between);
  }
  encoder.barriers.need(*from, kCopySource);
  encoder.barriers.need(*to, kCopyTarget);
  encoder.flush_barriers();
  const D3D12_BOX box = box_at(copy.from_origin, copy.extent);
  const auto [x, y, z] = copy.to_origin;
  for (UINT plane = 0; plane < texture_of(*from).planes(); ++plane) {
    for (UINT layer = 0; layer < from->info.layers; ++layer) {
      const auto source = location_in(*from, layer, plane), target = location_in(*to, layer, plane);
      encoder.native.CopyTextureRegion(&target, x, y, z, &source, format.depth ? nullptr : &box);
    }
  }
}

}  // namespace plait::d3d12
