// Copies a whole recording, array by array. That is several times quicker than command by command.
#include <algorithm>
#include <cstring>

#include "core/common/internal.hpp"
#include "core/list/pass.hpp"
#include "core/list/recording.hpp"
#include "core/state/device_state.hpp"
#include "core/state/kernel_state.hpp"

namespace plait::detail {

void Recording::copy_from(const Recording& other, std::span<Allocation* const> memory) {
  const List& from = other.list_;
  list_.commands = from.commands;
  list_.items = from.items;
  list_.notes = from.notes;
  list_.bindings = from.bindings;
  list_.accesses = from.accesses;
  list_.address_slots = from.address_slots;
  list_.shared_reads = from.shared_reads;
  list_.data = from.data;
  list_.host_calls = from.host_calls;
  list_.kernels = from.kernels;
  list_.handles_version = from.handles_version;
  list_.staged_bytes = from.staged_bytes;
  list_.has.loops = from.has.loops;
  for (std::uint32_t index = 0; index < from.kernels.size(); ++index) {
    list_.index.insert(from.kernels[index].get(), index);
    note_use(from.kernels[index]->plain());
  }
  for (const auto& [pipeline, owner] : from.pipelines) hold(*pipeline, owner);
  if (memory.empty()) {
    list_.has = from.has;
    list_.slots = from.slots;
    for (const Slot& slot : list_.slots) slot.allocation->hold();
    for (std::uint32_t slot = 0; slot < from.slots.size(); ++slot) {
      list_.index.insert(from.slots[slot].allocation, slot);
    }
    return;
  }

  std::vector<std::uint32_t> new_slots(from.slots.size());
  for (std::size_t slot = 0; slot < new_slots.size(); ++slot) {
    Allocation* allocation = from.slots[slot].allocation;
    if (allocation->kind == Allocation::Kind::temporary) allocation = memory[slot];
    if (allocation != nullptr) new_slots[slot] = hold(*allocation);
  }
  for (std::size_t at = 0; at < from.bindings.size(); ++at) {
    const std::uint32_t slot = from.address_slots[at].slot;
    list_.address_slots[at].slot = new_slots[slot];
    list_.accesses[at].space = list_.slots[new_slots[slot]].space;
    if (memory[slot] == nullptr) continue;
    list_.bindings[at].memory = memory[slot]->memory;
    list_.bindings[at].offset += memory[slot]->offset;
  }
  for (std::size_t command = 0; command < size(); ++command) add_addresses(other, command, memory);
}

// A temporary's address is zero, so what the command's data holds is an offset into it.
void Recording::add_addresses(const Recording& other, std::size_t command,
                              std::span<Allocation* const> memory) {
  hal::Command& own = list_.commands[command];
  const std::span operands(other.list_.address_slots.data() + own.first_binding, own.binding_count);
  const auto add_to = [&](std::byte* block, std::span<const AddressSlot> some) {
    for (const AddressSlot& operand : some) {
      if (memory[operand.slot] == nullptr || operand.address_at >= Operand::kVertices) continue;
      std::uint64_t address = 0;
      std::memcpy(&address, block + operand.address_at, sizeof address);
      address += memory[operand.slot]->address();
      std::memcpy(block + operand.address_at, &address, sizeof address);
    }
  };
  if (own.op == hal::Op::render) {
    for (const hal::DrawCall& draw : pass_of(*this, command).draws()) {
      add_to(data(command) + draw.block, operands.subspan(draw.arguments, argument_operands(draw)));
    }
    return;
  }
  const std::uint32_t call = list_.notes[command].host_call;
  if (call == kNone) return add_to(data(command), operands);

  const auto is_temporary = [&](const AddressSlot& each) { return memory[each.slot] != nullptr; };
  if (std::ranges::none_of(operands, is_temporary)) return;
  const std::shared_ptr<HostCall> copy = seal(*list_.host_calls[call]);
  for (std::size_t use = 0; use < copy->uses.size(); ++use) {
    Allocation* block = memory[operands[use].slot];
    AnyBuffer& view = copy->uses[use].buffer;
    if (block != nullptr) view = Internal::buffer(block->share(), Internal::layout(view));
  }
  if (own.native != nullptr) own.native = &copy->native;
  list_.host_calls[call] = copy;
}

void Recording::inherit_from(const Recording& other) {
  list_.staged_bytes += other.staged_bytes();
  if (!other.has().implicit_reads) return;
  for (const Slot& slot : other.list_.slots) {
    if (slot.allocation->is_resource) hold(*slot.allocation);
  }
}

}  // namespace plait::detail
