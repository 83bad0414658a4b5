#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <utility>

#include <plait/api.hpp>
#include <plait/error.hpp>
#include <plait/timeout.hpp>

namespace plait {
namespace detail {
struct Internal;
struct Work;
}  // namespace detail

struct SubmitOptions {
  /// Take no turns with libraries that share the list's memory (<plait/sharing.hpp>).
  bool overlap = false;
};

/// Submitted work. Dropping it does not wait; the work holds what it uses.
class PLAIT_API Submission {
 public:
  /// Whether it has finished, well or not.
  bool done() const;
  /// Throws the work's error. Callbacks have run when it returns.
  void wait() const;
  /// The same, but false if the time ran out.
  template <class Rep, class Period>
  bool wait(std::chrono::duration<Rep, Period> timeout) const {
    return wait_for(detail::saturated(timeout));
  }
  /// Runs once, with null on success, on one of Plait's threads, or here if the work has finished.
  /// It may call any Plait function that does not wait.
  void then(std::function<void(const Error*)> callback) const;
  explicit operator bool() const { return state_ != nullptr; }

  // co_await: the coroutine resumes on one of Plait's threads, where it may wait.
  bool await_ready() const { return done(); }
  template <class Coroutine>
  void await_suspend(Coroutine coroutine) const {
    resume_later([coroutine] { coroutine.resume(); });
  }
  void await_resume() const { wait(); }

 private:
  friend struct detail::Internal;
  bool wait_for(std::chrono::nanoseconds timeout) const;
  void resume_later(std::function<void()> resume) const;

  std::shared_ptr<detail::Work> state_;
};

/// A place in the submission order whose work has not been released yet. Dropping it commits.
class PLAIT_API Deferred {
 public:
  Deferred() = default;
  Deferred(Deferred&& other) noexcept = default;
  Deferred& operator=(Deferred other) noexcept {
    std::swap(gate_, other.gate_);
    std::swap(submission_, other.submission_);
    return *this;
  }
  ~Deferred() { commit(); }

  /// Releases the work, from any thread. A second call returns the same submission.
  Submission commit() noexcept;

 private:
  friend struct detail::Internal;
  std::shared_ptr<detail::Work> gate_;
  Submission submission_;
};

}  // namespace plait
