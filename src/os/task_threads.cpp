// The threads that run tasks, and what each thread keeps for itself.
#include "os/threads.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <utility>

namespace plait {

namespace {

thread_local const char* no_wait_place = nullptr;

// Grows by a thread whenever all are busy, because tasks may wait for each other.
template <std::size_t kMostThreads>
class ElasticPool {
 public:
  void run(std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    if (tasks_.size() > idle_ && threads_ < kMostThreads) {
      start_thread("plait-task", [this] { serve(); });
      ++threads_;
      ++idle_;
    } else {
      filled_.notify_one();
    }
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    while (filled_.wait_for(lock, std::chrono::seconds(30), [this] { return !tasks_.empty(); })) {
      std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      --idle_;
      lock.unlock();
      task();
      task = nullptr;
      lock.lock();
      ++idle_;
    }
    --idle_;
    --threads_;
  }

  std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<std::function<void()>> tasks_;
  std::size_t threads_ = 0, idle_ = 0;
};

}  // namespace

void run_detached(std::function<void()> task) {
  process_wide<ElasticPool<64>>().run(std::move(task));
}

void run_unbounded(std::function<void()> task) {
  process_wide<ElasticPool<SIZE_MAX>>().run(std::move(task));
}

std::uint64_t thread_serial() {
  static std::atomic<std::uint64_t> threads = 0;
  thread_local const std::uint64_t own = ++threads;
  return own;
}

void run_together(std::size_t threads, const std::function<void()>& body) {
  if (threads <= 1) return body();
  struct Team {
    std::mutex mutex;
    std::condition_variable left;
    std::size_t inside = 0;
    bool closed = false;
    std::exception_ptr error;
  };
  const auto team = std::make_shared<Team>();
  const auto take_part = [team, &body] {
    std::unique_lock lock(team->mutex);
    if (team->closed) return;
    ++team->inside;
    lock.unlock();
    std::exception_ptr error;
    try {
      body();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (!team->error) team->error = std::move(error);
    if (--team->inside == 0) team->left.notify_all();
  };
  for (std::size_t other = 1; other < threads; ++other) run_detached(take_part);
  take_part();
  std::unique_lock lock(team->mutex);
  team->closed = true;
  team->left.wait(lock, [&] { return team->inside == 0; });
  if (team->error) std::rethrow_exception(std::exchange(team->error, nullptr));
}

NoWaitScope::NoWaitScope(const char* place) : outer_(std::exchange(no_wait_place, place)) {}
NoWaitScope::~NoWaitScope() { no_wait_place = outer_; }
const char* NoWaitScope::place() { return no_wait_place; }

}  // namespace plait
