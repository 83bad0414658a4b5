#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "os/threads.hpp"

namespace plait::detail {

/// Set once the process has begun to exit, after which drivers may have shut down.
inline std::atomic<bool> exit_has_begun = false;

/// Leaves a back end's object alone in a forked child and during exit, where its driver is gone.
struct BackendDeleter {
  std::uint32_t generation = fork_generation();

  template <class T>
  void operator()(T* object) const {
    if (generation == fork_generation() && !exit_has_begun) delete object;
  }
};

template <class T>
using BackendPtr = std::unique_ptr<T, BackendDeleter>;

template <class T>
BackendPtr<T> own(std::unique_ptr<T> object) {
  return BackendPtr<T>(object.release());
}

}  // namespace plait::detail
