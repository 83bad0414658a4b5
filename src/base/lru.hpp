#pragma once

#include <cstddef>
#include <list>
#include <unordered_map>
#include <utility>
#include <vector>

#include <plait/hal/batch.hpp>

namespace plait {

/// A map that forgets its least recently used entries once their weights pass a budget. The newest
/// entry always stays. Not thread-safe.
template <class Value>
class LruCache {
 public:
  explicit LruCache(std::size_t budget) : budget_(budget) {}

  Value* find(const hal::Digest& key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->value;
  }

  /// Adds or replaces an entry. Returns what had to go, so that it can be destroyed unlocked.
  std::vector<Value> put(const hal::Digest& key, Value value, std::size_t weight) {
    std::vector<Value> evicted;
    if (const auto found = index_.find(key); found != index_.end()) evict(found->second, evicted);
    entries_.push_front({key, std::move(value), weight});
    index_[key] = entries_.begin();
    weight_ += weight;
    while (weight_ > budget_ && entries_.size() > 1) evict(std::prev(entries_.end()), evicted);
    return evicted;
  }

 private:
  struct Entry {
    hal::Digest key;
    Value value;
    std::size_t weight;
  };
  using Position = typename std::list<Entry>::iterator;

  void evict(Position entry, std::vector<Value>& evicted) {
    evicted.push_back(std::move(entry->value));
    weight_ -= entry->weight;
    index_.erase(entry->key);
    entries_.erase(entry);
  }

  std::list<Entry> entries_;
  std::unordered_map<hal::Digest, Position, hal::Digest::Hash> index_;
  std::size_t budget_, weight_ = 0;
};

}  // namespace plait
