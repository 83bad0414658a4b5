// Moving texels: copies, uploads, readback and mip generation. Each level is a command of its own,
// so its dependencies are exact and a back end has no offsets to work out.
#include <algorithm>

#include "base/error.hpp"
#include "base/math.hpp"
#include "core/buffer/host_access.hpp"
#include "core/common/internal.hpp"
#include "core/list/operands.hpp"
#include "core/list/transfers.hpp"
#include "core/queue/submit.hpp"
#include "core/record/commands_state.hpp"
#include "core/state/texture_state.hpp"

namespace plait {

using namespace detail;

namespace {

using Region = std::optional<TextureRegion>;

// Some texels of one level, in each layer of a view.
struct Box {
  const Subtexture* level;
  hal::Extent origin, extent;

  std::size_t bytes() const {
    return std::size_t{extent[0]} * extent[1] * extent[2] * level->info.layers *
           level->texture->format.bytes;
  }
  bool whole() const { return extent == level->extent(); }
};

// Leaves the list as it was, unless the call gets to its end.
template <class Record>
void all_or_nothing(Recording& list, const Record& record) {
  const std::size_t size = list.size();
  try {
    record();
  } catch (...) {
    list.truncate(size);
    throw;
  }
}

Box box_of(const char* what, const Subtexture& view, const TextureRegion& region) {
  if (view.info.mips != 1) {
    fail(Errc::invalid_argument,
         "{}: a region lies in one level, and {} has {}; pick it with mip()", what, view.name(),
         view.info.mips);
  }
  const std::array origin = {region.x, region.y, region.z};
  const std::array size = {region.width, region.height, region.depth};
  Box box = {&view, {}, {}};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (saturating_add(origin[axis], size[axis]) > view.extent()[axis]) {
      fail(Errc::invalid_argument, "{}: {} x {} x {} texels at ({}, {}, {}) reach outside {}: {}",
           what, size[0], size[1], size[2], origin[0], origin[1], origin[2], view.name(),
           describe(view));
    }
    box.origin[axis] = static_cast<std::uint32_t>(origin[axis]);
    box.extent[axis] = static_cast<std::uint32_t>(size[axis]);
  }
  if (view.texture->format.depth && !box.whole()) {
    fail(Errc::invalid_argument, "{}: {} has a depth format, whose levels are only moved whole",
         what, view.name());
  }
  return box;
}

std::vector<Box> boxes_of(const char* what, const Texture& texture, const Region& region) {
  const Subtexture& view = subtexture(texture);
  view.texture->device->check();
  if (view.whole().samples != 1) {
    fail(Errc::invalid_argument, "{}: {} is multisampled; use the `resolve` of its attachment",
         what, view.name());
  }
  if (region) return {box_of(what, view, *region)};
  std::vector<Box> boxes;
  for (std::uint32_t mip = 0; mip < view.info.mips; ++mip) {
    const Subtexture& level = view.levels(mip, 1);
    boxes.push_back({&level, {}, level.extent()});
  }
  return boxes;
}

std::size_t bytes_of(const std::vector<Box>& boxes) {
  std::size_t bytes = 0;
  for (const Box& box : boxes) bytes += box.bytes();
  return bytes;
}

// Of a texture that is moved to or from `bytes` bytes, which `other` has.
std::vector<Box> packed_boxes(const char* what, const Texture& texture, const Region& region,
                              bool inward, const std::string& other, std::size_t bytes) {
  std::vector<Box> boxes = boxes_of(what, texture, region);
  const Subtexture& view = subtexture(texture);
  if (inward && view.texture->format.stencil) {
    fail(Errc::invalid_argument, "{}: {} has stencil, so only a pass or another texture can set it",
         what, view.name());
  }
  if (bytes != bytes_of(boxes)) {
    const bool first_level = boxes.size() > 1 && bytes == boxes[0].bytes();
    fail(Errc::invalid_argument, "{}: {} has {} bytes, but {}{} has {} ({}){}", what, other, bytes,
         region ? "the region of " : "", view.name(), bytes_of(boxes), describe(view),
         first_level ? "; use mip(0) for its first level alone" : "");
  }
  return boxes;
}

Draft& begin_transfer(Recording& list, hal::Op op, const hal::Extent& extent) {
  Draft& draft = list.draft();
  draft.begin(Kind::batch, op, sizeof(hal::TextureTransfer));
  draft.store(offsetof(hal::TextureTransfer, extent), extent);
  return draft;
}

// A transfer of nothing keeps its index in the list.
void finish_transfer(Recording& list, const Box& box) {
  if (box.bytes() == 0) list.draft().begin(Kind::batch, hal::Op::none, 0);
  list.append(list.draft());
}

void add_source(Recording& list, const Box& box) {
  list.draft().store(offsetof(hal::TextureTransfer, from_origin), box.origin);
  add_operand(list, list.draft(),
              place_texture(list.draft(), *box.level, offsetof(hal::TextureTransfer, from),
                            hal::ViewUse::transfer, Access::read));
}

void add_target(Recording& list, const Box& box) {
  list.draft().store(offsetof(hal::TextureTransfer, to_origin), box.origin);
  add_operand(
      list, list.draft(),
      place_texture(list.draft(), *box.level, offsetof(hal::TextureTransfer, to),
                    hal::ViewUse::transfer, Access::write, box.whole() ? Operand::kOverwrites : 0));
}

// Between the box and the bytes of `buffer` from `offset`.
void record_packed(Recording& list, const Box& box, Allocation& buffer, std::uint64_t offset,
                   bool inward) {
  begin_transfer(list, hal::Op::copy_texture, box.extent);
  const schedule::Footprint bytes = {offset, box.bytes()};
  if (inward) {
    add_operand(list, list.draft(), {&buffer, bytes, Access::read, Operand::kNoAddress, 0});
    add_target(list, box);
  } else {
    add_source(list, box);
    add_operand(list, list.draft(),
                {&buffer, bytes, Access::write, Operand::kNoAddress, Operand::kOverwrites});
  }
  finish_transfer(list, box);
}

void copy_packed(Commands& commands, const Texture& texture, const AnyBuffer& buffer,
                 const Region& region, bool inward) {
  Recording& list = recording_of(commands);
  require_raster(list.device(), "copying a texture");
  const BufferView side = buffer;
  if (!side.layout.dense) {
    fail(
        Errc::invalid_argument,
        "copy: texels are packed, but the view of {} is {} with strides {}; copy it to a dense one",
        side.allocation.name(), to_string(side.layout.shape), to_string(side.layout.strides));
  }
  const std::vector<Box> boxes =
      packed_boxes("copy", texture, region, inward, side.allocation.name(), bytes_in(side.layout));
  all_or_nothing(list, [&] {
    auto offset = static_cast<std::uint64_t>(side.layout.first_byte);
    for (const Box& box : boxes) {
      if (box.bytes() == 0 || texels_are_aligned(side.allocation, offset, texture.format())) {
        record_packed(list, box, side.allocation, offset, inward);
      } else {
        const AnyBuffer bounce = commands.temporary(DType::opaque, {box.bytes()});
        const Layout layout = byte_layout(box.bytes(), offset);
        const BufferView home = {side.allocation, layout};
        if (inward) list.append(draft_copy(list, home, bounce));
        record_packed(list, box, Internal::allocation(bounce), 0, inward);
        if (!inward) list.append(draft_copy(list, bounce, home));
      }
      offset += box.bytes();
    }
  });
}

void record_upload(Recording& list, const char* what, std::span<const std::byte> from,
                   const Texture& to, const Region& region) {
  const std::vector<Box> boxes = packed_boxes(what, to, region, true, "the host", from.size());
  all_or_nothing(list, [&] {
    for (const Box& box : boxes) {
      const auto [staging, offset] = list.stage(box.bytes());
      std::copy_n(from.begin(), box.bytes(), staging->host + offset);
      from = from.subspan(box.bytes());
      record_packed(list, box, *staging, offset, true);
    }
  });
}

void record_between(Recording& list, hal::Op op, const Box& from, const Box& to) {
  Draft& draft = begin_transfer(list, op, to.extent);
  add_source(list, from);
  add_target(list, to);
  check_overlaps(draft);
  finish_transfer(list, to);
}

}  // namespace

