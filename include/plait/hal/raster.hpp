// The back-end contract for Feature::raster: textures, samplers, render pipelines and surfaces.
//
// The core has checked all of this against `limits` and `support`. An object is destroyed on any
// thread once no batch uses it, views before their texture, and all before the device.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <plait/hal/batch.hpp>
#include <plait/render.hpp>
#include <plait/surface.hpp>

namespace plait::hal {

using Extent = std::array<std::uint32_t, 3>;

struct TextureInfo {
  plait::Format format;
  Dimension dimension;
  Extent extent;  ///< Of level 0. Only a 3D texture has a depth other than 1.
  std::uint32_t layers, mips, samples;

  Extent extent_of(std::uint32_t mip) const {
    return {std::max(extent[0] >> mip, 1U), std::max(extent[1] >> mip, 1U),
            std::max(extent[2] >> mip, 1U)};
  }
};

/// It can be used in every way that its format's FormatSupport allows, but a 3D texture is never an
/// attachment, and a multisampled one is only an attachment or sampled.
struct Texture : Object {
  TextureInfo info = {};  ///< The core sets it.
};

/// A back end is not asked for a `transfer` view: that is a plain TextureView.
enum class ViewUse : std::uint8_t { sampled, storage, attachment, transfer };

struct ViewInfo {
  std::uint32_t first_mip, mips, first_layer, layers;  ///< Only a sampled view has several mips.
  Dimension dimension;
  ViewUse use;  ///< A sampled view of a format with stencil shows the depth.
  friend bool operator==(const ViewInfo&, const ViewInfo&) = default;
};

/// The core makes each once, and keeps it as long as the texture.
struct TextureView : Object {
  Texture* texture = nullptr;  ///< The core sets both.
  ViewInfo info = {};
};

/// Null for an attachment or a side of a copy that is not there.
inline const TextureView* view_in(const ObjectArgument& argument) {
  return static_cast<const TextureView*>(argument.object);
}

/// The data of Op::clear_texture, copy_texture, downsample and present. Views are
/// ViewUse::transfer. Bindings: from, if there is one, then to.
///
/// clear_texture: zeroes `to`, a whole texture. It is every texture's first use, and only that.
/// copy_texture: `extent` texels of one level, in each layer of the views. A side without a view is
///   its binding's bytes, of any heap: packed tightly, from a multiple of 4 and of the texel's
///   size. Two views have one format and as many layers, and share no texel. Nothing is
///   multisampled. Only the depth of depth32_float_stencil8 goes to a buffer, and none comes from
///   one. Depth formats are copied whole.
/// downsample: fills `to` by sampling `from`, the level before, at its texels' centres with a
///   linear filter. The format is a colour that is `filtered` and `rendered`. It may be 3D.
/// present: `to` holds a Surface. See there.
struct TextureTransfer {
  ObjectArgument from, to;
  Extent from_origin, to_origin, extent;
};

struct RenderPipelineInfo {
  struct Attribute {
    std::uint32_t location, buffer, offset;
    plait::Format format;
  };
  struct VertexBuffer {
    std::uint32_t stride;
    bool per_instance;
  };

  /// Linked: they have one argument block, and their locations agree. `fragment` may be null.
  std::shared_ptr<const Artifact> vertex, fragment;
  std::vector<VertexBuffer> vertex_buffers;
  std::vector<Attribute> attributes;  ///< One for each input of `vertex`.
  /// A target that the fragment shader does not write has no bit in its mask. The factors of min
  /// and max are `one`.
  std::vector<ColorTarget> targets;
  std::optional<DepthTarget> depth;  ///< Its `back_stencil` is set.
  Topology topology;
  Cull cull;
  bool front_clockwise, alpha_to_coverage;
  std::uint32_t samples;
};

/// What holds for a run of draws. It has no padding.
struct DrawState {
  Viewport viewport;
  std::array<std::uint32_t, 4> scissor;  ///< x, y, width, height: within the pass, perhaps empty.
  std::array<float, 4> blend_constant;
  std::uint32_t stencil_reference;
};

/// It has no padding, and none of the draw's arguments. `count` or `instances` may be zero, and the
/// bindings of `geometry` are then perhaps empty.
struct DrawCall {
  const Kernel* pipeline;  ///< What Raster::create_pipeline made.
  std::uint32_t block;     ///< Its argument block, from the start of the command's data.
  std::uint32_t state;     ///< An index into Pass::states.
  /// Indices into the command's bindings. From `geometry` come each vertex buffer, the indices and
  /// the indirect counts; neighbouring draws with the same ones share them. Each starts at a
  /// multiple of 4, or 2 for u16 indices. From `arguments` come the parameters that are no values.
  std::uint32_t geometry, arguments;
  std::uint32_t count;  ///< Vertices, indices or, if `indirect`, packed (Indexed)DrawCounts.
  std::uint32_t instances, first, first_instance;
  std::int32_t base_vertex;
  std::uint16_t index_bytes;  ///< 0, 2 or 4.
  std::uint16_t indirect;
};

inline constexpr std::size_t kMaxColorTargets = 8;

/// The start of Op::render's data. The draws' argument blocks follow it without gaps, then the
/// draws, then the states. Bindings: the attachments, then those of the draws. No draw uses an
/// attachment, or uses what another writes. Vertex shaders write nothing.
struct alignas(16) Pass {
  struct Color {
    ObjectArgument view, resolve;  ///< ViewUse::attachment. Each is stored at the end.
    ClearColor clear_color;
    bool clear;
  };

