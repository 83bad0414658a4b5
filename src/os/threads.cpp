#include "os/threads.hpp"

#include <algorithm>

namespace plait {

std::atomic<std::uint32_t> detail::forks = 0;

Clock::time_point deadline_after(std::chrono::nanoseconds timeout) {
  const auto now = Clock::now();
  if (timeout >= Clock::time_point::max() - now) return Clock::time_point::max();
  return now + std::max(timeout, std::chrono::nanoseconds(0));
}

std::size_t processor_count() {
  struct Count {
    std::size_t value = detail::count_processors();
  };
  return process_wide<Count>().value;
}

const std::string& processor_name() {
  static const auto* const name = [] {
    const std::string told = detail::read_processor_name();
    return new std::string(told.empty() ? "CPU" : told);
  }();
  return *name;
}

}  // namespace plait
