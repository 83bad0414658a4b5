// Render pipelines and passes, which need Feature::raster.
//
// In clip space x points right, y up, and depth goes from 0 to 1. Pixel (0, 0) is at the top left.
//
// Points and lines are one pixel wide. Vertex and indirect buffers are dense views that start at a
// multiple of 4 bytes. A parameter that both shaders declare must have one type, except that a
// buffer may be writable in the fragment shader alone.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <plait/api.hpp>
#include <plait/arg.hpp>
#include <plait/kernel.hpp>
#include <plait/texture.hpp>

namespace plait {
class Commands;
namespace detail {
struct OpenPassState;
class PassState;
struct PipelineState;
}  // namespace detail

struct VertexAttribute {
  std::string name;  ///< The vertex shader's input: its name or its semantic.
  Format format = Format::rgba32_float;
  std::size_t offset = 0;
};

struct VertexLayout {
  std::size_t stride = 0;  ///< A multiple of 4.
  std::vector<VertexAttribute> attributes = {};
  bool per_instance = false;
};

/// An indexed strip starts anew after an index with all bits set.
enum class Topology : std::uint8_t { points, lines, line_strip, triangles, triangle_strip };
enum class Cull : std::uint8_t { none, back, front };

enum class BlendFactor : std::uint8_t {
  zero,
  one,
  source,
  one_minus_source,
  source_alpha,
  one_minus_source_alpha,
  target,
  one_minus_target,
  target_alpha,
  one_minus_target_alpha,
  constant,
  one_minus_constant,
};
/// subtract is source minus target. min and max ignore the factors.
enum class BlendOp : std::uint8_t { add, subtract, reverse_subtract, min, max };

struct BlendEquation {
  BlendFactor source = BlendFactor::one, target = BlendFactor::zero;
  BlendOp op = BlendOp::add;
};

struct Blend {
  BlendEquation color = {}, alpha = {};
};

inline constexpr Blend kAlphaBlend = {
    {BlendFactor::source_alpha, BlendFactor::one_minus_source_alpha},
    {BlendFactor::one, BlendFactor::one_minus_source_alpha}};
inline constexpr Blend kPremultipliedBlend = {kAlphaBlend.alpha, kAlphaBlend.alpha};
inline constexpr Blend kAdditiveBlend = {{BlendFactor::one, BlendFactor::one},
                                         {BlendFactor::one, BlendFactor::one}};

struct ColorTarget {
  Format format = Format::rgba8_unorm;
  std::optional<Blend> blend = {};
  std::uint8_t write_mask = 0xf;  ///< Red is bit 0, alpha bit 3.
};

enum class StencilOp : std::uint8_t {
  keep,
  zero,
  replace,
  invert,
  increment,
  decrement,
  increment_wrap,
  decrement_wrap,
};

struct Stencil {
  Compare compare = Compare::always;
  StencilOp pass = StencilOp::keep, fail = StencilOp::keep, depth_fail = StencilOp::keep;
  friend bool operator==(const Stencil&, const Stencil&) = default;
};

struct DepthTarget {
  Format format = Format::depth32_float;
  Compare compare = Compare::less;
  bool write = true;
  std::int32_t bias = 0;  ///< In the format's smallest steps. Like the next, for triangles only.
  float slope_bias = 0;
  Stencil stencil = {};
  std::optional<Stencil> back_stencil = {};  ///< For back faces; `stencil` by default.
  std::uint8_t stencil_read_mask = 0xff, stencil_write_mask = 0xff;
};

struct RenderPipelineDesc {
  Shader vertex = {};
  Shader fragment = {};  ///< May be empty where there are no colour targets.
  std::vector<VertexLayout> vertex_buffers = {};
  std::vector<ColorTarget> targets = {};
  std::optional<DepthTarget> depth = {};
  Topology topology = Topology::triangles;
  Cull cull = Cull::none;
  bool front_clockwise = false;
  std::size_t samples = 1;
  bool alpha_to_coverage = false;
};

/// A counted handle.
class PLAIT_API RenderPipeline {
 public:
  std::string_view name() const;  ///< Of its shaders: "vs+fs".
  /// The vertex shader's, then the fragment shader's. Those of one name are one parameter.
  std::span<const Parameter> parameters() const;
  explicit operator bool() const { return state_ != nullptr; }

