#include "backends/cuda_like/context.hpp"

#include "os/threads.hpp"

namespace plait::cuda_like {

NativeEvent Context::take_event() {
  if (const auto lock = lock_briskly(mutex_); !events_.empty()) {
    NativeEvent event = events_.back();
    events_.pop_back();
    return event;
  }
  return create_event();
}

void Context::give_back(NativeEvent event) {
  const auto lock = lock_briskly(mutex_);
  events_.push_back(event);
}

}  // namespace plait::cuda_like
