#pragma once

#include <chrono>

namespace plait::detail {

/// A timeout too long for nanoseconds to hold is for ever, where a plain cast would wrap.
template <class Rep, class Period>
std::chrono::nanoseconds saturated(std::chrono::duration<Rep, Period> timeout) {
  using std::chrono::nanoseconds;
  const double seconds = std::chrono::duration<double>(timeout).count();
  if (seconds >= 9e9) return nanoseconds::max();
  return seconds > 0 ? std::chrono::duration_cast<nanoseconds>(timeout) : nanoseconds(0);
}

}  // namespace plait::detail
