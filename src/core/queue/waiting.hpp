// The waits that happen within a QueueLock.
#pragma once

#include <vector>

#include "core/queue/queue.hpp"

namespace plait::detail {

[[noreturn]] void refuse_wait(const char* what, const char* place);
/// Throws if waiting for `works` is forbidden here, or would wait for this thread's own commit.
void check_may_wait(QueueLock& lock, const std::vector<Work*>& works, const char* what,
                    bool forever);
/// The waiting thread does the queue's work on the way: it waits on the fences before `work`,
/// oldest first, and launches what they held.
bool await(QueueLock& lock, Work& work, Work::State state, Clock::time_point deadline);
/// Ends all work whose fence is done.
void poll_frontier(QueueLock& lock);
/// Holds the caller while the device has too much unfinished work.
void apply_back_pressure(QueueLock& lock, const DeviceState& device);

}  // namespace plait::detail