 private:
  friend struct detail::Internal;
  std::shared_ptr<const detail::PipelineState> state_;
};

/// Linear. For an integer format, the integers.
struct ClearColor {
  double r = 0, g = 0, b = 0, a = 0;
};

/// Without `clear`, the pass draws over what the texture holds.
struct ColorAttachment {
  Texture texture = {};
  std::optional<ClearColor> clear = {};
  Texture resolve = {};  ///< Gets the mean of a multisampled texture's samples after the pass.
};

struct DepthAttachment {
  Texture texture = {};
  std::optional<float> clear = {};
  std::optional<std::uint8_t> clear_stencil = {};
};

/// Each is one level of one layer, and all have one size.
struct Attachments {
  std::vector<ColorAttachment> color = {};
  DepthAttachment depth = {};
};

/// In pixels.
struct Viewport {
  float x = 0, y = 0, width = 0, height = 0;
  float min_depth = 0, max_depth = 1;
};

/// What one draw covers. SV_VertexID and SV_InstanceID include `first`, `base_vertex` and
/// `first_instance`. What the device reads from `indices` and `indirect` is not checked.
struct Draw {
  AnyBuffer indices = {};                 ///< Dense u16 or u32.
  std::optional<std::size_t> count = {};  ///< Vertices, or indices: by default all from `first`.
  std::size_t instances = 1;
  std::size_t first = 0;         ///< Vertex or index.
  std::int32_t base_vertex = 0;  ///< Added to each index.
  std::size_t first_instance = 0;
  /// In place of the five numbers above: DrawCounts, or with `indices` IndexedDrawCounts, or their
  /// words. There is one draw for each, and the device reads them when the pass runs.
  AnyBuffer indirect = {};
};

struct DrawCounts {
  std::uint32_t count, instances, first, first_instance;
};
struct IndexedDrawCounts {
  std::uint32_t count, instances, first;
  std::int32_t base_vertex;
  std::uint32_t first_instance;
};

/// The draws of one Commands::render. They reach the attachments in order. Nothing else is ordered
/// within a pass, so it cannot read what it writes. A call that throws records nothing.
class PLAIT_API RenderPass {
 public:
  RenderPass(const RenderPass&) = delete;
  RenderPass& operator=(const RenderPass&) = delete;

  /// The arguments are a buffer for each of the pipeline's vertex layouts, then its parameters,
  /// which may be named(). Returns the draw's index in the pass.
  template <class... Args>
  std::size_t draw(const RenderPipeline& pipeline, const Draw& what, const Args&... args) {
    const std::array<ArgView, sizeof...(Args)> views = {ArgView::of(args)...};
    if constexpr (detail::kMayBeNamed<Args...>) {
      return draw_views(pipeline, what, views, std::array{detail::name_of_argument(args)...});
    } else {
      return draw_views(pipeline, what, views);
    }
  }
  std::size_t draw_args(const RenderPipeline& pipeline, const Draw& what,
                        std::span<const Arg> args);
  /// For bindings, like Commands::dispatch_views.
  std::size_t draw_views(const RenderPipeline& pipeline, const Draw& what,
                         std::span<const ArgView> args);
  std::size_t draw_views(const RenderPipeline& pipeline, const Draw& what,
                         std::span<const ArgView> args, std::span<const std::string_view> names);

  // These hold for the draws that follow.
  void viewport(const Viewport& viewport);  ///< Within the attachments; at first all of them.
  /// It is cut to the attachments, and may be empty.
  void scissor(std::size_t x, std::size_t y, std::size_t width, std::size_t height);
  void stencil_reference(std::uint8_t value);              ///< At first 0.
  void blend_constant(const std::array<float, 4>& color);  ///< At first zeroes.

 private:
  friend struct detail::OpenPassState;
  explicit RenderPass(detail::PassState& state) : state_(state) {}

  detail::PassState& state_;
};

/// Commands::render in parts, for bindings. Until the pass is finished or dropped, the list refuses
/// to be used. Dropping it unfinished records nothing.
class PLAIT_API OpenPass {
 public:
  OpenPass(Commands& list, const Attachments& attachments);
  OpenPass(const OpenPass&) = delete;
  OpenPass& operator=(const OpenPass&) = delete;
  ~OpenPass();

  // Both throw once the pass is finished.
  RenderPass& draws() const;
  std::size_t finish();  ///< Returns the command's index.

 private:
  friend struct detail::Internal;
  std::unique_ptr<detail::OpenPassState> state_;
};

}  // namespace plait
