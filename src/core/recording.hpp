// A list of checked commands, already in the form that back ends take. Recording only appends:
// dependencies are found at submission, and only for a pattern of accesses that is new.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/pointer_index.hpp"
#include "core/draft.hpp"
#include "schedule/graph.hpp"

namespace plait::detail {

class DeviceState;

/// An allocation that a recording uses. Its index is the scheduler's space for those it is root of.
struct Slot {
  Allocation* allocation;
  std::uint64_t generation;
  std::uint32_t space;
  bool scratch;
  enum class Grip : std::uint8_t { hold, pending, stalled } grip;
};

class Recording {
 public:
  /// Staging memory that lasts as long as the recording, once a command uses it.
  struct Staged {
    Allocation* allocation;
    std::size_t offset;
  };

  DeviceState& device() const { return *device_; }
  std::uint64_t serial() const { return serial_; }
  std::size_t size() const { return list_.commands.size(); }
  bool has_temporaries() const { return list_.has_temporaries; }
  bool has_mirrors() const { return list_.has_mirrors; }
  std::size_t staged_bytes() const { return list_.staged_bytes; }

  /// Scratch for the next command.
  Draft& draft() { return draft_; }
  Staged stage(std::size_t bytes);
  void count_staged(std::size_t bytes) { list_.staged_bytes += bytes; }
  /// Returns the command's index.
  std::size_t append(const Draft& draft);
  /// Forgets all commands but the first `count`. What the others used stays held.
  void truncate(std::size_t count) noexcept;
  /// `draft` is the same command with other arguments.
  void replace(std::size_t command, const Draft& draft);
  /// `into` refers to this recording until either changes.
  void load(std::size_t command, Draft& into) const;
  /// Makes an empty recording the same as `other`.
  void copy_from(const Recording& other);
  /// Once it has been submitted, for the only time: its memory may go to a new owner.
  void hand_over(bool stalled) noexcept;

  schedule::Listing listing() const;
  const Slot& slot(std::uint32_t index) const { return list_.slots[index]; }
  Kind kind(std::size_t command) const { return list_.notes[command].kind; }
  const hal::Command& command(std::size_t index) const { return list_.commands[index]; }
  const Callout* callout(std::size_t command) const;
  std::string name(std::size_t command) const;
  /// Whether it sets every byte of the touch with this index without reading any.
  bool overwrites(std::size_t command, std::size_t touch) const;
  hal::Batch batch(const hal::Graph& graph) const;

 private:
  friend class RecordingPool;
  static constexpr std::uint32_t kNone = PointerIndex::kMissing;
  struct Note {
    std::uint32_t kernel, callout;
    Kind kind;
  };
  struct Site {
    std::uint32_t slot;
    std::uint16_t address_at;
    std::uint8_t flags;
  };
  struct List {
    // By command.
    Tape<hal::Command> commands;
    Tape<schedule::Item> items;
    Tape<Note> notes;
    // By operand.
    Tape<hal::Binding> bindings;
    Tape<schedule::Touch> touches;
    Tape<Site> sites;

    Tape<std::byte> data;
    std::vector<Slot> slots;
    std::vector<std::shared_ptr<KernelState>> kernels;
    std::vector<std::shared_ptr<const Callout>> callouts;
    PointerIndex index;  // Of slots and kernels.
    std::size_t staged_bytes = 0;
    bool has_temporaries = false, has_mirrors = false;
  };

  std::uint32_t slot_of(Allocation& allocation);
  std::uint32_t add_slot(Allocation& allocation);
  std::uint32_t index_of(const std::shared_ptr<KernelState>& kernel);
  void write_operands(const Draft& draft);
  void keep_operands(std::size_t count);
  void set_command(std::size_t command, const Draft& draft, std::size_t first_operand);
  void clear() noexcept;
  std::size_t capacity_bytes() const;

  std::shared_ptr<DeviceState> device_;
  std::uint64_t serial_ = 0;
  List list_;
  Draft draft_;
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
