#include "os/threads.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>

#include "base/math.hpp"
#include "os/macos.hpp"

namespace plait {
namespace {

[[maybe_unused]] const int kCountsForks = pthread_atfork(nullptr, nullptr, [] { ++detail::forks; });

}  // namespace

std::size_t detail::count_processors() {
  std::size_t count = std::thread::hardware_concurrency();
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
  // A container's share of the machine: "QUOTA PERIOD", or "max PERIOD".
  std::uint64_t quota = 0;
  std::uint64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period != 0) {
    count = std::min<std::size_t>(count, divide_up(quota, period));
  }
#endif
  return std::max<std::size_t>(count, 1);
}

std::string detail::read_processor_name() {
#if defined(__APPLE__)
  return macos::sysctl_text("machdep.cpu.brand_string");
#else
  std::ifstream listing("/proc/cpuinfo");
  for (std::string line; std::getline(listing, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return {};
#endif
}

#if defined(__APPLE__)

// A thread can name only itself, and the usual 512 KiB of stack is too little for kernels.
void start_thread(const char* name, std::function<void()> body) {
  constexpr std::size_t kStackBytes = std::size_t{8} << 20;
  using Start = std::pair<std::string, std::function<void()>>;
  const auto run = [](void* given) noexcept -> void* {
    const std::unique_ptr<Start> start(static_cast<Start*>(given));
    pthread_setname_np(start->first.c_str());
    start->second();
    return nullptr;
  };
  auto start = std::make_unique<Start>(name, std::move(body));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread = nullptr;
  const int cause = pthread_create(&thread, &attributes, run, start.get());
  pthread_attr_destroy(&attributes);
  if (cause != 0) throw std::system_error(cause, std::generic_category(), "cannot start a thread");
  static_cast<void>(start.release());
}

#else

void start_thread(const char* name, std::function<void()> body) {
  std::thread thread(std::move(body));
  pthread_setname_np(thread.native_handle(), name);
  thread.detach();
}

#endif

}  // namespace plait
