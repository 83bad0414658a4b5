// What the success or failure of work means for the bytes that it was to write, and for callbacks.
#pragma once

#include <functional>
#include <memory>

#include "core/queue/work.hpp"

namespace plait::detail {

// These two need the queue's lock, and all earlier conflicting work to have retired.

/// The failure of earlier work whose results this would use.
std::shared_ptr<Failure> find_failed_input(const Work& work);
/// Settles whether it failed, and marks or clears the bytes that it was to write.
void record_outcome(Work& work);

/// An exception from the callback goes no further.
void run_callback(const std::function<void(const Error*)>& callback, Failure* failure) noexcept;

}  // namespace plait::detail
