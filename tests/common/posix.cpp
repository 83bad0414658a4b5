#include <dlfcn.h>
#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "common/system.hpp"

namespace plait::test {

int process_id() { return getpid(); }

std::string load_plugin(const char* path) {
  return dlopen(path, RTLD_NOW) != nullptr ? "" : dlerror();
}

bool run_with_stack_of(std::size_t bytes, std::function<void()> body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  pthread_t thread = {};
  const auto run = [](void* given) -> void* {
    (*static_cast<std::function<void()>*>(given))();
    return nullptr;
  };
  const bool started = pthread_create(&thread, &attributes, run, &body) == 0;
  pthread_attr_destroy(&attributes);
  return started && pthread_join(thread, nullptr) == 0;
}

void run_with_memory_of(std::size_t bytes, const std::function<void()>& body) {
  rlimit usual = {};
  getrlimit(RLIMIT_AS, &usual);
  const rlimit lower = {std::min<rlim_t>(usual.rlim_cur, bytes), usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &lower), 0);
  body();
  setrlimit(RLIMIT_AS, &usual);
}

}  // namespace plait::test
