// A list of checked commands, already in the form that back ends take. Recording only appends:
// dependencies are found at submission, and only for a pattern of accesses that is new.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/pointer_index.hpp"
#include "core/list/draft.hpp"
#include "schedule/graph.hpp"

namespace plait::detail {

class DeviceState;
class UnsubmittedWrites;

/// An allocation that a recording uses. Its index is the scheduler's space for those it is root of.
struct Slot {
  Allocation* allocation;
  std::uint64_t generation;
  std::uint32_t space;
  bool scratch;
  enum class RefKind : std::uint8_t { hold, pending, stalled } ref;
};

class Recording {
 public:
  /// Staging memory that lasts as long as the recording, once a command uses it.
  struct Staged {
    Allocation* allocation;
    std::size_t offset;
  };

  /// What a pass keeps apart until it ends. It is here so that it keeps its memory.
  struct PassScratch {
    PodVector<std::byte> draws, states;
    bool open = false;
  };
  static constexpr std::uint32_t kNone = PointerIndex::kMissing;

  DeviceState& device() const { return *device_; }
  std::uint64_t serial() const { return serial_; }
  std::size_t size() const { return list_.commands.size(); }
  bool has_temporaries() const { return list_.has_temporaries; }
  bool has_host_copies() const { return list_.has_host_copies; }
  bool has_host_calls() const { return !list_.host_calls.empty(); }
  bool has_structures() const { return list_.has_structures; }
  /// Whether a command reads more than it names; see reach.hpp.
  bool has_implicit_reads() const { return list_.has_implicit_reads; }
  void forget_implicit_reads() { list_.has_implicit_reads = false; }
  std::size_t staged_bytes() const { return list_.staged_bytes; }

  /// Scratch for the next command.
  Draft& draft() { return draft_; }
  PassScratch& pass() { return pass_; }
  Staged stage(std::size_t bytes);
  void count_staged(std::size_t bytes) { list_.staged_bytes += bytes; }
  /// Tells `ledger`, if there is one, of all commands from now on.
  void report_to(UnsubmittedWrites* unsubmitted) {
    unsubmitted_ = unsubmitted;
    if (unsubmitted != nullptr) list_.has_extras = true;
  }
  /// Returns the command's index.
  std::size_t append(const Draft& draft);
  /// Adds to the last command, all or nothing.
  void extend(std::span<const Operand> operands, std::span<const std::byte> data);
  void add_operands(std::size_t command, std::span<const Operand> operands);
  /// Holds what no command names.
  void hold(Allocation& allocation);
  /// Holds `owner`, which keeps a pipeline that the commands' data points to.
  void hold(const hal::Kernel& pipeline, const std::shared_ptr<const void>& owner);
  const std::shared_ptr<const void>& held(const hal::Kernel* pipeline) const {
    return list_.pipelines[list_.index.find(pipeline)];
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
  /// Makes an empty recording the same as `other`.
  void copy_from(const Recording& other);
  /// Once it has been submitted, for the only time: its memory may go to a new owner.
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
  const HostCall* host_call(std::size_t command) const;
  std::string name(std::size_t command) const;
  /// Whether it sets every byte of the touch with this index without reading any.
  bool overwrites(std::size_t command, std::size_t accessed) const;
  hal::Batch batch(const hal::Graph& graph) const;

 private:
  friend class RecordingPool;
  struct Note {
    std::uint32_t kernel, host_call;
    Kind kind;
  };
  struct AddressSlot {
    std::uint32_t slot;
    std::uint16_t address_at;
    std::uint16_t flags;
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

    PodVector<std::byte> data;
    std::vector<Slot> slots;
    std::vector<std::shared_ptr<KernelState>> kernels;
    std::vector<std::shared_ptr<const HostCall>> host_calls;
    std::vector<std::shared_ptr<const void>> pipelines;
    PointerIndex index;                 // Of slots, kernels and pipelines.
    std::uint64_t handles_version = 0;  // Up to which it holds them.
    std::size_t staged_bytes = 0;
    bool has_temporaries = false, has_host_copies = false, uses_handles = false,
         has_implicit_reads = false;
    bool has_structures = false;
    bool has_extras = false;  // It uses handles or has a ledger. Recording asks only this.
  };

  std::uint32_t slot_of(Allocation& allocation);
  std::uint32_t add_slot(Allocation& allocation);
  std::uint32_t index_of(const std::shared_ptr<KernelState>& kernel);
  void note_use(const hal::Kernel& kernel);
  void note_extras(const Draft* draft, std::span<const Operand> operands);
  void write_operands(std::span<const Operand> operands);
  void keep_operands(std::size_t count);
  void set_command(std::size_t command, const Draft& draft, std::size_t first_operand);
  void clear() noexcept;
  std::size_t capacity_bytes() const;

  std::shared_ptr<DeviceState> device_;
  std::uint64_t serial_ = 0;
  List list_;
  UnsubmittedWrites* unsubmitted_ = nullptr;
  Draft draft_;
  PassScratch pass_;
  AllocationHandle chunk_;
  std::size_t chunk_used_ = 0;
};

/// Keeps emptied recordings with their memory, so that the steady state allocates none.
class RecordingPool {
 public:
  static std::shared_ptr<Recording> take(DeviceState& device);

 private:
  static void give_back(Recording* recording) noexcept;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Recording>> spare_;
  std::size_t spare_bytes_ = 0;
};

}  // namespace plait::detail
