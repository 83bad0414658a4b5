#include "os/deep_stack.hpp"

#include <pthread.h>

#include <cstring>
#include <exception>

#include "base/error.hpp"

namespace plait {

void run_on_deep_stack(const std::function<void()>& body) {
  struct Call {
    const std::function<void()>& body;
    std::exception_ptr error = {};
  } call = {body};
  const auto run = [](void* given) noexcept -> void* {
    auto& own = *static_cast<Call*>(given);
    try {
      own.body();
    } catch (...) {
      own.error = std::current_exception();
    }
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kDeepStackBytes);
  pthread_t thread = {};
  const int cause = pthread_create(&thread, &attributes, run, &call);
  pthread_attr_destroy(&attributes);
  if (cause != 0) {
    fail(Errc::out_of_memory, "cannot start a thread with {} MiB of stack to compile on: {}",
         kDeepStackBytes >> 20, std::strerror(cause));
  }
  pthread_join(thread, nullptr);
  if (call.error) std::rethrow_exception(call.error);
}

}  // namespace plait
