// The ways to wait for work.
#pragma once

#include <vector>

#include "core/queue/queue.hpp"

namespace plait::detail {

/// How often a long wait asks whether it has been interrupted.
inline constexpr std::chrono::milliseconds kInterruptInterval(20);

/// Waits, on any thread, until the work has reached `state` or the time has run out.
bool await(Work& work, Work::State state, Clock::time_point deadline = Clock::time_point::max());
/// The same for a user, who gets an error in place of a hang, and then the work's failure.
bool wait(Work& work, const char* what, Clock::time_point deadline = Clock::time_point::max());
/// Waits for the work of `device` so far, or only that on `timeline`.
void join(DeviceState& device, Timeline* timeline);
/// Joins, then throws a failure that nobody has seen.
void synchronize(DeviceState& device, Timeline* timeline);
/// Waits for the work that can finish without the host. Does nothing where waiting is forbidden.
void wait_for_released(DeviceState& device);

[[noreturn]] void refuse_wait(const char* what, const char* place);
/// Throws if waiting for `works` is forbidden here, or would wait for this thread's own commit.
void check_may_wait(QueueLock& lock, const std::vector<Work*>& works, const char* what,
                    bool forever);
/// The waiting thread does the queue's work on the way: it waits on the fences before `work`,
/// oldest first, and launches what they held.
bool await(QueueLock& lock, Work& work, Work::State state, Clock::time_point deadline);
/// The unsettled work that is `wanted`, the newest first: waiting for that mostly covers the rest.
std::vector<std::shared_ptr<Work>> unsettled(const QueueLock& lock,
                                             const std::function<bool(const Work&)>& wanted);
/// Forgets the oldest of the timeline's works, as far as they have settled.
void forget_settled(Timeline& timeline);

/// Blocks the caller while the device has too much unfinished work.
void apply_back_pressure(QueueLock& lock, const DeviceState& device);

}  // namespace plait::detail
