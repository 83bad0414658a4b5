#include "core/state/texture_state.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "core/common/internal.hpp"

namespace plait::detail {
namespace {

std::string span_text(const char* noun, std::uint64_t first, std::uint64_t last) {
  return first == last ? text("{} {}", noun, first) : text("{}s {} to {}", noun, first, last);
}

}  // namespace

hal::Raster& require_raster(const DeviceState& device, const char* what) {
  device.check();
  if (device.raster == nullptr) device.refuse_feature(what, Feature::raster);
  return *device.raster;
}

void require_bindless(const Resource& resource) {
  const DeviceState& device = *resource.device;
  device.check();
  if (device.traits.features.has(Feature::bindless)) return;
  device.refuse_feature("a handle to " + resource.name(), Feature::bindless);
}

void check_enumerator(const char* what, int value, int last) {
  if (value > last) fail(Errc::invalid_argument, "{} is {}, which is no enumerator", what, value);
}

const Subtexture& subtexture(const Texture& texture) {
  if (!texture) refuse_empty("texture");
  return *static_cast<const Subtexture*>(Internal::part(texture));
}

// Parts are numbered level by level, so a view is one rectangle of them.
const Subtexture& TextureState::part(const hal::ViewInfo& range) {
  if (device->inherited()) device->check();
  const std::lock_guard lock(mutex_);
  const auto [at, fresh] =
      parts_.try_emplace({range.first_mip, range.mips, range.first_layer, range.layers,
                          static_cast<std::uint32_t>(range.dimension)});
  Subtexture& own = at->second;
  if (!fresh) return own;
  own.texture = this;
  own.info = range;
  const std::uint64_t first = std::uint64_t{range.first_mip} * info.layers + range.first_layer;
  own.parts = {first, std::uint64_t{range.mips} * range.layers};
  if (range.mips > 1 && range.layers < info.layers) {
    own.parts = {first, range.layers, info.layers, range.mips};
  }
  return own;
}

const hal::TextureView& TextureState::make_view(const Subtexture& part, hal::ViewUse use) {
  const std::lock_guard lock(mutex_);
  auto& cached = part.views[static_cast<std::size_t>(use)];
  if (const hal::TextureView* view = cached.load()) return *view;
  auto& texture = static_cast<hal::Texture&>(object());
  hal::ViewInfo range = part.info;
  range.use = use;
  hal::TextureView& view = *views_.emplace_back(own(
      use == hal::ViewUse::transfer ? std::make_unique<hal::TextureView>() : device->noting([&] {
        return device->raster->create_view(texture, range);
      })));
  identify(view);
  view.texture = &texture;
  view.info = range;
  cached = &view;
  return view;
}

void TextureState::publish_handle(const Subtexture& part) {
  const std::lock_guard lock(mutex_);
  if (!part.has_handle) device->handles.add(*this, part.parts);
  part.has_handle = true;
}

const Subtexture& Subtexture::levels(std::uint32_t first, std::uint32_t count) const {
  if (count == info.mips) return *this;
  hal::ViewInfo range = info;
  range.first_mip += first;
  range.mips = count;
  return texture->part(range);
}

const Subtexture& Subtexture::as(Dimension dimension) const {
  if (dimension == info.dimension) return *this;
  hal::ViewInfo range = info;
  range.dimension = dimension;
  return texture->part(range);
}

hal::ObjectArgument Subtexture::argument(hal::ViewUse use) const {
  const hal::TextureView* view = views[static_cast<std::size_t>(use)].load();
  if (view == nullptr) view = &texture->make_view(*this, use);
  return {view->handle, view};
}

std::string Subtexture::name() const {
  if (parts.run == texture->bytes) return texture->name();
  return text("{} ({})", texture->name(), describe_shared_parts(parts, parts, whole().layers));
}

std::string describe_shared_parts(const schedule::Footprint& a, const schedule::Footprint& b,
                                  std::uint64_t layers) {
  const std::uint64_t last_a = a.end() - 1;
  const std::uint64_t last_b = b.end() - 1;
  std::string mips =
      span_text("mip", std::max(a.begin, b.begin) / layers, std::min(last_a, last_b) / layers);
  if (layers == 1) return mips;
  return mips + ", " +
         span_text("layer", std::max(a.begin % layers, b.begin % layers),
                   std::min(last_a % layers, last_b % layers));
}

std::string describe(const Subtexture& view) {
  const hal::Extent extent = view.extent();
  std::string result = text("{} x {}", extent[0], extent[1]);
  if (view.info.dimension == Dimension::d3) result += text(" x {}", extent[2]);
  result += text(" {}, {}", view.texture->format.name, to_string(view.info.dimension));
  if (view.info.layers != 1) result += text(", {} layers", view.info.layers);
  if (view.info.mips != 1) result += text(", {} mips", view.info.mips);
  if (view.whole().samples != 1) result += text(", {} samples", view.whole().samples);
  return result;
}

}  // namespace plait::detail
