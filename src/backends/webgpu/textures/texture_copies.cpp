#include "backends/webgpu/textures/texture_copies.hpp"

#include <algorithm>

#include "base/math.hpp"
#include "base/sizes.hpp"

namespace plait::webgpu {
namespace {

constexpr std::uint64_t kRowAlignment = 256;

// Whole rows of a copy: some of one slice, or all of several. A layer counts as a slice.
struct Piece {
  std::uint32_t row, rows, slice, slices;
};

class TextureCopy {
 public:
  TextureCopy(Encoder& encoder, Transfers& transfers, const hal::TextureTransfer& copy)
      : encoder_(encoder),
        transfers_(transfers),
        copy_(copy),
        from_(view_in(copy.from)),
        to_(view_in(copy.to)),
        view_(from_ != nullptr ? *from_ : *to_),
        format_(info_of(view_.texture->info.format)),
        whole_{0, copy.extent[1], 0, copy.extent[2] * view_.info.layers},
        row_bytes_(std::uint64_t{copy.extent[0]} * format_.bytes),
        pitch_(round_up(row_bytes_, kRowAlignment)) {}

  void between_textures() {
    auto source = texels(*from_, copy_.from_origin, whole_);
    auto target = texels(*to_, copy_.to_origin, whole_);
    source.aspect = target.aspect = WGPUTextureAspect_All;
    const WGPUExtent3D size = size_of(whole_);
    api().CommandEncoderCopyTextureToTexture(encoder_.command(), &source, &target, &size);
  }

  void from_bytes(const hal::Binding& from) {
    if (from.memory->host != nullptr && from.bytes >= Encoder::kDirectWriteBytes) {
      return encoder_.write({from.memory->host + from.offset, to_size(from.bytes)},
                            {0, low(row_bytes_), whole_.rows},
                            texels(*to_, copy_.to_origin, whole_), size_of(whole_));
    }
    if (suits(from)) return write(*range_of(from).buffer, from.offset, whole_);
    for_each_piece([&](const Piece& piece, const Buffer& scratch) {
      transfers_.copy(side_of(from), {&scratch}, runs(piece, true));
      write(scratch, 0, piece);
    });
  }

  void depth_from_bytes(const hal::Binding& from, Blits& blits) {
    const std::uint64_t bytes = row_bytes_ * whole_.rows;
    const Buffer& scratch = encoder_.scratch(Encoder::kTexels, bytes);
    for (std::uint32_t layer = 0; layer < whole_.slices; ++layer) {
      transfers_.copy(side_of(from), {&scratch}, {.from = layer * bytes, .run = bytes});
      blits.write_depth(scratch, *to_, layer);
    }
  }

  void to_bytes(const hal::Binding& to) {
    if (suits(to)) return read(whole_, *range_of(to).buffer, to.offset);
    for_each_piece([&](const Piece& piece, const Buffer& scratch) {
      read(piece, scratch, 0);
      transfers_.copy({&scratch}, side_of(to), runs(piece, false));
    });
  }

 private:
  static std::uint32_t low(std::uint64_t value) { return static_cast<std::uint32_t>(value); }

  bool suits(const hal::Binding& bytes) const {
    return bytes.memory->host == nullptr && row_bytes_ == pitch_;
  }

  // WebGPU copies depth only in whole layers.
  template <class Visit>
  void for_each_piece(const Visit& visit) {
    const std::uint32_t fit = low(std::max<std::uint64_t>(Encoder::kStagedBytes / pitch_, 1));
    const std::uint32_t rows = format_.depth ? whole_.rows : std::min(fit, whole_.rows);
    const std::uint32_t slices = std::clamp(fit / whole_.rows, 1U, whole_.slices);
    const Buffer& scratch = encoder_.scratch(Encoder::kTexels, pitch_ * rows * slices);
    for (std::uint32_t slice = 0; slice < whole_.slices; slice += slices) {
      for (std::uint32_t row = 0; row < whole_.rows; row += rows) {
        visit(Piece{row, std::min(rows, whole_.rows - row), slice,
                    std::min(slices, whole_.slices - slice)},
              scratch);
      }
    }
  }

