// The command lists that are not running, kept for the batches that come back. Thread-safe.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "backends/d3d12/queue/command_list.hpp"

namespace plait::d3d12 {

/// Equal for batches that record the same list, whatever their blocks hold. Zero for one whose list
/// cannot be used again.
hal::Digest key_of(const hal::Batch& batch);

class ListPool {
 public:
  // These two return null if there is no such list.
  std::unique_ptr<CommandList> take_replay(std::uint64_t replay);
  std::unique_ptr<CommandList> take_keyed(const hal::Digest& key);
  /// One that is ready to be recorded.
  std::unique_ptr<CommandList> take_empty(const Context& context);
  void give_back(std::unique_ptr<CommandList> list);

 private:
  template <class Test>
  std::unique_ptr<CommandList> take_first(const Test& test);

  std::mutex mutex_;
  std::vector<std::unique_ptr<CommandList>> lists_;  // The longest idle comes first.
  std::uint64_t bytes_ = 0;
};

}  // namespace plait::d3d12
