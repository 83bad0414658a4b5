#include "core/record/draw_changes.hpp"

#include <algorithm>

#include "core/list/operands.hpp"
#include "core/list/pass.hpp"
#include "core/record/dispatch.hpp"

namespace plait::detail {
namespace {

// An operand's id in an index is its draw times this, plus its place in the draw's draft.
constexpr std::size_t kIdsPerDraw = kMaxVertexBuffers + 2 + kMaxArguments;

}  // namespace

DrawChanges::Uses::Uses(const Recording& list, std::size_t command) {
  const hal::Pass& pass = pass_of(list, command);
  const schedule::Listing listing = list.listing();
  const auto accesses = listing.accesses(listing.items[command]).subspan(attachment_operands(pass));
  const auto reads = [](const schedule::RangeAccess& each) { return each.access == Access::read; };
  if (std::ranges::all_of(accesses, reads)) return;
  Draft draft;
  for (std::size_t draw = 0; draw < pass.draws().size(); ++draw) {
    load_draw(list, command, pass.draws()[draw], draft);
    add(draw, draft, 0);
  }
}

schedule::OverlapIndex& DrawChanges::Uses::index_for(const Operand& operand, Access access) {
  return indices_[operand.allocation->root][static_cast<std::size_t>(access)];
}

void DrawChanges::Uses::add(std::size_t draw, const Draft& draft, std::size_t first) {
  for (std::size_t at = first; at < draft.operands.size(); ++at) {
    const Operand& own = draft.operands[at];
    index_for(own, own.access).insert(in_root(own), draw * kIdsPerDraw + at);
  }
}

void DrawChanges::Uses::remove(std::size_t draw, const Draft& draft, std::size_t first) {
  if (indices_.empty()) return;
  for (std::size_t at = first; at < draft.operands.size(); ++at) {
    const Operand& own = draft.operands[at];
    index_for(own, own.access).erase(in_root(own), draw * kIdsPerDraw + at);
  }
}

void DrawChanges::Uses::check_and_add(std::size_t draw, const Draft& draft, std::size_t first) {
  if (indices_.empty()) return;
  for (std::size_t at = first; at < draft.operands.size(); ++at) {
    const Operand& own = draft.operands[at];
    for (const Access access : schedule::kAccesses) {
      if (!schedule::conflict(access, own.access)) continue;
      if (const auto other = index_for(own, access).find(in_root(own))) {
        refuse_unordered(draft, at, *other / kIdsPerDraw < draw ? "an earlier" : "a later", access);
      }
    }
  }
  add(draw, draft, first);
}

std::vector<Operand> DrawChanges::set(Recording& list, std::size_t command, std::size_t first,
                                      std::size_t last, std::string_view name, const ArgView& arg) {
  const std::span<const hal::DrawCall> draws = pass_of(list, command).draws();
  std::vector<std::pair<std::size_t, std::size_t>> changed;  // Each draw, and its parameter.
  for (std::size_t draw = first; draw < last; ++draw) {
    const auto parameter = find_parameter(*draws[draw].pipeline, name);
    if (parameter) changed.emplace_back(draw, *parameter);
  }

  std::vector<Operand> operands;
  std::vector<std::byte> blocks;
  Uses& uses = passes_.try_emplace(command, list, command).first->second;
  try {
    for (const auto& [draw, parameter] : changed) {
      uses.remove(draw, draft_, load_draw(list, command, draws[draw], draft_));
    }
    for (const auto& [draw, parameter] : changed) {
      const std::size_t geometry = load_draw(list, command, draws[draw], draft_);
      redraft_argument(list, draft_, parameter, arg);
      check_attachments(list, command, draft_, geometry);
      uses.check_and_add(draw, draft_, geometry);
      operands.insert(operands.end(), draft_.operands.begin() + geometry, draft_.operands.end());
      blocks.insert(blocks.end(), draft_.data.begin(), draft_.data.end());
    }
  } catch (...) {
    passes_.erase(command);
    throw;
  }

  const Operand* operand = operands.data();
  const std::byte* block = blocks.data();
  for (const auto& [index, parameter] : changed) {
    const hal::DrawCall& draw = draws[index];
    const std::size_t count = argument_operands(draw);
    const std::size_t bytes = draw.pipeline->signature().block_bytes;
    list.replace_operands(command, draw.arguments,
                          {std::exchange(operand, operand + count), count});
    std::copy_n(std::exchange(block, block + bytes), bytes, list.data(command) + draw.block);
  }
  return operands;
}

}  // namespace plait::detail
