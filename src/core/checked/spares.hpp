#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace plait::detail {

/// Keeps what was made of finished batches, for later ones. A `Made` has replay(), which is that of
/// the batch that it was last prepared for, and memory_bytes(). Thread-safe.
template <class Made>
class Spares {
 public:
  Spares() { spares_.reserve(kMost + 1); }

  /// Prefers the one that was prepared for this replay, which needs no work, and then one that
  /// belongs to no Program. Null if a new one is to be made.
  std::unique_ptr<Made> take(std::uint64_t replay) {
    const std::lock_guard lock(mutex_);
    const auto find = [&](std::uint64_t wanted) {
      return std::ranges::find(spares_, wanted, [](const auto& spare) { return spare->replay(); });
    };
    auto found = find(replay);
    if (found == spares_.end()) found = find(0);
    if (found == spares_.end() && spares_.size() == kMost) found = spares_.begin();
    if (found == spares_.end()) return nullptr;
    auto taken = std::move(*found);
    spares_.erase(found);
    return taken;
  }

  void give_back(std::unique_ptr<Made> made) noexcept {
    const std::lock_guard lock(mutex_);
    spares_.push_back(std::move(made));
    std::size_t bytes = 0;
    for (const auto& spare : spares_) bytes += spare->memory_bytes();
    for (; spares_.size() > kMost || bytes > kMostBytes; spares_.erase(spares_.begin())) {
      bytes -= spares_.front()->memory_bytes();
    }
  }

  /// Returns whether there were any.
  bool drop_all() {
    const std::lock_guard lock(mutex_);
    const bool any = !spares_.empty();
    spares_.clear();
    return any;
  }

 private:
  static constexpr std::size_t kMost = 32;
  static constexpr std::size_t kMostBytes = std::size_t{512} << 20;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Made>> spares_;  // The oldest first.
};

}  // namespace plait::detail
