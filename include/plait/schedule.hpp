#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <plait/api.hpp>

namespace plait {
namespace detail {
struct Internal;
struct ScheduleState;
}  // namespace detail

enum class Hazard { read_after_write, write_after_write, write_after_read };

/// Why one command of a list runs after another.
struct Dependency {
  std::size_t before, after;  ///< The commands' indices.
  Hazard hazard;
  std::string buffer;                 ///< Or texture.
  std::size_t first_byte, last_byte;  ///< [first, last) of the allocation bounds what they share.
  /// For a texture, in place of the bytes: "mip 1, layers 0 to 5".
  std::string subresources = {};
};

/// The order that Plait derived for a list. It holds no buffer.
struct PLAIT_API Schedule {
  /// What an optimised Program hands to the device as one.
  struct Launch {
    std::vector<std::size_t> commands;  ///< The indices of those that it holds.
    std::string name;                   ///< Of a fused kernel, as the profiler has it; else empty.
    std::string reason;                 ///< Why it was not joined with more, or empty.
  };

  std::size_t commands = 0;  ///< Those that do something: an empty dispatch or copy is not counted.
  /// If the longest chain of dependencies has n commands, this is n - 1. Like `commands`, it counts
  /// a loop as one command, and then its body once.
  std::size_t barriers = 0;
  /// Of a Program after `optimize`, on a device that fuses. Otherwise there are none.
  std::vector<Launch> launches = {};

  /// The direct dependencies, ordered by the later command; the first `limit` of them.
  std::vector<Dependency> dependencies(std::size_t limit = 100'000) const;
  /// Each dependency: two commands, the buffer, the bytes, the kind. Like dot(), it shows the first
  /// 10,000.
  std::string explain() const;
  std::string dot() const;  ///< The same as a Graphviz graph, one rank a level.

 private:
  friend struct detail::Internal;
  std::shared_ptr<const detail::ScheduleState> state_;
};

}  // namespace plait
