#pragma once

#include <cstddef>
#include <functional>

namespace plait {

/// Only the pages that are reached take memory.
inline constexpr std::size_t kDeepStackBytes = std::size_t{256} << 20;

/// Runs `body` on a thread with a large stack, waits for it, and rethrows what it threw. Compilers
/// recurse as deeply as a kernel's code is nested or chained, and a caller's own stack may be
/// small. Throws out_of_memory if there can be no such thread.
void run_on_deep_stack(const std::function<void()>& body);

}  // namespace plait