  // The transfer of a piece between the packed bytes and the scratch buffer.
  hal::Transfer runs(const Piece& piece, bool from_packed) const {
    const std::uint64_t rows = std::uint64_t{piece.rows} * piece.slices;
    hal::Transfer transfer = {
        .from = (std::uint64_t{piece.slice} * whole_.rows + piece.row) * row_bytes_,
        .run = row_bytes_ * rows};
    if (row_bytes_ != pitch_ && rows > 1) {
      transfer.run = row_bytes_;
      transfer.rank = 1;
      transfer.extent[0] = rows;
      transfer.from_stride[0] = static_cast<std::int64_t>(row_bytes_);
      transfer.to_stride[0] = static_cast<std::int64_t>(pitch_);
    }
    if (!from_packed) {
      std::swap(transfer.from, transfer.to);
      std::swap(transfer.from_stride, transfer.to_stride);
    }
    return transfer;
  }

  WGPUTexelCopyTextureInfo texels(const hal::TextureView& view, const hal::Extent& origin,
                                  const Piece& piece) const {
    return {texture_of(view).native.get(),
            view.info.first_mip,
            {origin[0], origin[1] + piece.row, origin[2] + view.info.first_layer + piece.slice},
            format_.stencil ? WGPUTextureAspect_DepthOnly : WGPUTextureAspect_All};
  }

  WGPUExtent3D size_of(const Piece& piece) const {
    return {copy_.extent[0], piece.rows, piece.slices};
  }

  void read(const Piece& piece, const Buffer& to, std::uint64_t offset) {
    const WGPUTexelCopyTextureInfo source = texels(*from_, copy_.from_origin, piece);
    const WGPUTexelCopyBufferInfo target = {{offset, low(pitch_), piece.rows}, to.handle()};
    const WGPUExtent3D size = size_of(piece);
    api().CommandEncoderCopyTextureToBuffer(encoder_.command(), &source, &target, &size);
  }

  void write(const Buffer& from, std::uint64_t offset, const Piece& piece) {
    const WGPUTexelCopyBufferInfo source = {{offset, low(pitch_), piece.rows}, from.handle()};
    const WGPUTexelCopyTextureInfo target = texels(*to_, copy_.to_origin, piece);
    const WGPUExtent3D size = size_of(piece);
    api().CommandEncoderCopyBufferToTexture(encoder_.command(), &source, &target, &size);
  }

  Encoder& encoder_;
  Transfers& transfers_;
  const hal::TextureTransfer& copy_;
  const hal::TextureView *from_, *to_;
  const hal::TextureView& view_;  // The side of the copy that is a texture.
  const FormatInfo& format_;
  Piece whole_;
  std::uint64_t row_bytes_, pitch_;
};

}  // namespace

// WebGPU zeroes a texture just before its first use. wgpu 29 does not count a copy into a volume as
// a use if it starts past slice 0, and later zeroes what the copy wrote. So this reads a volume
// first.
void clear_texture(Encoder& encoder, const hal::TextureView& whole) {
  if (whole.texture->info.dimension != Dimension::d3) return;
  const WGPUTexelCopyBufferInfo target = {
      {0, kRowAlignment, 1}, encoder.scratch(Encoder::kTexels, kRowAlignment).handle()};
  const WGPUExtent3D texel = {1, 1, 1};
  for (std::uint32_t mip = 0; mip < whole.info.mips; ++mip) {
    const WGPUTexelCopyTextureInfo source = {
        texture_of(whole).native.get(), mip, {}, WGPUTextureAspect_All};
    api().CommandEncoderCopyTextureToBuffer(encoder.command(), &source, &target, &texel);
  }
}

void copy_texture(Encoder& encoder, Transfers& transfers, Blits& blits, const hal::Batch& batch,
                  const hal::Command& command) {
  const hal::TextureTransfer& data = texture_transfer_of(batch, command);
  const auto bindings = batch.bindings(command);
  const hal::TextureView* to = view_in(data.to);
  TextureCopy copy(encoder, transfers, data);
  if (to == nullptr) return copy.to_bytes(bindings[1]);
  if (view_in(data.from) != nullptr) return copy.between_textures();
  if (to->texture->info.format != Format::depth32_float) return copy.from_bytes(bindings[0]);
  copy.depth_from_bytes(bindings[0], blits);
}

}  // namespace plait::webgpu
