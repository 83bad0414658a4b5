// Waits that Ctrl-C can end.
//
// Only Python's main thread handles signals, and most of Plait's waits have no timeout. So the main
// thread hands such a call to a deputy thread, and walks away from it when it is interrupted. That
// costs two wake-ups, which are saved when all that was submitted has finished.
//
// Call these with the GIL. A job runs without it, maybe on another thread and maybe after its
// caller has gone, so it captures by value, and no Python object.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>

#include <plait/submission.hpp>

namespace plait::python {

/// For a job that is slow in itself, such as compiling.
void interruptible(std::function<void()> job);
/// For a job that is slow only while submitted work is unfinished. That gets `patience` to finish.
void blocking(std::function<void()> job,
              std::chrono::microseconds patience = std::chrono::microseconds(100));

/// The same two, for a job with a result.
template <class Job, class Run = decltype(&interruptible)>
auto result_of(Job job, Run run = interruptible) {
  const auto result = std::make_shared<std::optional<decltype(job())>>();
  run([result, job = std::move(job)] { result->emplace(job()); });
  return std::move(**result);
}

/// `attempt` waits for as long as it is told, and says whether that was enough.
bool wait_in_slices(std::function<bool(std::chrono::nanoseconds)> attempt,
                    std::optional<double> seconds);
bool wait(const Submission& submission, std::optional<double> seconds = {});

/// Runs a job that submits, which waits if the device is far behind, and tracks the result.
/// `kept` lives until the work is known to have finished.
Submission submit(std::function<Submission()> job, std::shared_ptr<void> kept = {});
/// Counts a small write, which may be a list of its own. True if the device may be far behind.
bool write_may_block();
/// Tells `blocking` and the exit of work that may be unfinished. It needs no GIL.
void track(Submission submission, std::shared_ptr<void> kept = {});
/// The same for what has no Submission: it counts as unfinished while a copy of the result lives.
std::shared_ptr<void> unfinished();

/// For a wait inside the library, without the GIL: runs the handlers of signals, and says whether
/// one has raised. That exception is raised again once Python's code goes on.
bool signal_has_raised();
/// The address of the exception that is being handled, or null.
const void* handled_exception();
/// Whether an exception is why the object that is being destroyed goes. The one that was being
/// handled when the object was made is not.
bool dropped_by_exception(const void* made_during);

/// Prepares for exit and fork.
void watch_process();

}  // namespace plait::python