  std::array<Color, kMaxColorTargets> colors;
  ObjectArgument depth;
  std::uint32_t color_count, width, height, samples;
  float depth_value;
  std::uint32_t stencil_value;
  bool clear_depth, clear_stencil;
  std::uint32_t draws_at, draw_count, states_at, state_count;

  const std::byte* data() const { return reinterpret_cast<const std::byte*>(this); }
  std::span<const std::byte> blocks() const { return {data() + sizeof *this, data() + draws_at}; }
  std::span<const DrawCall> draws() const {
    return {reinterpret_cast<const DrawCall*>(data() + draws_at), draw_count};
  }
  std::span<const DrawState> states() const {
    return {reinterpret_cast<const DrawState*>(data() + states_at), state_count};
  }
};

inline const Pass& pass_of(const Batch& batch, const Command& command) {
  return *reinterpret_cast<const Pass*>(batch.data(command));
}
inline const TextureTransfer& texture_transfer_of(const Batch& batch, const Command& command) {
  return *reinterpret_cast<const TextureTransfer*>(batch.data(command));
}

/// Its functions are never called at the same time, and acquire only when no batch is using it.
/// Each acquire that returns true is followed by one Op::present, alone in its batch, which scales
/// `from` onto the image and shows it. If that batch never comes, the next acquire keeps the image.
struct Surface : Object {
  using Size = std::array<std::uint32_t, 2>;
  struct Frame {
    Size size;  ///< For a window that has none of its own. It has no zero.
    bool vsync;
    bool srgb;  ///< The frame holds linear light, which the image must encode.
  };

  /// Empty if the window has none of its own. Throws surface_lost.
  virtual std::optional<Size> size() = 0;
  /// Makes the swapchain anew if it must, and waits for an image. Returns false if the window is
  /// minimised or none comes. Throws surface_lost.
  virtual bool acquire(const Frame& frame) = 0;
};

struct RasterLimits {
  std::uint32_t extent_2d = 8192, extent_3d = 2048, extent_cube = 8192, layers = 256;
  std::uint32_t color_targets = 4;
  std::uint32_t vertex_buffers = 8, vertex_attributes = 16, vertex_stride = 2048;
};

/// The family behind Feature::raster. With Feature::bindless, the low 32 bits of a sampled view's
/// or a sampler's `handle` are its BindlessHandle::index.
class Raster {
 public:
  static constexpr std::string_view kName = "raster";

  virtual RasterLimits limits() const = 0;
  virtual FormatSupport support(plait::Format format) const = 0;

  /// Returns null when the memory has run out.
  virtual std::unique_ptr<Texture> create_texture(const TextureInfo& info) = 0;
  virtual std::unique_ptr<TextureView> create_view(Texture& texture, const ViewInfo& info) = 0;
  /// All of its optional filters and wraps are set.
  virtual std::unique_ptr<Object> create_sampler(const SamplerDesc& desc) = 0;
  /// The result's artifact is `info.vertex`. Throws as Device::create_kernel does.
  virtual std::unique_ptr<Kernel> create_pipeline(const RenderPipelineInfo& info) = 0;
  /// No handle is null. Throws surface_lost if there is no such window, and unsupported for a kind
  /// of window that the device cannot show.
  virtual std::unique_ptr<Surface> create_surface(const SurfaceDesc& desc) = 0;

 protected:
  ~Raster() = default;
};

}  // namespace plait::hal