void Commands::copy(const AnyBuffer& from, const Texture& to, const Region& region) {
  copy_packed(*this, to, from, region, true);
}

void Commands::copy(const Texture& from, const AnyBuffer& to, const Region& region) {
  copy_packed(*this, from, to, region, false);
}

void Commands::copy(const Texture& from, const Texture& to, const Region& region,
                    const std::array<std::size_t, 3>& at) {
  Recording& list = recording_of(*this);
  require_raster(list.device(), "copying a texture");
  Region landing = region;
  if (landing) {
    *landing = {at[0], at[1], region->width, region->height, at[2], region->depth};
  } else if (at != std::array<std::size_t, 3>{}) {
    fail(Errc::invalid_argument, "copy: `at` says where a region lands, but there is no region");
  }
  const std::vector<Box> sources = boxes_of("copy", from, region);
  const std::vector<Box> targets = boxes_of("copy", to, landing);
  if (from.format() != to.format() || from.layer_count() != to.layer_count() ||
      (from.dimension() == Dimension::d3) != (to.dimension() == Dimension::d3) ||
      sources.size() != targets.size() || sources[0].extent != targets[0].extent) {
    fail(Errc::invalid_argument,
         "copy: the source, {}, is {}, but the target, {}, is {}; use views that agree, or go "
         "through a buffer",
         subtexture(from).name(), describe(subtexture(from)), subtexture(to).name(),
         describe(subtexture(to)));
  }
  all_or_nothing(list, [&] {
    for (std::size_t mip = 0; mip < sources.size(); ++mip) {
      record_between(list, hal::Op::copy_texture, sources[mip], targets[mip]);
    }
  });
}

