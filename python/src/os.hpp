// What the module needs of the system. Windows has no fork.
#pragma once

#if !defined(_WIN32)
#include <pthread.h>
#include <unistd.h>
#endif

namespace plait::python {

#if defined(_WIN32)
inline int process_id() { return 0; }
inline void call_in_forked_children(void (* /*function*/)()) {}
#else
inline int process_id() { return getpid(); }
inline void call_in_forked_children(void (*function)()) {
  pthread_atfork(nullptr, nullptr, function);
}
#endif

}  // namespace plait::python
