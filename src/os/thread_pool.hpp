// The threads that run CPU kernels, shared by all devices.
//
// A thread that waits for its work takes part in it, so one processor is left to such a thread.
// The worker that would use that processor is the stand-in: it checks the queue on a timer, and
// runs items only if no waiting thread has come. That keeps a short list free of system calls, and
// the machine from being oversubscribed.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "os/spin_lock.hpp"
#include "os/threads.hpp"

namespace plait {

struct CpuCall;

/// The callable of a C++ kernel whose pieces differ in cost from one dispatch to the next, so that
/// the last dispatch predicts nothing. Its last parameter is a float: a piece's nanoseconds.
struct KernelWithCost {
  void (*run)(const CpuCall& call);
  void operator()(const CpuCall& call) const { run(call); }
};

class ThreadPool {
 public:
  class Job {
   public:
    virtual void run(std::uint32_t item) noexcept = 0;

   protected:
    ~Job() = default;
  };

  /// Calls job.run(item) once for each of `items`, in any order and on any thread.
  void push(Job& job, std::span<const std::uint32_t> items);
  /// Has up to `count` idle threads call job.run(item), and returns how many it found. It is
  /// quicker than push, since each gets the item in its own mailbox and takes no lock. But a thread
  /// may start late, so the job must not rely on any of them.
  std::size_t offer(Job& job, std::uint32_t item, std::size_t count);
  std::size_t sleeping() const { return sleeping_.load(std::memory_order_relaxed); }
  /// Runs items of `job` on this thread until `done`, or until there have been none for a while.
  void help(const Job& job, const std::atomic<bool>& done);

  /// A number for the calling thread, below processor_count(). It never changes, but other threads
  /// may have the same one.
  static std::size_t seat();

 private:
  struct Task {
    Job* job;
    std::uint32_t item;
  };

  // Where a spinning thread is handed one item. Its owner opens it, and a sender claims and fills
  // it.
  struct alignas(64) Mailbox {
    enum State : std::uint8_t { closed, open, claimed, full };
    std::atomic<State> state = closed;
    Task task = {};
    std::atomic<const Job*> only = nullptr;  // What a helping thread will take.

    bool deliver(Task offered);
    bool collect();
  };

  bool has_items() const { return queued_.load(std::memory_order_relaxed) != 0; }
  bool run_queued(const Job& job);
  bool spin_for_work(Mailbox& mailbox);
  std::size_t running() const;
  void run(const std::deque<Task>::iterator& at, std::unique_lock<SpinLock>& lock);
  [[noreturn]] void work(Mailbox& mailbox);
  [[noreturn]] void stand_in();

  alignas(64) SpinLock mutex_;
  std::condition_variable_any filled_, needed_;
  std::deque<Task> tasks_;
  std::vector<Mailbox> mailboxes_ = std::vector<Mailbox>(processor_count() - 1);
  Mailbox helper_mailbox_;
  std::atomic<std::size_t> sleeping_ = 0;
  std::uint64_t pushes_ = 0;
  bool started_ = false, stand_in_asleep_ = false;
  alignas(64) std::atomic<std::size_t> running_ = 0;
  alignas(64) std::atomic<std::size_t> queued_ = 0;
};

}  // namespace plait
