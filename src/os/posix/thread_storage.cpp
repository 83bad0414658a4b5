#include "os/thread_storage.hpp"

#include <pthread.h>

namespace plait {

ThreadSlot::ThreadSlot(void (*destroy)(void*)) noexcept {
  pthread_key_t key = 0;
  is_made_ = pthread_key_create(&key, destroy) == 0;
  key_ = key;
}

void* ThreadSlot::get() const noexcept {
  return is_made_ ? pthread_getspecific(static_cast<pthread_key_t>(key_)) : nullptr;
}

bool ThreadSlot::set(void* pointer) const noexcept {
  return is_made_ && pthread_setspecific(static_cast<pthread_key_t>(key_), pointer) == 0;
}

}  // namespace plait
