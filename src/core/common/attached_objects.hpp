#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace plait::detail {

/// Objects that are made on first use and last as long as one device, such as the built-in
/// operations' kernels. None may hold a share of that device.
class AttachedObjects {
 public:
  /// `make` returns a std::shared_ptr<T>. It may get other keys, and runs again after it throws.
  template <class T, class Make>
  T& get(std::string_view key, const Make& make) {
    Entry& entry = entry_for(key);
    const std::lock_guard lock(entry.mutex);
    if (!entry.object) entry.object = make();
    return *static_cast<T*>(entry.object.get());
  }

 private:
  struct Entry {
    std::mutex mutex;
    std::shared_ptr<void> object;
  };

  Entry& entry_for(std::string_view key) {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(key);
    return found != entries_.end() ? found->second : entries_[std::string(key)];
  }

  std::mutex mutex_;
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace plait::detail
