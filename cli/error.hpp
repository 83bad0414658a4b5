#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace plait::cli {

/// Ends the command with a message for the user.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw std::runtime_error(fmt::format(format, std::forward<Args>(args)...));
}

/// Calls `action`, and puts `subject` before the message of its error.
template <class Action, class... Args>
auto about(std::string_view subject, const Action& action, const Args&... args) {
  try {
    return action(args...);
  } catch (const std::runtime_error& error) {
    refuse("{}: {}", subject, error.what());
  }
}

/// Tells the user of something that is no mistake. Standard output is kept for results.
inline void note(const std::string& message) { fmt::print(stderr, "plait: note: {}\n", message); }

}  // namespace plait::cli
