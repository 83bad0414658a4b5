#include "core/loops/driver.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <mutex>
#include <optional>

#include <plait/hal/loops.hpp>

#include "base/error.hpp"
#include "core/loops/rounds.hpp"
#include "os/threads.hpp"

namespace plait::detail {
namespace {

struct LoopOutcome {
  std::optional<Error> error;
  std::vector<hal::Timing> timings;
};

class LoopDriver {
 public:
  LoopDriver(hal::Device& device, hal::Timers* timers, const hal::Batch& original,
             std::shared_ptr<const LoopScript> script, SharedFences after)
      : device_(device),
        timers_(timers),
        original_(original),
        script_(std::move(script)),
        after_(std::move(after)) {}

  /// Nothing is running any more when it returns.
  LoopOutcome run() && {
    attempt([&] { follow(script_->steps()); });
    while (!running_.empty()) attempt([&] { wait_until_running(0); });
    return std::move(outcome_);
  }

 private:
  using Step = LoopScript::Step;
  struct Running {
    std::size_t piece;
    std::unique_ptr<hal::Fence> fence;
  };

  template <class Call>
  void attempt(const Call& call) {
    try {
      call();
    } catch (...) {
      Error error = current_error("the back end");
      if (!outcome_.error || error.code() == Errc::device_lost) outcome_.error = std::move(error);
    }
  }

  void follow(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      if (step.kind == Step::Kind::once) {
        submit(step.piece);
      } else if (step.kind == Step::Kind::rounds) {
        run_rounds(step);
      } else {
        const hal::Loop& loop = hal::loop_of(original_, original_.commands[step.loop]);
        for (std::uint32_t turn = 0; turn < loop.at_most && holds(step, loop); ++turn) {
          follow(step.body);
        }
      }
    }
  }

  bool holds(const Step& step, const hal::Loop& loop) {
    const bool copied = step.piece != LoopScript::kNoPiece;
    if (copied) submit(step.piece);
    wait_until_running(0);
    const hal::Binding& condition = original_.bindings(original_.commands[step.loop])[0];
    std::uint64_t bits = 0;
    std::memcpy(&bits,
                copied ? script_->read_back(false) : condition.memory->host + condition.offset,
                loop.bytes);
    return (bits & loop.mask) != 0;
  }

  // A loop that outlasts its first rounds keeps one more in flight, so that the device never waits
  // for the host. A short one is spared that round.
  void run_rounds(const Step& step) {
    constexpr std::uint64_t kRoundsAlone = 2;
    std::uint64_t submitted = 0;
    for (std::uint64_t round = 0;; ++round) {
      const std::size_t ahead = round < kRoundsAlone ? 0 : 1;
      for (; submitted <= round + ahead; ++submitted) submit(step.piece + submitted % 2);
      wait_until_running(ahead);
      std::uint32_t due = 0;
      std::memcpy(&due, script_->read_back(round % 2 != 0), sizeof due);
      if (due == RoundWriter::stretch_after(step.loop)) return;
    }
  }

  void submit(std::size_t piece) {
    if (!device_.traits().orders_batches) wait_until_running(0);
    std::vector<hal::Fence*> after;
    for (const auto& fence : after_) after.push_back(fence.get());
    if (!running_.empty()) after.push_back(running_.back().fence.get());
    std::unique_ptr<hal::Fence> fence = device_.submit(script_->piece(piece), after);
    if (!fence) fail(Errc::execution_failed, "the back end's submit returned no fence");
    running_.push_back({piece, std::move(fence)});
    after_.clear();
  }

  void wait_until_running(std::size_t most) {
    while (running_.size() > most) {
      const Running oldest = std::move(running_.front());
      running_.pop_front();
      oldest.fence->wait();
      if (timers_ != nullptr && script_->has_original_commands(oldest.piece)) {
        add_timings(timers_->timings(*oldest.fence));
      }
    }
  }

  // The entries of a command that ran in parts become one.
  void add_timings(std::vector<hal::Timing> parts) {
    std::ranges::sort(parts, {}, &hal::Timing::command);
    std::vector<hal::Timing> wholes;
    for (const hal::Timing& part : parts) {
      if (wholes.empty() || wholes.back().command != part.command) wholes.push_back(part);
      wholes.back().start = std::min(wholes.back().start, part.start);
      wholes.back().end = std::max(wholes.back().end, part.end);
    }
    std::ranges::stable_sort(wholes, {}, &hal::Timing::start);
    outcome_.timings.insert(outcome_.timings.end(), wholes.begin(), wholes.end());
  }

  hal::Device& device_;
  hal::Timers* timers_;
  const hal::Batch& original_;
  std::shared_ptr<const LoopScript> script_;
  SharedFences after_;  // Until the first piece is submitted.
  std::deque<Running> running_;
  LoopOutcome outcome_;
};

// It may outlive the device, so it holds nothing of that.
class DrivenFence final : public hal::Fence {
 public:
  bool done() override {
    if (!done_.load(std::memory_order_acquire)) return false;
    if (outcome_.error) throw Error(*outcome_.error);
    return true;
  }

  void wait() override {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [this] { return done(); });
  }

  bool notify(const std::function<void()>& ended) override {
    if (const std::lock_guard lock(mutex_); !done_) {
      on_end_ = ended;
      return true;
    }
    ended();
    return true;
  }

  void finish(LoopOutcome outcome) {
    std::unique_lock lock(mutex_);
    outcome_ = std::move(outcome);
    done_.store(true, std::memory_order_release);
    const auto on_end = std::exchange(on_end_, nullptr);
    lock.unlock();
    ended_.notify_all();
    if (on_end) on_end();
  }

  std::vector<hal::Timing> take_timings() { return std::move(outcome_.timings); }

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  std::atomic<bool> done_ = false;
  std::function<void()> on_end_;
  LoopOutcome outcome_;
};

}  // namespace

std::shared_ptr<hal::Fence> drive_loops(hal::Device& device, hal::Timers* timers,
                                        const hal::Batch& original,
                                        std::shared_ptr<const LoopScript> script,
                                        SharedFences after) {
  const auto fence = std::make_shared<DrivenFence>();
  auto driver =
      std::make_shared<LoopDriver>(device, timers, original, std::move(script), std::move(after));
  run_unbounded([fence, driver = std::move(driver)]() mutable {
    LoopOutcome outcome = std::move(*driver).run();
    driver = nullptr;  // The device may be gone once the fence is done.
    fence->finish(std::move(outcome));
  });
  return fence;
}

std::vector<hal::Timing> take_loop_timings(hal::Fence& fence) {
  return static_cast<DrivenFence&>(fence).take_timings();
}

}  // namespace plait::detail