void Commands::upload_bytes(std::span<const std::byte> from, const Texture& to,
                            const Region& region) {
  Recording& list = recording_of(*this);
  require_raster(list.device(), "uploading a texture");
  record_upload(list, "upload", from, to, region);
}

void Commands::generate_mips(const Texture& texture) {
  Recording& list = recording_of(*this);
  require_raster(list.device(), "generate_mips");
  const std::vector<Box> levels = boxes_of("generate_mips", texture, {});
  const TextureState& state = *subtexture(texture).texture;
  if (state.format.depth || state.format.scalar != DType::f32) {
    fail(Errc::invalid_argument, "generate_mips: {} is {}, which has no mean; use a kernel",
         state.name(), state.format.name);
  }
  if (!state.support.filtered || !state.support.rendered) {
    fail(Errc::unsupported,
         "generate_mips: {} is {}, which device {} cannot both filter and render; use a kernel",
         state.name(), state.format.name, state.device->traits.info.id);
  }
  all_or_nothing(list, [&] {
    for (std::size_t mip = 1; mip < levels.size(); ++mip) {
      record_between(list, hal::Op::downsample, levels[mip - 1], levels[mip]);
    }
  });
}

std::size_t Texture::elements(std::size_t bytes, const Region& region) const {
  const std::size_t texel = subtexture(*this).texture->format.bytes;
  if (texel % bytes != 0) {
    fail(Errc::invalid_argument, "read: a texel of {} has {} bytes, which {} does not divide",
         to_string(format()), texel, bytes);
  }
  return bytes_of(boxes_of("read", *this, region)) / bytes;
}

void Texture::read_bytes(std::span<std::byte> to, const Region& region) const {
  const std::vector<Box> boxes = packed_boxes("read", *this, region, false, "the host", to.size());
  const auto list = RecordingPool::take(*subtexture(*this).texture->device);
  std::vector<const std::byte*> staged;
  for (const Box& box : boxes) {
    const auto [staging, offset] = list->stage(box.bytes());
    record_packed(*list, box, *staging, offset, false);
    staged.push_back(staging->host + offset);
  }
  if (to.empty()) return;
  read_back(list);
  for (std::size_t mip = 0; mip < boxes.size(); ++mip) {
    std::copy_n(staged[mip], boxes[mip].bytes(), to.begin());
    to = to.subspan(boxes[mip].bytes());
  }
}

void Texture::write_bytes(std::span<const std::byte> from, const Region& region) const {
  DeviceState& device = *subtexture(*this).texture->device;
  device.check();
  const auto list = RecordingPool::take(device);
  record_upload(*list, "write", from, *this, region);
  submit_once(list, {.what = "write"});
}

}  // namespace plait
