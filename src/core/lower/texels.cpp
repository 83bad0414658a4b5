#include <optional>

#include "core/common/layout.hpp"
#include "core/list/copy_command.hpp"
#include "core/list/transfers.hpp"
#include "core/lower/passes.hpp"
#include "core/state/texture_state.hpp"

namespace plait::detail {
namespace {

// If the command copies between a texture and a buffer that is not aligned: the buffer's operand.
std::optional<std::size_t> unaligned_operand(const Recording& list, std::size_t command) {
  if (list.command(command).op != hal::Op::copy_texture) return {};
  const std::size_t operand = list.operand(command, 0).allocation->is_resource ? 1 : 0;
  const Operand buffer = list.operand(command, operand);
  const auto& texture =
      static_cast<const TextureState&>(*list.operand(command, 1 - operand).allocation);
  if (buffer.allocation->is_resource ||
      texels_are_aligned(*buffer.allocation, buffer.bytes.begin, texture.info.format)) {
    return {};
  }
  return operand;
}

void copy_through_aligned_buffer(const Recording& list, std::size_t command, std::size_t operand,
                                 Recording& to) {
  Draft draft;
  list.load(command, draft);
  const Operand buffer = draft.operands[operand];
  const Layout layout = byte_layout(buffer.bytes.run, buffer.bytes.begin);
  const Layout packed_layout = packed(layout);
  const AllocationHandle block =
      allocate_block(list.device(), hal::Heap::device, buffer.bytes.run, false);
  const BufferView unaligned = {*buffer.allocation, layout};
  const BufferView aligned = {*block.get(), packed_layout};
  const auto insert_copy = [&](const BufferView& source, const BufferView& target) {
    Draft& copy = draft_copy(to, source, target);
    copy.inserted = true;
    to.append(copy);
  };
  if (buffer.access == Access::read) insert_copy(unaligned, aligned);
  draft.relocate(operand, aligned.allocation, -layout.first_byte);
  to.append(draft);
  if (buffer.access != Access::read) insert_copy(aligned, unaligned);
}

}  // namespace

std::shared_ptr<Recording> align_texels(const Recording& list) {
  std::size_t first = 0;
  while (first < list.size() && !unaligned_operand(list, first)) ++first;
  if (first == list.size()) return nullptr;

  auto copy = RecordingPool::take(list.device());
  for (std::size_t command = 0; command < list.size(); ++command) {
    if (const auto operand = unaligned_operand(list, command)) {
      copy_through_aligned_buffer(list, command, *operand, *copy);
    } else {
      copy_command(list, command, *copy, [](Draft&) {});
    }
  }
  copy->inherit_from(list);
  return copy;
}

}  // namespace plait::detail
