// Textures and samplers, which need Feature::raster. A texture declares no usage and has no layout:
// it can be used in every way that its format allows, and is ordered by mip level and layer.
//
// A depth level is transferred only as a whole, and a multisampled texture not at all. A storage
// parameter of floats takes any format with storage support that is read as so many floats, and
// float4 also takes rg11b10_float. One of uint takes r32_uint. Two storage parameters may take the
// very same view, and accumulating() marks one that changes only by atomics. The slices of a 3D
// level are ordered as one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include <plait/api.hpp>
#include <plait/format.hpp>
#include <plait/object.hpp>
#include <plait/parameter.hpp>

namespace plait {

inline constexpr std::size_t kAllMips = SIZE_MAX;  ///< Every level, down to one texel.

struct TextureDesc {
  Format format = Format::rgba8_unorm;
  Dimension dimension = Dimension::d2;
  std::size_t width = 1, height = 1;
  std::size_t depth = 1;   ///< Of a 3D texture.
  std::size_t layers = 1;  ///< A cube has six: +x, -x, +y, -y, +z, -z.
  std::size_t mips = 1;
  std::size_t samples = 1;
  std::string_view label = {};  ///< Names the texture in errors and in Schedule::explain.
};

/// A box of texels in one mip level, and in each layer of a view.
struct TextureRegion {
  std::size_t x = 0, y = 0, width = 0, height = 0;
  std::size_t z = 0, depth = 1;
};

/// Stands for a texture or a sampler in a buffer or a value. In Slang it is `Texture2D.Handle`,
/// `SamplerState.Handle` and so on.
struct BindlessHandle {
  std::uint32_t index = 0, reserved = 0;
  friend bool operator==(const BindlessHandle&, const BindlessHandle&) = default;
};

/// A counted handle to some mip levels and layers of a texture. Views share the texture.
///
/// On the host and in buffers, a view's texels are packed tightly: its largest level first, within
/// a level by layer or slice, and the top row first.
class PLAIT_API Texture : public detail::ObjectHandle {
 public:
  Format format() const;
  Dimension dimension() const;
  std::uint32_t width() const;  ///< Of the view's largest level, as are the next two.
  std::uint32_t height() const;
  std::uint32_t depth() const;
  std::uint32_t layer_count() const;
  std::uint32_t mip_count() const;
  std::uint32_t samples() const;
  std::size_t size_bytes() const;  ///< Of all its levels and layers, packed.
  std::string_view label() const;
  Device device() const;

  // These count from the view's own first level and layer.
  Texture mip(std::size_t level) const { return mips(level, 1); }
  Texture mips(std::size_t first, std::size_t count) const;
  Texture layer(std::size_t index) const;  ///< A 2D texture.
  /// A 2D array, or cubes if it is made of a cube texture's whole ones.
  Texture layers(std::size_t first, std::size_t count) const;

  /// For sampling this view; needs Feature::bindless. It is the same on every call, and valid while
  /// any view of the texture lives. From now on, work that uses handles reads and holds the view. A
  /// Program holds the views of its recording for as long as it lives.
  BindlessHandle handle() const;

  /// Waits for the work that writes this view, and throws its error. T may be a texel or a channel.
  template <class T = std::uint8_t>
  std::vector<T> read(const std::optional<TextureRegion>& region = {}) const {
    std::vector<T> values(elements(sizeof(T), region));
    read_bytes(std::as_writable_bytes(std::span(values)), region);
    return values;
  }
  void read_bytes(std::span<std::byte> to, const std::optional<TextureRegion>& region = {}) const;
  /// Ordered like a submitted command. `texels` is contiguous, and may be reused when this returns.
  template <class Range>
  void write(const Range& texels, const std::optional<TextureRegion>& region = {}) const {
    write_bytes(std::as_bytes(std::span(std::data(texels), std::size(texels))), region);
  }
  void write_bytes(std::span<const std::byte> from,
                   const std::optional<TextureRegion>& region = {}) const;

 private:
  std::size_t elements(std::size_t bytes, const std::optional<TextureRegion>& region) const;
};

enum class Filter : std::uint8_t { nearest, linear };
enum class Wrap : std::uint8_t { repeat, mirror, clamp };
/// Of the new value, on the left, with the stored one.
enum class Compare : std::uint8_t {
  never,
  less,
  equal,
  less_equal,
  greater,
  not_equal,
  greater_equal,
  always,
};

struct SamplerDesc {
  Filter filter = Filter::linear;         ///< Between texels.
  std::optional<Filter> min_filter = {};  ///< Where the texture is shrunk; `filter` by default.
  std::optional<Filter> mip_filter = {};  ///< Between levels; `filter` by default.
  Wrap wrap = Wrap::repeat;               ///< On every axis, unless the next two say otherwise.
  std::optional<Wrap> wrap_v = {}, wrap_w = {};
  /// From 1 to 16; more than 1 needs linear filters. A device that has less uses what it has.
  std::uint32_t anisotropy = 1;
  std::optional<Compare> compare = {};  ///< Makes it a SamplerComparisonState.
  float min_lod = 0, max_lod = 32;
};

/// A counted handle.
class PLAIT_API Sampler : public detail::ObjectHandle {
 public:
  /// Needs Feature::bindless. It is the same on every call, and valid while the sampler lives.
  BindlessHandle handle() const;
};

}  // namespace plait
