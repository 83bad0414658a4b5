// Making textures and their views.
#include <algorithm>
#include <bit>

#include <plait/device.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "base/sizes.hpp"
#include "core/common/internal.hpp"
#include "core/list/operands.hpp"
#include "core/queue/submit.hpp"
#include "core/state/texture_state.hpp"

namespace plait {

using namespace detail;

namespace {

std::uint64_t packed_bytes(const hal::TextureInfo& info, const hal::ViewInfo& range) {
  std::uint64_t texels = 0;
  for (std::uint32_t mip = range.first_mip; mip < range.first_mip + range.mips; ++mip) {
    const hal::Extent extent = info.extent_of(mip);
    texels += std::uint64_t{extent[0]} * extent[1] * extent[2];
  }
  return texels * range.layers * info_of(info.format).bytes;
}

// Returns how many levels it has.
std::size_t check_shape(const TextureDesc& desc, const std::string& name) {
  const auto require = [&](bool holds, const std::string& why) {
    if (!holds) fail(Errc::invalid_argument, "{} {}", name, why);
  };
  check_enum("texture: the dimension", desc.dimension, Dimension::d3);
  const bool is_depth = info_of(desc.format).depth;
  const std::string_view dimension = to_string(desc.dimension);
  require(desc.width != 0 && desc.height != 0 && desc.depth != 0 && desc.layers != 0,
          text("is {} x {} x {} with {} layers, and none of these may be 0", desc.width,
               desc.height, desc.depth, desc.layers));
  require(desc.depth == 1 || desc.dimension == Dimension::d3,
          text("is {} but has a depth of {}; use Dimension::d3", dimension, desc.depth));
  if (is_cube(desc.dimension)) {
    require(desc.width == desc.height,
            text("is a cube, so it must be square, not {} x {}", desc.width, desc.height));
    require(desc.dimension == Dimension::cube ? desc.layers == 6 : desc.layers % 6 == 0,
            text("is {} but has {} layers; give it 6 for each cube", dimension, desc.layers));
  } else {
    require(desc.layers == 1 || desc.dimension == Dimension::d2_array,
            text("is {} but has {} layers; use Dimension::d2_array", dimension, desc.layers));
  }
  require(desc.dimension != Dimension::d3 || !is_depth, "has a depth format, so it cannot be d3");
  const std::size_t most = std::bit_width(std::max({desc.width, desc.height, desc.depth}));
  const std::size_t mips = desc.mips == kAllMips ? most : desc.mips;
  require(mips >= 1 && mips <= most,
          text("cannot have {} mips: its size allows 1 to {}, which is kAllMips", mips, most));
  require(std::has_single_bit(desc.samples),
          text("cannot have {} samples, which is no power of two", desc.samples));
  require(desc.samples == 1 || (desc.dimension == Dimension::d2 && mips == 1),
          "is multisampled, so it must be d2 and have one mip");
  return mips;
}

void check_limits(const TextureDesc& desc, const std::string& name, const DeviceState& device) {
  const std::string& id = device.traits.info.id;
  const FormatSupport support = device.raster->support(desc.format);
  if (!support.sampled) {
    fail(Errc::unsupported, "{}: device {} has no textures of {}; see Device::format_support", name,
         id, to_string(desc.format));
  }
  if (desc.samples != 1 && (!support.rendered || (support.sample_counts & desc.samples) == 0)) {
    fail(Errc::unsupported, "{}: device {} cannot give {} {} samples; see Device::format_support",
         name, id, to_string(desc.format), desc.samples);
  }
  const hal::RasterLimits limits = device.raster->limits();
  const std::uint32_t most = desc.dimension == Dimension::d3 ? limits.extent_3d
                             : is_cube(desc.dimension)       ? limits.extent_cube
                                                             : limits.extent_2d;
  if (std::max({desc.width, desc.height, desc.depth}) > most || desc.layers > limits.layers) {
    fail(Errc::unsupported,
         "{} is {} x {} x {} with {} layers, and device {} allows {} along each axis and {} layers",
         name, desc.width, desc.height, desc.depth, desc.layers, id, most, limits.layers);
  }
}

void order_zeroing(const Subtexture& whole) {
  const auto list = RecordingPool::take(*whole.texture->device);
  Draft& draft = list->draft();
  draft.begin(Kind::batch, hal::Op::clear_texture, sizeof(hal::TextureTransfer));
  draft.operands.push_back(place_texture(draft, whole, offsetof(hal::TextureTransfer, to),
                                         hal::ViewUse::transfer, Access::write,
                                         Operand::kOverwrites));
  draft.store(offsetof(hal::TextureTransfer, extent), whole.extent());
  list->append(draft);
  // A back end finishes setting up a texture when it first clears it. If that failed, the texture
  // is unusable.
  const auto work = submit_once(list, {.what = "texture"}).work;
  if (work->retired() && work->failure) work->failure->raise();
}

Texture handle_to(const Subtexture& view) {
  return Internal::object<Texture>(view.texture->share(), &view);
}

void check_range(const Subtexture& view, const char* what, std::size_t first, std::size_t count,
                 std::size_t has) {
  if (count != 0 && saturating_add(first, count) <= has) return;
  fail(Errc::invalid_argument, "cannot view {} {} from {} of {}, which has {}", count, what, first,
       view.name(), has);
}

Texture layers_of(const Subtexture& view, std::size_t first, std::size_t count, bool single) {
  if (view.info.dimension == Dimension::d3) {
    fail(Errc::invalid_argument, "{} is d3, and has slices but no layers; copy a region of it",
         view.name());
  }
  check_range(view, "layers", first, count, view.info.layers);
  hal::ViewInfo range = view.info;
  range.first_layer += static_cast<std::uint32_t>(first);
  range.layers = static_cast<std::uint32_t>(count);
  range.dimension = single ? Dimension::d2 : Dimension::d2_array;
  if (is_cube(view.whole().dimension) && range.first_layer % 6 == 0 && count % 6 == 0) {
    range.dimension = count == 6 ? Dimension::cube : Dimension::cube_array;
  }
  return handle_to(view.texture->part(range));
}

}  // namespace

FormatSupport Device::format_support(Format format) const {
  check();
  info_of(format);
  return state_->raster != nullptr ? state_->raster->support(format) : FormatSupport{};
}

Texture Device::texture(const TextureDesc& desc) const {
  DeviceState& device = *Internal::state(*this, "device");
  const hal::Raster& raster = require_raster(device, "a texture");
  const std::string name = desc.label.empty() ? "the texture" : text("texture '{}'", desc.label);
  const std::size_t mips = check_shape(desc, name);
  check_limits(desc, name, device);
  const auto narrow = [](std::size_t value) { return static_cast<std::uint32_t>(value); };
  const hal::TextureInfo info = {desc.format,
                                 desc.dimension,
                                 {narrow(desc.width), narrow(desc.height), narrow(desc.depth)},
                                 narrow(desc.layers),
                                 narrow(mips),
                                 narrow(desc.samples)};
  const hal::ViewInfo all = {0, info.mips, 0, info.layers, info.dimension, {}};

  auto* state = new TextureState;
  AllocationHandle handle = state->begin(state_, mips * desc.layers);
  state->label = desc.label;
  state->info = info;
  state->format = info_of(desc.format);
  state->support = raster.support(desc.format);
  const std::size_t bytes = to_size(packed_bytes(info, all) * info.samples);
  state->charge(bytes);
  auto made = state->create([&] { return device.raster->create_texture(info); });
  if (!made) {
    fail(Errc::out_of_memory, "cannot allocate {} bytes for {}: device {} has no more memory",
         bytes, name, device.traits.info.id);
  }
  made->info = info;
  state->adopt(std::move(made));
  const Subtexture& whole = state->part(all);
  order_zeroing(whole);
  return Internal::object<Texture>(std::move(handle), &whole);
}

Format Texture::format() const { return subtexture(*this).whole().format; }
Dimension Texture::dimension() const { return subtexture(*this).info.dimension; }
std::uint32_t Texture::width() const { return subtexture(*this).extent()[0]; }
std::uint32_t Texture::height() const { return subtexture(*this).extent()[1]; }
std::uint32_t Texture::depth() const { return subtexture(*this).extent()[2]; }
std::uint32_t Texture::layer_count() const { return subtexture(*this).info.layers; }
std::uint32_t Texture::mip_count() const { return subtexture(*this).info.mips; }
std::uint32_t Texture::samples() const { return subtexture(*this).whole().samples; }
std::string_view Texture::label() const { return subtexture(*this).texture->label; }
Device Texture::device() const { return Internal::make<Device>(subtexture(*this).texture->device); }

std::size_t Texture::size_bytes() const {
  const Subtexture& view = subtexture(*this);
  return packed_bytes(view.whole(), view.info);
}

Texture Texture::mips(std::size_t first, std::size_t count) const {
  const Subtexture& view = subtexture(*this);
  check_range(view, "mips", first, count, view.info.mips);
  return handle_to(
      view.levels(static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(count)));
}

Texture Texture::layer(std::size_t index) const {
  return layers_of(subtexture(*this), index, 1, true);
}

Texture Texture::layers(std::size_t first, std::size_t count) const {
  return layers_of(subtexture(*this), first, count, false);
}

BindlessHandle Texture::handle() const {
  const Subtexture& view = subtexture(*this);
  require_bindless(*view.texture);
  const std::uint64_t handle = view.argument(hal::ViewUse::sampled).handle;
  view.texture->publish_handle(view);
  return {static_cast<std::uint32_t>(handle)};
}

}  // namespace plait
