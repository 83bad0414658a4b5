// A list of checked commands, already in the form that back ends take. Recording only appends:
// dependencies are found at submission, and only for a shape that is new.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/pointer_index.hpp"
#include "core/list/draft.hpp"
#include "core/list/temporary_pool.hpp"
#include "os/spin_lock.hpp"
#include "schedule/graph.hpp"

namespace plait::detail {

class DeviceState;
class UnsubmittedWrites;

/// An allocation that a recording uses.
struct Slot {
  Allocation* allocation;
  std::uint64_t generation;
  std::uint32_t space;  ///< The slot of its root, which is the scheduler's name for it.
  bool scratch;
  /// How the recording counts in the allocation; see Recording::hand_over.
  enum class RefKind : std::uint8_t { hold, pending, stalled } ref;
};

/// What a command adds to its list's shape.
inline std::uint64_t identity_of(const hal::Kernel* kernel, Kind kind, hal::Op op) {
  return (kernel != nullptr ? kernel->id() : 0) << 8 | static_cast<std::uint64_t>(kind) << 4 |
         static_cast<std::uint64_t>(op);
}

class Recording {
 public:
  /// Staging memory that lasts as long as the recording, once a command uses it.
  struct Staged {
    Allocation* allocation;
    std::size_t offset;
  };

  /// The draws and states of the open render pass, which join its data when it ends. They are here
  /// so that their memory is pooled.
  struct PassScratch {
    PodVector<std::byte> draws, states;
    bool open = false;
  };
  /// What the list has, so that steps which concern only such lists can be skipped.
  struct Contents {
    bool temporaries = false;         ///< That have no memory yet.
    bool placed_temporaries = false;  ///< That have.
    bool host_copies = false;         ///< See Allocation::host_copy.
    bool textures = false;
    bool structures = false;
    bool unset_buffers = false;   ///< See Allocation::unset.
    bool handles = false;         ///< A kernel or a pipeline uses bindless handles.
    bool reports = false;         ///< A kernel or a pipeline reports wrong indices.
    bool implicit_reads = false;  ///< A command reads more than it names.
    bool loops = false;
  };
  /// What it keeps of an Operand beside its binding and its access.
  struct AddressSlot {
    std::uint32_t slot;
    std::uint16_t address_at;
    std::uint16_t flags;
  };
  static constexpr std::uint32_t kNone = PointerIndex::kMissing;

  DeviceState& device() const { return *device_; }
  std::uint64_t serial() const { return serial_; }
  std::size_t size() const { return list_.commands.size(); }
  const Contents& has() const { return list_.has; }
  std::size_t staged_bytes() const { return list_.staged_bytes; }

  /// Scratch for the next command.
  Draft& draft() { return draft_; }
  PassScratch& pass() { return pass_; }
  Staged stage(std::size_t bytes);
  AllocationHandle make_temporary(std::size_t bytes) {
    return temporaries_.make(device_, serial_, bytes);
  }

  /// Tells `unsubmitted`, if there is one, of all commands from now on.
  void report_to(UnsubmittedWrites* unsubmitted) {
    unsubmitted_ = unsubmitted;
    if (unsubmitted != nullptr) list_.has_extras = true;
  }
  /// Returns the command's index.
  std::size_t append(const Draft& draft);
  /// Call it when appending a loop. It is no part of append, which every dispatch pays for.
  void note_loop() { list_.has.loops = true; }
  /// Adds to the last command, all or nothing.
  void extend(std::span<const Operand> operands, std::span<const std::byte> data);
  void add_operands(std::size_t command, std::span<const Operand> operands);
  /// Overwrites a command's operands from its operand `first` on.
  void replace_operands(std::size_t command, std::size_t first, std::span<const Operand> operands);
  /// In a list that may have several parts: implicit reads that only the first command to make them
  /// has as operands. Each entry names a command and those operands. They are sorted by command.
  std::span<const schedule::Item> shared_reads() const { return list_.shared_reads; }
  void share_reads(const schedule::Item& reads) { list_.shared_reads.push_back(reads); }
  void add_flag(std::size_t command, std::size_t operand, std::uint16_t flag) {
    list_.address_slots[list_.commands[command].first_binding + operand].flags |= flag;
  }
  /// Holds what no command names. Returns its slot.
  std::uint32_t hold(Allocation& allocation);
  /// Holds `owner`, which keeps a pipeline that the commands' data points to.
  void hold(const hal::Kernel& pipeline, const std::shared_ptr<const void>& owner);
  const std::shared_ptr<const void>& held(const hal::Kernel* pipeline) const {
    return list_.pipelines[list_.index.find(pipeline)].second;
  }
  /// If a command uses bindless handles, holds all that has one now.
  void hold_handles();
  /// Forgets all commands but the first `count`. What the others used stays held.
  void truncate(std::size_t count) noexcept;
  /// `draft` is the same command with other arguments.
  void replace(std::size_t command, const Draft& draft);
  /// `into` refers to this recording until either changes.
  void load(std::size_t command, Draft& into) const;
  Operand operand(std::size_t command, std::size_t index) const;
  /// Makes an empty recording the same as `other`. If `memory` is given, it has the allocation that
  /// is to replace the temporary in each slot, or null for a temporary that no command names.
  void copy_from(const Recording& other, std::span<Allocation* const> memory = {});
  /// For a list that is made of the commands of `other`: takes over what no command names, which is
  /// the resources behind handles, and the count of staged bytes.
  void inherit_from(const Recording& other);
  /// To be called after its only submission. Its holds become counts of pending work, so that a
  /// buffer's memory can go to a new owner while the work is still running.
  void hand_over(bool stalled) noexcept;

