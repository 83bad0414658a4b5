#include "core/record/texture_replacements.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "core/list/operands.hpp"
#include "core/state/texture_state.hpp"

namespace plait::detail {
namespace {

bool contains(const hal::ViewInfo& outer, const hal::ViewInfo& inner) {
  return inner.first_mip >= outer.first_mip && inner.first_layer >= outer.first_layer &&
         inner.first_mip + inner.mips <= outer.first_mip + outer.mips &&
         inner.first_layer + inner.layers <= outer.first_layer + outer.layers;
}

}  // namespace

TextureReplacements::TextureReplacements(std::span<const std::pair<Texture, Texture>> pairs)
    : pairs_(pairs), used_(pairs.size()) {
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    const Subtexture& from = subtexture(pairs[index].first);
    const Subtexture& to = subtexture(pairs[index].second);
    by_parts_[from.texture].insert(from.parts, index);
    if (describe(from) == describe(to)) continue;
    fail(Errc::invalid_argument, "rebind_textures: {} is {}, but its replacement, {}, is {}",
         from.name(), describe(from), to.name(), describe(to));
  }
}

bool TextureReplacements::apply(const Recording& list, Draft& draft) {
  bool changed = false;
  for (std::size_t operand = 0; operand < draft.operands.size(); ++operand) {
    Operand& own = draft.operands[operand];
    const auto parts = by_parts_.find(own.allocation);
    if (parts == by_parts_.end()) continue;
    std::vector<std::uint64_t> candidates;
    parts->second.collect(own.bytes, candidates);
    std::ranges::sort(candidates);
    hal::ViewInfo range = hal::view_in(draft.load<hal::ObjectArgument>(own.address_at))->info;
    std::optional<std::size_t> found;
    for (const std::size_t index : candidates) {
      if (!contains(subtexture(pairs_[index].first).info, range)) continue;
      if (found) {
        fail(Errc::invalid_argument, "rebind_textures: {} is a view of both replacement {} and {}",
             draft.name(operand), *found, index);
      }
      found = index;
    }
    if (!found) continue;
    const Subtexture& from = subtexture(pairs_[*found].first);
    const Subtexture& to = subtexture(pairs_[*found].second);
    range.first_mip += to.info.first_mip - from.info.first_mip;
    range.first_layer += to.info.first_layer - from.info.first_layer;
    if (is_cube(range.dimension) &&
        (!is_cube(to.whole().dimension) || range.first_layer % 6 != 0)) {
      fail(Errc::invalid_argument, "rebind_textures: {} takes cubes, and its part of {} is none",
           draft.name(operand), to.name());
    }
    own = place_texture(draft, to.texture->part(range), own.address_at, range.use, own.access,
                        own.flags);
    check_operand(list, draft, operand);
    used_[*found] = changed = true;
  }
  return changed;
}

void TextureReplacements::check_all_used() const {
  for (std::size_t index = 0; index < used_.size(); ++index) {
    if (used_[index]) continue;
    fail(Errc::invalid_argument,
         "rebind_textures: the program uses no view of {}; was it replaced before?",
         subtexture(pairs_[index].first).name());
  }
}

}  // namespace plait::detail
