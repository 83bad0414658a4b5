// Plait's own threads. None is ever joined, and what they share is never destroyed, so exit needs
// no order. A forked child has none of them, and starts afresh.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>

#include "base/processor.hpp"

namespace plait {

using Clock = std::chrono::steady_clock;

/// Now plus `timeout`, saturating at Clock::time_point::max().
Clock::time_point deadline_after(std::chrono::nanoseconds timeout);

namespace detail {
extern std::atomic<std::uint32_t> forks;
std::size_t count_processors();
std::string read_processor_name();  ///< Empty if the system does not say.
}  // namespace detail

/// Differs between a process and every child that it forks.
inline std::uint32_t fork_generation() { return detail::forks.load(std::memory_order_relaxed); }

/// The one T of this process. Its constructor must start no thread.
template <class T>
T& process_wide() {
  struct Instance {
    std::uint32_t generation = fork_generation();
    T value;
  };
  static std::atomic<Instance*> current = nullptr;
  Instance* found = current.load(std::memory_order_acquire);
  if (found != nullptr && found->generation == fork_generation()) return found->value;
  auto* made = new Instance;
  if (current.compare_exchange_strong(found, made)) return made->value;
  delete made;
  return found->value;
}

/// How many processors this process may use. A forked child counts afresh.
std::size_t processor_count();
const std::string& processor_name();

void start_thread(const char* name, std::function<void()> body);

/// Runs `task`, which must not throw, on another thread. Up to 64 run at once.
void run_detached(std::function<void()> task);
/// The same with no bound, for tasks that may wait for any other.
void run_unbounded(std::function<void()> task);

/// Not zero, and unlike a thread's id never used again.
std::uint64_t thread_serial();

/// Calls `body` on this thread and on up to `threads - 1` others, as they come free, and returns
/// once all calls have. Rethrows the first exception.
void run_together(std::size_t threads, const std::function<void()>& body);

/// Spins until `ready()`, or returns false after `limit`.
template <class Ready>
bool spin_until(std::chrono::nanoseconds limit, const Ready& ready) {
  if (ready()) return true;
  for (const auto end = Clock::now() + limit; Clock::now() < end;) {
    for (int turn = 0; turn < 16; ++turn) {
      if (ready()) return true;
      relax();
    }
  }
  return false;
}

/// Spins a little before it sleeps, for mutexes that are held for less time than falling asleep
/// takes.
inline void lock_briskly(std::unique_lock<std::mutex>& lock) {
  for (int turn = 0; turn < 200; ++turn) {
    if (lock.try_lock()) return;
    relax();
  }
  lock.lock();
}

inline std::unique_lock<std::mutex> lock_briskly(std::mutex& mutex) {
  std::unique_lock lock(mutex, std::defer_lock);
  lock_briskly(lock);
  return lock;
}

/// While one lives, this thread runs a user's code on behalf of work that others may wait for.
class NoWaitScope {
 public:
  explicit NoWaitScope(const char* place);
  NoWaitScope(const NoWaitScope&) = delete;
  NoWaitScope& operator=(const NoWaitScope&) = delete;
  ~NoWaitScope();

  /// "a callback" or the like; null where this thread may wait.
  static const char* place();

 private:
  const char* outer_;
};

}  // namespace plait
