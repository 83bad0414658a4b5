// The reasons for which the queue refuses a list, given what is in flight. All of this needs the
// queue's lock, after catch_up(). `works` are the list's own, which have not been admitted yet.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/queue/queue.hpp"
#include "core/queue/submit.hpp"

namespace plait::detail {

/// Throws if the list conflicts with a mapping, could never finish, or must wait where it may not.
/// Returns false if the request's WaitPolicy declines it.
bool is_acceptable(QueueLock& lock, std::span<const std::shared_ptr<Work>> works,
                   const SubmitRequest& request);

/// The first command of `work` that conflicts with an access to `root`, and what it does there:
/// "dispatch 'saxpy' (command 3 of its list) writes bytes 0 to 64".
std::string describe_conflict(const Work& work, const Allocation& root, const Mapped& access);

}  // namespace plait::detail