  schedule::Listing listing() const;
  const Slot& slot(std::uint32_t index) const { return list_.slots[index]; }
  std::uint32_t find_slot(const Allocation& allocation) const {
    return list_.index.find(&allocation);
  }
  std::byte* data(std::size_t index) { return list_.data.data() + command(index).data_offset; }
  const std::byte* data(std::size_t index) const {
    return list_.data.data() + command(index).data_offset;
  }
  Kind kind(std::size_t command) const { return list_.notes[command].kind; }
  const hal::Command& command(std::size_t index) const { return list_.commands[index]; }
  /// `accessed` is an index into Listing::all_accesses.
  const AddressSlot& address_slot(std::size_t accessed) const {
    return list_.address_slots[accessed];
  }
  const KernelState* kernel(std::size_t command) const {
    const std::uint32_t index = list_.notes[command].kernel;
    return index != kNone ? list_.kernels[index].get() : nullptr;
  }
  const HostCall* host_call(std::size_t command) const;
  std::string name(std::size_t command) const;
  /// Whether the command sets every byte of that access, and reads none. `accessed` is as above.
  bool overwrites(std::size_t command, std::size_t accessed) const;
  hal::Batch batch(const hal::Graph& graph) const;

  /// The process's count of calls of `share` when sharers_of last found no shared memory in this
  /// list. While the count stays the same, it need not look again.
  mutable std::atomic<std::uint64_t> unshared_at = 0;

 private:
  friend class RecordingPool;
  struct Note {
    std::uint32_t kernel, host_call;
    Kind kind;
  };
  struct List {
    // By command.
    PodVector<hal::Command> commands;
    PodVector<schedule::Item> items;
    PodVector<Note> notes;
    // By operand.
    PodVector<hal::Binding> bindings;
    PodVector<schedule::RangeAccess> accesses;
    PodVector<AddressSlot> address_slots;

    PodVector<schedule::Item> shared_reads;
    PodVector<std::byte> data;
    std::vector<Slot> slots;
    std::vector<std::shared_ptr<KernelState>> kernels;
    std::vector<std::shared_ptr<const HostCall>> host_calls;
    std::vector<std::pair<const hal::Kernel*, std::shared_ptr<const void>>> pipelines;
    PointerIndex index;                 // Of slots, kernels and pipelines.
    std::uint64_t handles_version = 0;  // It holds the resources with handles up to this version.
    std::size_t staged_bytes = 0;
    Contents has;
    // It uses handles, or tells UnsubmittedWrites of its writes. So append makes one test for both.
    bool has_extras = false;
  };

  std::uint32_t slot_of(Allocation& allocation);
  std::uint32_t add_slot(Allocation& allocation);
  std::uint32_t index_of(const std::shared_ptr<KernelState>& kernel);
  void note_use(const hal::Kernel& kernel);
  void note_extras(const Draft* draft, std::span<const Operand> operands);
  void write_operands(std::span<const Operand> operands);
  void keep_operands(std::size_t count);
  void set_command(std::size_t command, const Draft& draft, std::size_t first_operand);
  void add_addresses(const Recording& other, std::size_t command,
                     std::span<Allocation* const> memory);
  void clear() noexcept;
  std::size_t capacity_bytes() const;

  std::shared_ptr<DeviceState> device_;
  std::uint64_t serial_ = 0;
  List list_;
  UnsubmittedWrites* unsubmitted_ = nullptr;
  Draft draft_;
  PassScratch pass_;
  TemporaryPool temporaries_;
  AllocationHandle chunk_;
  std::size_t chunk_used_ = 0;
};

/// Keeps emptied recordings with their memory, so that the steady state allocates none.
class RecordingPool {
 public:
  static std::shared_ptr<Recording> take(DeviceState& device);

 private:
  static void give_back(Recording* recording) noexcept;

  SpinLock mutex_;
  std::vector<std::unique_ptr<Recording>> spare_;
  std::size_t spare_bytes_ = 0;
};

}  // namespace plait::detail
