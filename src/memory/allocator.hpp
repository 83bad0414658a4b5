// The caching allocator of one device.
//
// A released block goes to the cache at once, even while work on it is in flight. Its next owner
// gets the same Block object, and with it whatever the core keeps there to order work, so reuse
// needs no host wait. Idle blocks and free room in a slab come first, since they order nothing.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include <vector>

#include <plait/hal/device.hpp>
#include <plait/memory.hpp>

#include "memory/slabs.hpp"
#include "os/spin_lock.hpp"

namespace plait::memory {

class Block {
 public:
  virtual ~Block() = default;

  hal::Memory* memory = nullptr;
  std::uint64_t offset = 0;
  std::atomic<std::uint32_t> pending = 0;  ///< Submitted work that uses it.
  std::atomic<std::uint32_t> stalled = 0;  ///< Those of them that were submitted behind a gate.

 private:
  friend class Allocator;
  struct Links {
    Block *older = nullptr, *newer = nullptr;
  };

  std::size_t capacity_ = 0, charge_ = 0;
  std::unique_ptr<hal::Memory> own_;  // Null for a piece of a slab.
  Links in_class_, in_cache_;
  bool trimmed_ = false;  // Trimmed while it was busy.
};

/// Thread-safe.
class Allocator {
 public:
  struct Hooks {
    std::function<std::unique_ptr<Block>()> make_block;
    /// Returns once the work that can finish without the host has.
    std::function<void()> wait_for_work;
    /// As hal::Device::allocate.
    std::function<std::unique_ptr<hal::Memory>(hal::Heap, std::size_t)> allocate;
  };

  Allocator(Hooks hooks, std::size_t limit, std::size_t cache_limit);

  /// `bytes` is not zero. With `idle`, no work uses the block. Throws out_of_memory.
  Block& acquire(hal::Heap heap, std::size_t bytes, bool idle);
  void release(Block& block) noexcept;

  /// Counts `charge` bytes of a mapped file against the limit until release_mapped, and allocates
  /// `copy_bytes`, if any, to hold it. Throws out_of_memory.
  std::unique_ptr<hal::Memory> acquire_mapped(std::size_t charge, std::size_t copy_bytes);
  void release_mapped(std::size_t charge) noexcept;

  /// Counts `bytes` that the back end allocates itself as active, and makes room for them. Returns
  /// what to give to discharge. Throws out_of_memory.
  std::size_t charge(std::size_t bytes);
  void discharge(std::size_t size) noexcept;

  /// Calls `visit` with the block that has `address`, if there is one. It may be in the cache.
  void visit_block_at(std::uint64_t address, const std::function<void(Block&)>& visit);

  /// To be called when work has finished: frees what had to wait for that.
  void collect() noexcept;
  void trim();
  void set_limit(std::size_t bytes);
  void set_cache_limit(std::size_t bytes);
  void reset_peak();
  MemoryStats stats() const;

 private:
  template <Block::Links Block::* kLinks>
  struct List {
    Block *oldest = nullptr, *newest = nullptr;
    void push(Block& block);
    void remove(Block& block);
  };
  using SizeClass = List<&Block::in_class_>;
  struct Pool {
    std::map<std::size_t, SizeClass> classes;
    Slabs slabs;
  };
  enum class Reuse { idle, busy, stalled };
  class Session;

  Pool& pool(hal::Heap heap) { return pools_[static_cast<std::size_t>(heap)]; }
  bool fits(std::size_t charge) const;
  Block* take_cached(hal::Heap heap, std::size_t size, Reuse reuse);
  Block* take_from_slab(hal::Heap heap, std::size_t size);
  Block* take_from_system(Session& session, hal::Heap heap, std::size_t size, bool last_try);
  std::unique_ptr<hal::Memory> ask_system(Session& session, hal::Heap heap, std::size_t bytes);
  Block& adopt(hal::Memory& memory, std::uint64_t offset, std::size_t size);
  void uncache(Block& block);
  std::unique_ptr<hal::Memory> evict(Block& block);
  void shrink_cache(Session& session, std::size_t bytes, std::size_t most_busy = SIZE_MAX);
  void free_excess(Session& session, std::size_t most_busy = SIZE_MAX);
  [[noreturn]] void refuse(std::size_t bytes) const;

  Hooks hooks_;
  mutable SpinLock mutex_;
  std::array<Pool, 3> pools_;
  // By address. Back ends without real addresses may give one to several Memories.
  std::map<std::pair<std::uint64_t, hal::Memory*>, std::unique_ptr<Block>> blocks_;
  List<&Block::in_cache_> cache_;
  MemoryStats stats_;
  std::size_t trimmed_count_ = 0;
  std::atomic<bool> has_pending_frees_ = false;  // Busy blocks are to be freed.
};

}  // namespace plait::memory
