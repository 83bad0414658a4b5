// The rules that every command's buffers must keep.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/common/layout.hpp"
#include "core/list/draft.hpp"
#include "core/list/recording.hpp"
#include "core/state/allocation.hpp"
#include "core/state/texture_state.hpp"

namespace plait::detail {

inline Operand make_operand(Allocation& allocation, const Layout& layout, Access access,
                            std::size_t address_at, std::uint8_t flags = 0) {
  const schedule::Cover bytes = cover(layout);
  return {&allocation, bytes.footprint, access, static_cast<std::uint16_t>(address_at),
          static_cast<std::uint8_t>(flags | (bytes.exact ? 0 : Operand::kInexact))};
}

/// Writes the view into the draft's data at `address_at`, and returns its operand.
inline Operand place_texture(Draft& draft, const Subtexture& view, std::size_t address_at,
                             hal::ViewUse use, Access access, std::uint16_t flags = 0) {
  draft.store(address_at, view.argument(use));
  return {view.texture, view.parts, access, static_cast<std::uint16_t>(address_at), flags};
}

/// The operand's bytes within the root of its allocation.
inline schedule::Footprint in_root(const Operand& operand) {
  schedule::Footprint bytes = operand.bytes;
  bytes.begin += operand.allocation->origin;
  return bytes;
}

/// Throws unless `list` may use the operand in that way.
void check_operand(const Recording& list, const Draft& draft, std::size_t operand);
/// Appends it, and checks it likewise. Returns its index.
inline std::size_t add_operand(const Recording& list, Draft& draft, const Operand& operand) {
  const std::size_t index = draft.operands.size();
  draft.operands.push_back(operand);
  check_operand(list, draft, index);
  return index;
}
/// Throws if the operand is written and has two elements in one place.
void check_not_overlapping_itself(const Draft& draft, std::size_t operand, const Layout& layout);
/// Whether all of the operand lies within that view.
bool is_view_of(const Draft& draft, std::size_t operand, const Allocation* allocation,
                const Layout& layout);
/// Throws for operands that overlap in a way that the command does not allow. Picks the variant of
/// a dispatch's kernel that copes with the rest.
void check_overlaps(Draft& draft);

}  // namespace plait::detail
