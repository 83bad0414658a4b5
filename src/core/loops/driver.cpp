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
#include "os/page.hpp"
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

  /// Goes on until it needs a piece to have ended, and returns that one's fence. Call
  /// finish_oldest() next. Null once the script is over, and nothing is running any more.
  hal::Fence* advance() {
    while (running_.size() <= most_running_) {
      if (outcome_.error || path_.empty()) {
        most_running_ = 0;
        if (running_.empty()) return nullptr;
      } else {
        most_running_ = SIZE_MAX;
        attempt([&] { take_step(); });
      }
    }
    return running_.front().fence.get();
  }

  /// Waits for that fence, unless it is done.
  void finish_oldest() {
    const Running oldest = std::move(running_.front());
    running_.pop_front();
    attempt([&] {
      oldest.fence->wait();
      if (timers_ != nullptr && script_->has_original_commands(oldest.piece)) {
        add_timings(timers_->timings(*oldest.fence));
      }
    });
  }

  LoopOutcome take_outcome() { return std::move(outcome_); }

 private:
  using Step = LoopScript::Step;
  struct Running {
    std::size_t piece;
    std::unique_ptr<hal::Fence> fence;
  };
  // How far the script, or the body of a loop, has come.
  struct Place {
    std::span<const Step> rest;
    std::uint64_t turn = 0;       // Or round, of the first of `rest`.
    std::uint64_t submitted = 0;  // Rounds.
    bool asked = false;           // The device's answer for this turn is there.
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

  void take_step() {
    Place& place = path_.back();
    if (place.rest.empty()) return path_.pop_back();
    const Step& step = place.rest.front();
    if (step.kind == Step::Kind::rounds) return go_on_with_rounds(step, place);
    if (step.kind != Step::Kind::once) return go_on_with_loop(step, place);
    if (try_submit(step.piece)) place = {place.rest.subspan(1)};
  }

  void go_on_with_loop(const Step& step, Place& place) {
    const hal::Loop& loop = hal::loop_of(original_, original_.commands[step.loop]);
    if (!place.asked && place.turn < loop.at_most) {
      place.asked = step.piece == LoopScript::kNoPiece || try_submit(step.piece);
      most_running_ = 0;
    } else if (std::exchange(place.asked, false) && holds(step, loop)) {
      ++place.turn;
      path_.push_back({step.body});
    } else {
      place = {place.rest.subspan(1)};
    }
  }

  bool holds(const Step& step, const hal::Loop& loop) const {
    const bool copied = step.piece != LoopScript::kNoPiece;
    const hal::Binding& condition = original_.bindings(original_.commands[step.loop])[0];
    std::uint64_t bits = 0;
    std::memcpy(&bits,
                copied ? script_->read_back(false) : condition.memory->host + condition.offset,
                loop.bytes);
    return (bits & loop.mask) != 0;
  }

  // A loop that outlasts its first rounds keeps one more in flight, so that the device never waits
  // for the host. A short one is spared that round.
  void go_on_with_rounds(const Step& step, Place& place) {
    constexpr std::uint64_t kRoundsAlone = 2;
    if (std::exchange(place.asked, false)) {
      std::uint32_t due = 0;
      std::memcpy(&due, script_->read_back(place.turn++ % 2 != 0), sizeof due);
      if (due == RoundWriter::stretch_after(step.loop)) place = {place.rest.subspan(1)};
      return;
    }
    const std::size_t ahead = place.turn < kRoundsAlone ? 0 : 1;
    for (; place.submitted <= place.turn + ahead; ++place.submitted) {
      if (!try_submit(step.piece + place.submitted % 2)) return;
    }
    most_running_ = ahead;
    place.asked = true;
  }

  // Returns false if the pieces that are running must end first.
  bool try_submit(std::size_t piece) {
    if (!running_.empty() && !device_.traits().orders_batches) {
      most_running_ = 0;
      return false;
    }
    std::vector<hal::Fence*> after;
    for (const auto& fence : after_) after.push_back(fence.get());
    if (!running_.empty()) after.push_back(running_.back().fence.get());
    std::unique_ptr<hal::Fence> fence = device_.submit(script_->piece(piece), after);
    if (!fence) fail(Errc::execution_failed, "the back end's submit returned no fence");
    running_.push_back({piece, std::move(fence)});
    after_.clear();
    return true;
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
  std::vector<Place> path_ = {{script_->steps()}};
  std::deque<Running> running_;
  std::size_t most_running_ = SIZE_MAX;  // For the next step.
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

// A page goes on when a fence tells it to, so that loops also run where nothing can wait.
void drive(const std::shared_ptr<std::optional<LoopDriver>>& own,
           const std::shared_ptr<DrivenFence>& fence) {
  LoopDriver& driver = own->value();  // NOLINT(bugprone-unchecked-optional-access)
  for (hal::Fence* awaited = nullptr; (awaited = driver.advance()) != nullptr;) {
    if constexpr (kInBrowser) {
      const auto go_on = [&driver, own, fence] {
        driver.finish_oldest();
        drive(own, fence);
      };
      if (awaited->notify(go_on)) return;
    }
    driver.finish_oldest();
  }
  LoopOutcome outcome = driver.take_outcome();
  own->reset();  // The device may be gone once the fence is done.
  fence->finish(std::move(outcome));
}

}  // namespace

std::shared_ptr<hal::Fence> drive_loops(hal::Device& device, hal::Timers* timers,
                                        const hal::Batch& original,
                                        std::shared_ptr<const LoopScript> script,
                                        SharedFences after) {
  const auto fence = std::make_shared<DrivenFence>();
  const auto driver = std::make_shared<std::optional<LoopDriver>>(
      std::in_place, device, timers, original, std::move(script), std::move(after));
  run_unbounded([driver, fence] { drive(driver, fence); });
  return fence;
}

std::vector<hal::Timing> take_loop_timings(hal::Fence& fence) {
  return static_cast<DrivenFence&>(fence).take_timings();
}

}  // namespace plait::detail
