#pragma once

#include <cstdint>
#include <memory>

#include "os/threads.hpp"

namespace plait::detail {

/// Whether the process has begun to exit, so that drivers may have shut down.
bool exiting();

/// Leaves a back end's object alone in a forked child and during exit, where its driver is gone.
struct BackendDeleter {
  std::uint32_t generation = fork_generation();

  template <class T>
  void operator()(T* object) const {
    if (generation == fork_generation() && !exiting()) delete object;
  }
};

template <class T>
using BackendPtr = std::unique_ptr<T, BackendDeleter>;

template <class T>
BackendPtr<T> own(std::unique_ptr<T> object) {
  return BackendPtr<T>(object.release());
}

}  // namespace plait::detail
