#include "core/list/recording.hpp"

#include <algorithm>
#include <atomic>
#include <bit>

#include "base/math.hpp"
#include "core/list/unsubmitted_writes.hpp"
#include "core/state/device_state.hpp"
#include "core/state/kernel_state.hpp"
#include "core/state/structure_state.hpp"

namespace plait::detail {
namespace {

constexpr std::size_t kChunkBytes = 64 << 10;
constexpr std::size_t kMostSpares = 64;
constexpr std::size_t kMostSpareBytes = std::size_t{128} << 20;

}  // namespace

Recording::Staged Recording::stage(std::size_t bytes) {
  if (chunk_.get() == nullptr || bytes > chunk_.get()->bytes - chunk_used_) {
    // The first chunk is small, since many lists upload only once. Later ones are large enough for
    // many uploads. Sizes are rounded so that the allocator can reuse the chunks.
    const std::size_t least = chunk_.get() == nullptr ? 256 : kChunkBytes;
    const std::size_t size = bytes > 8 * kChunkBytes ? round_up(bytes, kChunkBytes)
                                                     : std::bit_ceil(std::max(bytes, least));
    chunk_ = allocate_staging(*device_, size);
    chunk_used_ = 0;
  }
  list_.staged_bytes += bytes;
  return {chunk_.get(), std::exchange(chunk_used_, chunk_used_ + round_up(bytes, 16))};
}

inline std::uint32_t Recording::slot_of(Allocation& allocation) {
  const std::uint32_t slot = list_.index.find(&allocation);
  return slot != kNone ? slot : add_slot(allocation);
}

[[gnu::noinline]] std::uint32_t Recording::add_slot(Allocation& allocation) {
  const std::uint32_t space = allocation.root != &allocation ? slot_of(*allocation.root) : kNone;
  const auto slot = static_cast<std::uint32_t>(list_.slots.size());
  list_.slots.push_back({&allocation, allocation.generation, space != kNone ? space : slot,
                         allocation.scratch, Slot::RefKind::hold});
  allocation.hold();
  unshared_at.store(0, std::memory_order_relaxed);
  list_.index.insert(&allocation, slot);
  list_.has.temporaries |= allocation.kind == Allocation::Kind::temporary;
  list_.has.placed_temporaries |= allocation.scratch;
  list_.has.host_copies |= allocation.host_copy.get() != nullptr;
  list_.has.unset_buffers |= allocation.unset.load(std::memory_order_relaxed);
  if (allocation.is_resource) {
    list_.has.textures |= allocation.object_kind == ObjectKind::texture;
    list_.has.structures |= allocation.is_structure;
    list_.has.implicit_reads |= allocation.has_implicit_reads;
  }
  return slot;
}

std::uint32_t Recording::hold(Allocation& allocation) { return slot_of(allocation); }

void Recording::note_use(const hal::Kernel& kernel) {
  list_.has.reports |= kernel.signature().report != 0;
  if (kernel.signature().features.has(Feature::bindless)) {
    list_.has.handles = list_.has.implicit_reads = list_.has_extras = true;
  }
}

void Recording::hold(const hal::Kernel& pipeline, const std::shared_ptr<const void>& owner) {
  if (list_.index.find(&pipeline) != kNone) return;
  list_.pipelines.emplace_back(&pipeline, owner);
  list_.index.insert(&pipeline, static_cast<std::uint32_t>(list_.pipelines.size() - 1));
  note_use(pipeline);
}

void Recording::hold_handles() {
  const std::uint64_t version = device_->handles.version();
  if (!list_.has.handles || version == list_.handles_version) return;
  const auto is_new = [&](const Allocation& resource) { return find_slot(resource) == kNone; };
  for (const AllocationHandle& added :
       device_->handles.added_after(list_.handles_version, is_new)) {
    hold(*added.get());
  }
  list_.handles_version = version;
}

// Without a draft, the operands are added to the last command.
[[gnu::noinline]] void Recording::note_extras(const Draft* draft,
                                              std::span<const Operand> operands) {
  hold_handles();
  if (unsubmitted_ == nullptr) return;
  const std::size_t command = draft != nullptr ? size() : size() - 1;
  unsubmitted_->note(command, draft != nullptr ? draft->name() : name(command), operands);
}

inline std::uint32_t Recording::index_of(const std::shared_ptr<KernelState>& kernel) {
  std::uint32_t index = list_.index.find(kernel.get());
  if (index == kNone) [[unlikely]] {
    index = static_cast<std::uint32_t>(list_.kernels.size());
    list_.kernels.push_back(kernel);
    list_.index.insert(kernel.get(), index);
    note_use(kernel->plain());
  }
  return index;
}

// Writes them past the end of the operands, where they count only once keep_operands says so.
[[gnu::always_inline]] inline void Recording::write_operands(std::span<const Operand> operands) {
  list_.bindings.make_room(operands.size());
  list_.address_slots.make_room(operands.size());
  list_.accesses.make_room(operands.size());
  hal::Binding* binding = list_.bindings.end();
  AddressSlot* address = list_.address_slots.end();
  schedule::RangeAccess* accessed = list_.accesses.end();
  for (const Operand& operand : operands) {
    Allocation& allocation = *operand.allocation;
    const std::uint32_t slot = slot_of(allocation);
    const schedule::Footprint& bytes = operand.bytes;
    *binding++ = {allocation.memory, allocation.offset + bytes.begin, bytes.end() - bytes.begin,
                  operand.access};
    *address++ = {slot, operand.address_at, operand.flags};
    *accessed = {{allocation.origin + bytes.begin, bytes.run, bytes.pitch, bytes.rows},
                 list_.slots[slot].space,
                 operand.access};
    if (allocation.kind == Allocation::Kind::staging) accessed->bytes = {};
    ++accessed;
  }
}

inline void Recording::keep_operands(std::size_t count) {
  list_.bindings.grow_into_room(count);
  list_.address_slots.grow_into_room(count);
  list_.accesses.grow_into_room(count);
}

inline void Recording::set_command(std::size_t command, const Draft& draft,
                                   std::size_t first_operand) {
  const auto first = static_cast<std::uint32_t>(first_operand);
  const auto count = static_cast<std::uint32_t>(draft.operands.size());
  hal::Command& own = list_.commands[command];
  own.kernel = draft.variant;
  own.native = draft.op == hal::Op::native ? &draft.host_call->native : nullptr;
  own.first_binding = first;
  own.binding_count = count;
  own.groups = draft.groups;
  own.op = draft.op;
  own.inserted = draft.inserted;
  if (own.data_bytes != 0)
    std::memcpy(&list_.data[own.data_offset], draft.data.data(), own.data_bytes);
  list_.items[command] = {command, first, count, identity_of(draft.variant, draft.kind, draft.op)};
}

std::size_t Recording::append(const Draft& draft) {
  // All that can throw comes first, so that a failure adds no command.
  write_operands(draft.operands);
  Note note = {draft.kernel != nullptr ? index_of(*draft.kernel) : kNone, kNone, draft.kind};
  if (draft.host_call) {
    note.host_call = static_cast<std::uint32_t>(list_.host_calls.size());
    list_.host_calls.push_back(draft.host_call);
  }
  if (list_.has_extras) [[unlikely]]
    note_extras(&draft, draft.operands);
  list_.data.make_room(draft.data.size());
  list_.notes.make_room(1);
  list_.items.make_room(1);

  const std::size_t command = size();
  hal::Command& own = *list_.commands.grow(1);
  own.data_offset = list_.data.size();
  own.data_bytes = static_cast<std::uint32_t>(draft.data.size());
  list_.data.grow_into_room(draft.data.size());
  *list_.notes.grow_into_room(1) = note;
  list_.items.grow_into_room(1);
  set_command(command, draft, list_.bindings.size());
  keep_operands(draft.operands.size());
  return command;
}

void Recording::extend(std::span<const Operand> operands, std::span<const std::byte> data) {
  write_operands(operands);
  if (list_.has_extras) [[unlikely]]
    note_extras(nullptr, operands);
  std::copy(data.begin(), data.end(), list_.data.grow(data.size()));
  keep_operands(operands.size());
  hal::Command& own = list_.commands[size() - 1];
  own.data_bytes += static_cast<std::uint32_t>(data.size());
  own.binding_count += static_cast<std::uint32_t>(operands.size());
  list_.items[size() - 1].access_count = own.binding_count;
}

// A command's operands must be contiguous, so those that it has already are first copied to the
// end.
void Recording::add_operands(std::size_t command, std::span<const Operand> operands) {
  hal::Command& own = list_.commands[command];
  schedule::Item& item = list_.items[command];
  if (const std::size_t end = list_.bindings.size(); own.first_binding + own.binding_count != end) {
    const auto move_to_end = [&](auto& vector) {
      auto* to = vector.grow(own.binding_count);
      std::copy_n(vector.begin() + own.first_binding, own.binding_count, to);
    };
    move_to_end(list_.bindings);
    move_to_end(list_.address_slots);
    move_to_end(list_.accesses);
    item.first_access = own.first_binding = static_cast<std::uint32_t>(end);
  }
  write_operands(operands);
  keep_operands(operands.size());
  item.access_count = own.binding_count += static_cast<std::uint32_t>(operands.size());
}

void Recording::truncate(std::size_t count) noexcept {
  if (count >= size()) return;
  if (unsubmitted_ != nullptr) unsubmitted_->truncate(count);
  const hal::Command first = list_.commands[count];
  const auto shrink = [](std::size_t size, auto&... vectors) { (vectors.shrink(size), ...); };
  shrink(count, list_.commands, list_.items, list_.notes);
  shrink(first.first_binding, list_.bindings, list_.accesses, list_.address_slots);
  shrink(first.data_offset, list_.data);
}

void Recording::replace(std::size_t command, const Draft& draft) {
  const hal::Command& own = list_.commands[command];
  const std::size_t count = draft.operands.size();
  const bool fits = count <= own.binding_count;
  fits ? replace_operands(command, 0, draft.operands) : write_operands(draft.operands);
  if (draft.host_call) list_.host_calls[list_.notes[command].host_call] = draft.host_call;
  set_command(command, draft, fits ? own.first_binding : list_.bindings.size());
  if (!fits) keep_operands(count);
}

void Recording::replace_operands(std::size_t command, std::size_t first,
                                 std::span<const Operand> operands) {
  write_operands(operands);
  const auto move_back = [&](auto& vector) {
    std::copy_n(vector.end(), operands.size(),
                vector.begin() + list_.commands[command].first_binding + first);
  };
  move_back(list_.bindings);
  move_back(list_.address_slots);
  move_back(list_.accesses);
}

void Recording::load(std::size_t command, Draft& into) const {
  const hal::Command& own = list_.commands[command];
  const Note& note = list_.notes[command];
  into.begin(note.kind, own.op, 0);
  into.inserted = own.inserted;
  into.groups = own.groups;
  into.variant = own.kernel;
  if (note.kernel != kNone) into.kernel = &list_.kernels[note.kernel];
  if (note.host_call != kNone) into.host_call = list_.host_calls[note.host_call];
  const std::byte* data = list_.data.data() + own.data_offset;
  std::copy_n(data, own.data_bytes, into.data.grow(own.data_bytes));
  for (std::size_t at = 0; at < own.binding_count; ++at) {
    into.operands.push_back(operand(command, at));
  }
}

Operand Recording::operand(std::size_t command, std::size_t index) const {
  const std::size_t at = list_.commands[command].first_binding + index;
  const AddressSlot& address = list_.address_slots[at];
  const hal::Binding& binding = list_.bindings[at];
  Allocation* allocation = list_.slots[address.slot].allocation;
  schedule::Footprint bytes = list_.accesses[at].bytes;
  bytes.begin = binding.offset - allocation->offset;
  if (bytes.dense()) bytes.run = binding.bytes;
  return {allocation, bytes, binding.access, address.address_at, address.flags};
}

void Recording::hand_over(bool stalled) noexcept {
  for (Slot& slot : list_.slots) {
    Allocation& allocation = *slot.allocation;
    if (allocation.kind != Allocation::Kind::cached || allocation.device != device_) continue;
    slot.ref = stalled ? Slot::RefKind::stalled : Slot::RefKind::pending;
    if (stalled) ++allocation.stalled;
    ++allocation.pending;
    allocation.let_go();
  }
}

void Recording::clear() noexcept {
  for (const Slot& slot : list_.slots) {
    if (slot.ref == Slot::RefKind::stalled) --slot.allocation->stalled;
    if (slot.ref == Slot::RefKind::hold) {
      slot.allocation->let_go();
    } else {
      --slot.allocation->pending;
    }
  }
  const auto clear_all = [](auto&... parts) { (parts.clear(), ...); };
  clear_all(list_.commands, list_.items, list_.notes, list_.bindings, list_.accesses,
            list_.address_slots, list_.shared_reads, list_.data, list_.slots, list_.kernels,
            list_.host_calls, list_.pipelines, list_.index);
  list_.staged_bytes = list_.handles_version = 0;
  list_.has = {};
  unshared_at.store(0, std::memory_order_relaxed);
  list_.has_extras = false;
  draft_.host_call = nullptr;
  temporaries_.take_back();
  chunk_ = {};
}

std::size_t Recording::capacity_bytes() const {
  const auto bytes = [](const auto&... parts) {
    return ((parts.capacity() * sizeof(*parts.data())) + ...);
  };
  return bytes(list_.commands, list_.items, list_.bindings, list_.accesses, list_.data, pass_.draws,
               pass_.states) +
         temporaries_.capacity_bytes();
}

schedule::Listing Recording::listing() const {
  return {list_.items, list_.accesses, static_cast<std::uint32_t>(list_.slots.size())};
}

const HostCall* Recording::host_call(std::size_t command) const {
  const std::uint32_t index = list_.notes[command].host_call;
  return index != kNone ? list_.host_calls[index].get() : nullptr;
}

std::string Recording::name(std::size_t command) const {
  const hal::Command& own = list_.commands[command];
  if (own.op == hal::Op::build) {
    return build_name(*slot(list_.address_slots[own.first_binding].slot).allocation, data(command));
  }
  return command_name(kind(command), own.op, own.kernel, host_call(command));
}

bool Recording::overwrites(std::size_t command, std::size_t accessed) const {
  const hal::Op op = list_.commands[command].op;
  if ((list_.address_slots[accessed].flags & Operand::kOverwrites) != 0) return true;
  return list_.accesses[accessed].access == Access::write &&
         (op == hal::Op::copy || op == hal::Op::fill || kind(command) == Kind::claim ||
          (kind(command) == Kind::step && host_call(command)->between_devices));
}

hal::Batch Recording::batch(const hal::Graph& graph) const {
  return {&graph, list_.commands, list_.bindings, list_.data};
}

std::shared_ptr<Recording> RecordingPool::take(DeviceState& device) {
  static std::atomic<std::uint64_t> serial = 1;
  RecordingPool& pool = *device.recordings;
  std::unique_ptr<Recording> recording;
  if (const std::lock_guard lock(pool.mutex_); !pool.spare_.empty()) {
    recording = std::move(pool.spare_.back());
    pool.spare_.pop_back();
    pool.spare_bytes_ -= recording->capacity_bytes();
  }
  if (!recording) recording = std::make_unique<Recording>();
  recording->device_ = device.shared_from_this();
  recording->serial_ = serial.fetch_add(1, std::memory_order_relaxed);
  return {recording.release(), give_back};
}

void RecordingPool::give_back(Recording* recording) noexcept {
  if (recording->device_->inherited()) return;
  const std::shared_ptr<DeviceState> device = std::move(recording->device_);
  std::unique_ptr<Recording> spare(recording);
  spare->clear();
  device->allocator.collect();
  RecordingPool& pool = *device->recordings;
  const std::size_t bytes = spare->capacity_bytes();
  const std::lock_guard lock(pool.mutex_);
  if (pool.spare_.size() < kMostSpares && pool.spare_bytes_ + bytes <= kMostSpareBytes) {
    pool.spare_.push_back(std::move(spare));
    pool.spare_bytes_ += bytes;
  }
}

}  // namespace plait::detail
