#include "memory/allocator.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/error.hpp"
#include "base/math.hpp"
#include "base/sizes.hpp"

namespace plait::memory {
namespace {

// How many of a class's oldest blocks are looked at. Work finishes roughly in order.
constexpr int kSearchDepth = 16;

bool is_idle(const Block& block) { return block.pending.load() == 0; }

}  // namespace

// Holds the lock. Memory goes back to the system only once it is let go, as that can take long.
class Allocator::Session {
 public:
  explicit Session(SpinLock& mutex) : lock_(mutex) {}

  void discard(std::unique_ptr<hal::Memory> memory) {
    if (memory) discarded_.push_back(std::move(memory));
  }
  template <class Call>
  void unlocked(const Call& call) {
    lock_.unlock();
    discarded_.clear();
    call();
    lock_.lock();
  }

 private:
  std::vector<std::unique_ptr<hal::Memory>> discarded_;
  std::unique_lock<SpinLock> lock_;
};

template <Block::Links Block::* kLinks>
void Allocator::List<kLinks>::push(Block& block) {
  block.*kLinks = {newest, nullptr};
  (newest != nullptr ? (newest->*kLinks).newer : oldest) = &block;
  newest = &block;
}

template <Block::Links Block::* kLinks>
void Allocator::List<kLinks>::remove(Block& block) {
  const auto [older, newer] = block.*kLinks;
  (older != nullptr ? (older->*kLinks).newer : oldest) = newer;
  (newer != nullptr ? (newer->*kLinks).older : newest) = older;
}

Allocator::Allocator(Hooks hooks, std::size_t limit, std::size_t cache_limit)
    : hooks_(std::move(hooks)) {
  stats_.limit = limit;
  stats_.cache_limit = cache_limit;
}

Block& Allocator::acquire(hal::Heap heap, std::size_t bytes, bool idle) {
  const std::size_t size = allocation_size(bytes);
  Session session(mutex_);
  if (size > stats_.limit) refuse(bytes);
  for (const bool last_try : {false, true}) {
    if (last_try) session.unlocked(hooks_.wait_for_work);
    if (!fits(size)) continue;
    Block* block = take_cached(heap, size, Reuse::idle);
    if (block == nullptr) block = take_from_slab(heap, size);
    if (block == nullptr && !idle) block = take_cached(heap, size, Reuse::busy);
    if (block == nullptr && !idle && last_try) block = take_cached(heap, size, Reuse::stalled);
    if (block == nullptr) block = take_from_system(session, heap, size, last_try);
    if (block == nullptr) continue;
    block->charge_ = size;
    stats_.active += size;
    stats_.peak = std::max(stats_.peak, stats_.active);
    return *block;
  }
  shrink_cache(session, 0);
  refuse(bytes);
}

void Allocator::release(Block& block) noexcept {
  Session session(mutex_);
  stats_.active -= block.charge_;
  stats_.cached += block.capacity_;
  pool(block.memory->heap).classes[block.capacity_].push(block);
  cache_.push(block);
  if (stats_.cached > stats_.cache_limit) free_excess(session, kSearchDepth);
}

std::unique_ptr<hal::Memory> Allocator::acquire_mapped(std::size_t charge, std::size_t copy_bytes) {
  Session session(mutex_);
  if (charge > stats_.limit) refuse(charge);
  for (const bool last_try : {false, true}) {
    if (last_try) session.unlocked(hooks_.wait_for_work);
    if (!fits(charge)) continue;
    shrink_cache(session, stats_.limit - stats_.active - stats_.mapped - charge);
    std::unique_ptr<hal::Memory> copy;
    if (copy_bytes != 0) copy = ask_system(session, hal::Heap::device, allocation_size(copy_bytes));
    if ((copy_bytes == 0 || copy) && fits(charge)) {
      stats_.mapped += charge;
      return copy;
    }
    session.discard(std::move(copy));
  }
  refuse(charge);
}

void Allocator::release_mapped(std::size_t charge) noexcept {
  const std::lock_guard lock(mutex_);
  stats_.mapped -= charge;
}

std::size_t Allocator::charge(std::size_t bytes) {
  const std::size_t size = allocation_size(bytes);
  Session session(mutex_);
  if (size <= stats_.limit && !fits(size)) session.unlocked(hooks_.wait_for_work);
  if (!fits(size)) refuse(bytes);
  stats_.active += size;
  stats_.peak = std::max(stats_.peak, stats_.active);
  ++stats_.system_allocations;
  shrink_cache(session, stats_.limit - stats_.active - stats_.mapped);
  return size;
}

void Allocator::discharge(std::size_t size) noexcept {
  const std::lock_guard lock(mutex_);
  stats_.active -= size;
}

bool Allocator::fits(std::size_t charge) const {
  const std::size_t total = to_size(saturating_add(stats_.active + stats_.mapped, charge));
  return total <= stats_.limit && total != SIZE_MAX;
}

Block* Allocator::take_cached(hal::Heap heap, std::size_t size, Reuse reuse) {
  const auto usable = [&](const Block& block) {
    if (reuse == Reuse::idle) return is_idle(block);
    return reuse == Reuse::stalled || block.stalled.load() == 0;
  };
  // Large sizes that drift, as a growing sequence's do, would otherwise never hit.
  const std::size_t most =
      size <= Slabs::kLargestPiece ? size : to_size(saturating_add(size, size / 8));
  auto& classes = pool(heap).classes;
  for (auto at = classes.lower_bound(size); at != classes.end() && at->first <= most; ++at) {
    // The newest is the likeliest to be in a processor's cache still.
    Block* block = at->second.newest;
    if (block != nullptr && !is_idle(*block)) block = at->second.oldest;
    for (int depth = 0; block != nullptr && depth < kSearchDepth; ++depth) {
      if (usable(*block)) {
        uncache(*block);
        return block;
      }
      block = block->in_class_.newer;
    }
  }
  return nullptr;
}

Block* Allocator::take_from_slab(hal::Heap heap, std::size_t size) {
  if (size > Slabs::kLargestPiece) return nullptr;
  const auto piece = pool(heap).slabs.take(size);
  return piece ? &adopt(*piece->memory, piece->offset, size) : nullptr;
}

Block* Allocator::take_from_system(Session& session, hal::Heap heap, std::size_t size,
                                   bool last_try) {
  const bool small = size <= Slabs::kLargestPiece;
  if (small) {
    // Idle pieces of other sizes may add up to room for this one.
    for (Block* next = cache_.oldest; next != nullptr;) {
      Block& block = *std::exchange(next, next->in_cache_.newer);
      if (block.own_ || block.memory->heap != heap || !is_idle(block)) continue;
      if (auto slab = evict(block)) pool(heap).slabs.add(std::move(slab));
      if (Block* found = take_from_slab(heap, size)) return found;
    }
  }
  const std::size_t room = stats_.limit - stats_.active - stats_.mapped - size;
  shrink_cache(session, room);
  if (stats_.cached > room && !last_try) return nullptr;

  auto memory = ask_system(session, heap, small ? Slabs::kBytes : size);
  if (!memory || !fits(size)) {
    session.discard(std::move(memory));
    return nullptr;
  }
  if (small) {
    pool(heap).slabs.add(std::move(memory));
    return take_from_slab(heap, size);
  }
  Block& block = adopt(*memory, 0, size);
  block.own_ = std::move(memory);
  return &block;
}

std::unique_ptr<hal::Memory> Allocator::ask_system(Session& session, hal::Heap heap,
                                                   std::size_t bytes) {
  std::unique_ptr<hal::Memory> memory;
  const auto ask = [&] { memory = hooks_.allocate(heap, bytes); };
  session.unlocked(ask);
  if (!memory && stats_.cached != 0) {
    shrink_cache(session, 0);
    session.unlocked(ask);
  }
  if (memory) ++stats_.system_allocations;
  return memory;
}

Block& Allocator::adopt(hal::Memory& memory, std::uint64_t offset, std::size_t size) {
  Block& block = *(blocks_[{memory.address + offset, &memory}] = hooks_.make_block());
  block.memory = &memory;
  block.offset = offset;
  block.capacity_ = size;
  return block;
}

void Allocator::uncache(Block& block) {
  pool(block.memory->heap).classes[block.capacity_].remove(block);
  cache_.remove(block);
  stats_.cached -= block.capacity_;
  if (std::exchange(block.trimmed_, false)) --trimmed_count_;
}

// Returns the memory that has come free, if any has.
std::unique_ptr<hal::Memory> Allocator::evict(Block& block) {
  uncache(block);
  Pool& own = pool(block.memory->heap);
  if (own.classes[block.capacity_].oldest == nullptr) own.classes.erase(block.capacity_);
  const auto node = blocks_.extract({block.memory->address + block.offset, block.memory});
  if (block.own_) return std::move(block.own_);
  return own.slabs.give_back({block.memory, block.offset}, block.capacity_);
}

// It gives up after meeting `most_busy` blocks that work still uses, which keeps it cheap while
// much is in flight. Those blocks move to the back, so that the next call looks at others.
// collect() calls it again whenever work ends.
void Allocator::shrink_cache(Session& session, std::size_t bytes, std::size_t most_busy) {
  const Block* const last = cache_.newest;
  for (bool more = last != nullptr;
       more && most_busy != 0 && (stats_.cached > bytes || trimmed_count_ != 0);) {
    Block& block = *cache_.oldest;
    more = &block != last;
    const bool wanted = stats_.cached > bytes || block.trimmed_;
    if (wanted && is_idle(block)) {
      session.discard(evict(block));
      continue;
    }
    cache_.remove(block);
    cache_.push(block);
    most_busy -= wanted ? 1 : 0;
  }
}

void Allocator::free_excess(Session& session, std::size_t most_busy) {
  has_pending_frees_ = true;  // Set first, so that collect() sees it if work ends meanwhile.
  shrink_cache(session, stats_.cache_limit, most_busy);
  has_pending_frees_ = trimmed_count_ != 0 || stats_.cached > stats_.cache_limit;
}

void Allocator::collect() noexcept {
  if (!has_pending_frees_) return;
  Session session(mutex_);
  free_excess(session, kSearchDepth);
}

void Allocator::trim() {
  Session session(mutex_);
  for (Block* block = cache_.oldest; block != nullptr; block = block->in_cache_.newer) {
    if (!std::exchange(block->trimmed_, true)) ++trimmed_count_;
  }
  free_excess(session);
}

void Allocator::visit_block_at(std::uint64_t address, const std::function<void(Block&)>& visit) {
  const std::lock_guard lock(mutex_);
  const auto after = blocks_.lower_bound({saturating_add(address, 1), nullptr});
  if (after == blocks_.begin()) return;
  const auto& [start, block] = *std::prev(after);
  if (address - start.first < block->capacity_) visit(*block);
}

void Allocator::set_limit(std::size_t bytes) {
  Session session(mutex_);
  stats_.limit = bytes;
  shrink_cache(session, bytes - std::min(bytes, stats_.active + stats_.mapped));
}

void Allocator::set_cache_limit(std::size_t bytes) {
  Session session(mutex_);
  stats_.cache_limit = bytes;
  free_excess(session);
}

void Allocator::reset_peak() {
  const std::lock_guard lock(mutex_);
  stats_.peak = stats_.active;
}

MemoryStats Allocator::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

void Allocator::refuse(std::size_t bytes) const {
  fail(Errc::out_of_memory, "cannot allocate {} bytes: {} are in use, {}the limit is {}", bytes,
       stats_.active + stats_.mapped,
       fits(allocation_size(bytes)) ? "and the system has no more, although " : "and ",
       stats_.limit);
}

}  // namespace plait::memory
