// Compilations are remembered under a digest of everything that affects them: in memory for as long
// as somebody holds the result, and on disk.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/hash.hpp"

namespace plait::compiler {

/// A key for `description`, and for the versions of Plait's compiler and of Slang.
Digest cache_key(std::string_view description);

/// Empty if the entry is missing or damaged.
std::optional<std::string> read_cache(Digest key);
/// Does nothing where it cannot write.
void write_cache(Digest key, std::string_view bytes);

/// The entry, made and written first if need be.
std::string through_cache(Digest key, const std::function<std::string()>& make);

/// Thread-safe. One caller makes each value while others that want the same one wait.
template <class T>
class Memo {
 public:
  std::shared_ptr<const T> get(Digest key, const std::function<T()>& make) {
    const std::shared_ptr<Slot> slot = slot_for(key);
    const std::lock_guard lock(slot->mutex);
    if (!slot->value) slot->value.emplace(make());
    return {slot, &*slot->value};
  }

 private:
  struct Slot {
    std::mutex mutex;
    std::optional<T> value;
  };

  std::shared_ptr<Slot> slot_for(Digest key) {
    const std::lock_guard lock(mutex_);
    if (slots_.size() >= sweep_at_) {
      std::erase_if(slots_, [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = 2 * slots_.size() + 1;
    }
    std::weak_ptr<Slot>& known = slots_[{key.low, key.high}];
    std::shared_ptr<Slot> slot = known.lock();
    if (!slot) known = slot = std::make_shared<Slot>();
    return slot;
  }

  std::mutex mutex_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::weak_ptr<Slot>> slots_;
  std::size_t sweep_at_ = 0;
};

}  // namespace plait::compiler
