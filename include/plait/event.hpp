#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include <plait/api.hpp>

namespace plait {
namespace detail {
struct Internal;
class EventState;
}  // namespace detail

/// A 64-bit counter that only rises. The host, and commands on any device, can both raise it and
/// wait for it.
class PLAIT_API Event {
 public:
  std::uint64_t value() const;
  /// Does nothing if the counter is there already.
  void signal(std::uint64_t value) const;
  /// False if the time ran out. Throws the error of a list that failed before it could signal.
  bool wait(std::uint64_t value, std::chrono::nanoseconds timeout) const;
  void wait(std::uint64_t value) const { wait(value, std::chrono::nanoseconds::max()); }
  explicit operator bool() const { return state_ != nullptr; }

 private:
  friend struct detail::Internal;
  std::shared_ptr<detail::EventState> state_;
};

}  // namespace plait
