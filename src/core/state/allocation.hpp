// What a buffer is a view of.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <plait/buffer.hpp>

#include "core/state/tracker.hpp"
#include "memory/allocator.hpp"

namespace plait::detail {

class DeviceState;
struct AlikeSharers;

class Allocation : public memory::Block {
 public:
  enum class Kind : std::uint8_t {
    cached,     ///< From the device's allocator, to which it returns while work still uses it.
    staging,    ///< Plait's own. Its uses are not ordered, since each byte has only one.
    temporary,  ///< It has no memory: lowering puts a cached allocation in its place.
    external,   ///< An import, a file or a Resource. It lasts until its work has finished.
  };

  explicit Allocation(Kind own_kind) : kind(own_kind) {}

  /// Starts its life with one user.
  AllocationHandle begin(std::shared_ptr<DeviceState> owner, std::size_t size);
  /// Adds a user. The caller must have a hold or a handle.
  AllocationHandle share();
  /// A hold keeps it alive, as a handle does, but AnyBuffer::unique does not count it.
  void hold() noexcept { holds.fetch_add(1, std::memory_order_relaxed); }
  void let_go() noexcept;

  std::uint64_t address() const { return memory != nullptr ? memory->address + offset : 0; }
  std::string name() const;  ///< For messages: "buffer 'weights'".

  const Kind kind;
  bool read_only = false, mappable = false;
  ObjectKind object_kind = ObjectKind::none;  ///< Of a Resource: the parameters that take it.
  bool has_implicit_reads = false;            ///< See Resource::add_implicit_reads.
  bool is_resource = false, is_structure = false;
  const char* noun = nullptr;  ///< Of a Resource, for messages.
  bool scratch = false;        ///< It holds temporaries, whose contents last for one submission.
  /// A list that fills it has been recorded, and none submitted. Until then, reading it is refused.
  std::atomic<bool> unset = false;
  std::atomic<bool> has_sharers = false;
  std::atomic<std::uint32_t> users = 0;  ///< Handles to it.
  std::atomic<std::uint32_t> holds = 0;  ///< Recordings, and one for all the users.
  std::shared_ptr<DeviceState> device;
  /// The allocation whose tracker orders its uses, and the byte at which it begins there. All
  /// imports of foreign memory share one root.
  Allocation* root = this;
  std::uint64_t origin = 0;
  std::uint64_t generation = 0;  ///< Rises with each owner of the block.
  std::uint64_t list = 0;        ///< The recording that a temporary belongs to.
  std::size_t bytes = 0;
  std::byte* host = nullptr;  ///< Where the host finds the contents, if it can.
  /// For unified memory that the device cannot address: what `host` points into. Work on the
  /// allocation copies in from there and back.
  AllocationHandle host_copy;
  std::string label;
  Tracker tracker;
  /// Other libraries that use it. See queue/sharing.hpp.
  std::vector<std::shared_ptr<AlikeSharers>> sharers;
};

/// Throws out_of_memory for more than one buffer can hold.
void check_buffer_size(const DeviceState& device, std::size_t bytes);
/// Unzeroed. With `idle`, no earlier owner's work still uses it.
AllocationHandle allocate_block(DeviceState& device, hal::Heap heap, std::size_t bytes, bool idle);
AllocationHandle allocate_staging(DeviceState& device, std::size_t bytes);

}  // namespace plait::detail
