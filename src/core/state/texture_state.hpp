// What a Texture and a Sampler are handles to.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include <plait/hal/raster.hpp>

#include "core/state/resource.hpp"

namespace plait::detail {

class TextureState;

/// Some levels and layers of a texture: what a Texture refers to. It lasts as long as the texture.
struct Subtexture {
  TextureState* texture = nullptr;
  hal::ViewInfo info = {};  ///< Its `use` means nothing.
  schedule::Footprint parts;
  // These are set once, under the texture's lock.
  mutable std::array<std::atomic<const hal::TextureView*>, 4> views = {};  ///< By use.
  mutable bool has_handle = false;

  const hal::TextureInfo& whole() const;
  hal::Extent extent() const { return whole().extent_of(info.first_mip); }
  /// These count from its own first level and layer.
  const Subtexture& levels(std::uint32_t first, std::uint32_t count) const;
  const Subtexture& as(Dimension dimension) const;

  /// The back end's view, which is made on first use.
  hal::ObjectArgument argument(hal::ViewUse use) const;

  std::string name() const;  ///< "texture 'sky'", and which part if it is not all.
};

class TextureState final : public Resource {
 public:
  TextureState() : Resource(ObjectKind::texture, "texture") {}

  const Subtexture& part(const hal::ViewInfo& range);
  const hal::TextureView& make_view(const Subtexture& part, hal::ViewUse use);
  void publish_handle(const Subtexture& part);

  hal::TextureInfo info = {};
  FormatInfo format = {};
  FormatSupport support;

 private:
  std::mutex mutex_;
  std::map<std::array<std::uint32_t, 5>, Subtexture> parts_;
  std::vector<BackendPtr<hal::TextureView>> views_;
};

inline const hal::TextureInfo& Subtexture::whole() const { return texture->info; }

class SamplerState final : public Resource {
 public:
  explicit SamplerState(bool comparing)
      : Resource(ObjectKind::sampler, "sampler"), compares(comparing) {}

  const bool compares;
};

inline bool is_cube(Dimension dimension) {
  return dimension == Dimension::cube || dimension == Dimension::cube_array;
}

/// Whether back ends can copy texels to and from this offset of a buffer.
inline bool texels_are_aligned(const Allocation& buffer, std::uint64_t offset, Format format) {
  return (buffer.offset + offset) % std::max(info_of(format).bytes, 4U) == 0;
}

/// Throws invalid_argument for an empty handle.
const Subtexture& subtexture(const Texture& texture);
/// Throws unsupported without Feature::raster, and device_lost.
hal::Raster& require_raster(const DeviceState& device, const char* what);
/// The same for Feature::bindless, before `resource` gets a handle.
void require_bindless(const Resource& resource);
/// "mip 1, layers 0 to 5": what two footprints share of a texture with `layers` layers.
std::string describe_shared_parts(const schedule::Footprint& a, const schedule::Footprint& b,
                                  std::uint64_t layers);
/// "64 x 64 rgba8_unorm, d2_array, 3 layers, 7 mips".
std::string describe(const Subtexture& view);

/// Throws invalid_argument for a value that was cast from a number, and is no enumerator.
void check_enumerator(const char* what, int value, int last);
template <class Enum>
void check_enum(const char* what, Enum value, Enum last) {
  check_enumerator(what, static_cast<int>(value), static_cast<int>(last));
}

}  // namespace plait::detail
