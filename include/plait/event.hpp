#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include <plait/api.hpp>
#include <plait/timeout.hpp>

namespace plait {
namespace detail {
struct Internal;
class EventState;
}  // namespace detail

/// A 64-bit counter that only rises. The host, and commands on any device, can both raise it and
/// wait for it. Once no handle and no signal of it is left, lists that still wait for it fail.
class PLAIT_API Event {
 public:
  std::uint64_t value() const;
  /// Does nothing if the counter is there already.
  void signal(std::uint64_t value) const;
  /// False if the time ran out. Throws the error of a list that failed before it could signal.
  template <class Rep, class Period>
  bool wait(std::uint64_t value, std::chrono::duration<Rep, Period> timeout) const {
    return wait_for(value, detail::saturated(timeout));
  }
  void wait(std::uint64_t value) const { wait_for(value, std::chrono::nanoseconds::max()); }
  explicit operator bool() const { return state_ != nullptr; }

 private:
  friend struct detail::Internal;
  bool wait_for(std::uint64_t value, std::chrono::nanoseconds timeout) const;

  std::shared_ptr<detail::EventState> state_;
};

}  // namespace plait
