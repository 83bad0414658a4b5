// The order of all submitted work in the process, and the steps that advance it.
//
// There is one lock for all devices, so that events and copies between them need no protocol. It
// is never held while a driver or a user's code runs. A QueueLock collects the launches and
// clean-ups that its steps make necessary, and carries them out, unlocked, in flush() and when it
// is destroyed. That is where work reaches the driver.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>

#include "core/queue/sharing.hpp"
#include "core/queue/work.hpp"
#include "os/brisk_mutex.hpp"

namespace plait::detail {

struct Queue {
  /// The state of the thread that polls the fences which nobody waits on.
  enum class Watcher : std::uint8_t {
    unstarted,
    asleep,  ///< Until it is woken.
    dozing,  ///< It polls every few milliseconds.
    alert,   ///< It polls continuously.
  };

  /// A thread in QueueLock::pause. It is woken only once what it waits for has happened.
  struct Sleeper {
    enum class State : std::uint8_t {
      awake,  ///< It spins, or its time has run out.
      asleep,
      ready,  ///< It has left `sleepers`. If it was asleep, the mutex will wake it.
    };

    const std::function<bool()>& is_ready;
    const bool needs_watcher;  ///< It counts among `listeners` while it is in `sleepers`.
    std::atomic<State> state = State::awake;
    BriskMutex::Sleeper thread = {};
  };

  /// Whether someone needs to know at once when a fence is done.
  bool needs_prompt_polling() const { return waiting != 0 || listeners != 0; }

  BriskMutex mutex;
  std::condition_variable_any watcher_needed;
  std::uint64_t changes = 0;  ///< Rises whenever work has advanced.
  /// Threads that may still be inside a driver after their work has settled, because they poll its
  /// fence or close its device. Exit waits until there are none.
  std::atomic<std::size_t> closers = 0;
  std::vector<Sleeper*> sleepers;
  std::list<std::shared_ptr<Work>> unsettled;     ///< In the order of submission.
  std::list<std::shared_ptr<Work>> spare_places;  ///< Empty nodes for `unsettled`.
  /// Running work whose fence is to be polled, and all of whose predecessors have retired.
  std::vector<Work*> frontier;
  std::size_t waiting = 0;        ///< Held work that waits for no gate.
  std::size_t listeners = 0;      ///< Work with callbacks, and threads that rely on the watcher.
  std::size_t fence_waiters = 0;  ///< Threads that are waiting on a fence which must be polled.
  std::uint64_t searches = 0, submissions = 0;
  std::size_t mappings = 0;
  /// Work that was submitted with nothing else in flight. It enters its allocations' histories only
  /// if someone looks at them before it retires, so submitting and waiting costs the same however
  /// many buffers a list has.
  Work* untracked = nullptr;
  Watcher watcher = Watcher::unstarted;
};

/// Holds the queue's lock.
class QueueLock {
 public:
  QueueLock() : queue(process_wide<Queue>()), lock_(queue.mutex) {}
  QueueLock(const QueueLock&) = delete;
  QueueLock& operator=(const QueueLock&) = delete;
  ~QueueLock();

  /// Makes `after`, which has not been admitted yet, wait for `before`. With `carries_failure` it
  /// also fails if `before` does.
  static void order(Work& before, Work& after, bool carries_failure = false);
  /// Orders it behind what it conflicts with, and adds it to its allocations' histories.
  void track(Work& work);
  /// Makes the joins for a search of what `user` conflicts with. Only stalled work is joined, since
  /// any amount of it can pile up. Back-pressure limits other work, and a join would keep the back
  /// end from chaining it.
  JoinWorks join_for(const Work& user);
  /// Tracks Queue::untracked. Call it before looking at any Tracker's work.
  void catch_up() {
    if (queue.untracked != nullptr) track(*std::exchange(queue.untracked, nullptr));
  }
  /// Enters work that has been ordered, and starts it if nothing blocks it.
  void admit(const std::shared_ptr<Work>& work);
  /// The work's own part is over. It retires once all before it has.
  void end(Work& work, std::shared_ptr<Failure> failure);
  /// Lets the work behind a gate go on. With a failure, that work fails.
  void open(Work& gate, const std::shared_ptr<Failure>& failure);
  /// Fails the gates that hold work of a lost device, which would otherwise wait in vain.
  void open_lost_gates();
  /// Gives the event this value, and opens the gates that wait for no more than that.
  void raise(EventState& event, std::uint64_t value);
  /// The signal that was to raise the event to `value` has failed. Waits that relied on it fail
  /// too.
  void fail_event(EventState& event, std::uint64_t value, std::shared_ptr<Failure> failure);
  /// Asks the fence of running work, unlocked, and ends the work if it is done.
  bool poll(Work& work, bool block);

  /// Ends all work whose fence is done.
  void poll_frontier();

  /// Does the launches and clean-ups so far. Other threads may take the lock meanwhile.
  void flush();
  /// Flushes, or sleeps until `ready()`, which other threads call under the lock. It may return
  /// early. With `needs_watcher`, fences are polled promptly meanwhile.
  void pause(const std::function<bool()>& ready,
             Clock::time_point deadline = Clock::time_point::max(), bool needs_watcher = false);

  /// Calls `visit` on `starts`, and on the unretired work before each for which it returns true.
  /// It leaves out what was visited since begin_search().
  void search(std::vector<Work*> starts, const std::function<bool(Work&)>& visit) const;
  void begin_search() { ++queue.searches; }

  /// Gives up the lock during `call`. Any work may advance meanwhile.
  template <class Call>
  void unlocked(const Call& call) noexcept {
    release();
    call();
    lock_.lock();
  }

  Queue& queue;
  /// If set, it gets the work on shared memory that stops being stalled.
  std::vector<ReleasedWork>* released = nullptr;

 private:
  struct DeferredActions {
    Work *first = nullptr, *last = nullptr;

    void push(Work& work) {
      work.next_deferred = nullptr;
      (first != nullptr ? last->next_deferred : first) = &work;
      last = &work;
    }
    Work& pop() { return *std::exchange(first, first->next_deferred); }
  };

  bool has_deferred_actions() const {
    return launches_.first != nullptr || clean_ups_.first != nullptr;
  }
  /// Runs on the watcher thread for as long as the process lives.
  [[noreturn]] static void watch_fences();
  void rest(Queue::Watcher mode, Clock::duration time);
  void do_deferred_action();
  void release();
  void wake_ready_sleepers();
  void hand_off_launches();
  void unblock(Work& work);
  void start(Work& work);
  void launch(Work& work);
  void watch(Work& work);
  void retire(Work& work);
  void retire_soon(Work& work);
  void open_gates(EventState& event, std::uint64_t up_to);
  void clean_up(Work& work);
  void settle(Work& work);

  // The device of settled work. It is released unlocked, since that may close it.
  std::shared_ptr<DeviceState> spent_device_;
  std::unique_lock<BriskMutex> lock_;
  DeferredActions launches_, clean_ups_;
  std::vector<Work*> ended_;
  bool retiring_ = false, advanced_ = false;
};

/// How long to sleep between polls: not at all at first, then a fraction of the time waited so far.
Clock::duration poll_interval(Clock::duration waited);

/// Soon, on another thread: QueueLock::open_lost_gates.
void fail_lost_gates();

}  // namespace plait::detail
