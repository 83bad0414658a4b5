// Limits that no driver states, and that end in a crash or a wrong result when code passes them.
//
// Lavapipe keeps the conditions around an instruction on a stack of 80, and past that it runs the
// wrong code without an error. It also turns an early exit into a branch around all that follows,
// unless the exit leaves a loop. This works out how deep that goes, from a walk over a shader.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace plait {

/// `Name` identifies a function.
template <class Name>
class NestingGauge {
 public:
  enum class Construct : std::uint8_t { branch, choice, loop, function };

  void start_function(Name name) {
    function_ = &functions_[name];
    open_ = {{Construct::function}};
  }
  void call(Name callee) { function_->calls.emplace_back(callee, open_.back().depth); }

  void open(Construct kind) {
    const std::size_t depth = open_.back().depth + 1;
    open_.push_back({kind, depth, depth});
    function_->depth = std::max(function_->depth, depth);
  }
  void start_arm() {
    open_.back().depth = open_.back().start;
    open_.back().arm_exits = false;
  }
  void close() {
    if (open_.size() == 1) return;
    const Level closed = open_.back();
    open_.pop_back();
    if (closed.target >= open_.size()) return;
    open_.back().depth += closed.kind == Construct::choice ? closed.exiting_arms : 1;
    exit(open_.size() - 1, closed.target);
  }

  /// `break`, `continue` and `return`.
  void leave() {
    const std::size_t target = innermost(Construct::choice);
    if (open_[target].kind == Construct::choice) exit(open_.size() - 1, target);
  }
  void start_next_turn() { exit(open_.size() - 1, innermost(Construct::loop)); }
  void leave_function() {
    const std::size_t loop = innermost(Construct::loop);
    exit(loop != 0 ? loop : open_.size() - 1, 0);
  }

  /// Of the deepest function, with those that it calls.
  std::size_t depth() {
    std::size_t deepest = 0;
    for (auto& [name, function] : functions_) {
      deepest = std::max(deepest, depth_with_calls(function));
    }
    return deepest;
  }

 private:
  struct Level {
    Construct kind;
    std::size_t start = 0, depth = 0;
    std::size_t target = SIZE_MAX;  ///< The outermost level that an exit from here is bound for.
    std::size_t exiting_arms = 0;
    bool arm_exits = false;
  };
  struct Function {
    std::size_t depth = 0;
    std::vector<std::pair<Name, std::size_t>> calls;
  };

  /// The index of the innermost level of this kind, or of one that Construct lists after it.
  std::size_t innermost(Construct least) const {
    std::size_t index = open_.size() - 1;
    while (open_[index].kind < least) --index;
    return index;
  }

  void exit(std::size_t from, std::size_t target) {
    if (target >= from) return;
    Level& level = open_[from];
    level.target = std::min(level.target, target);
    level.exiting_arms += level.arm_exits ? 0 : 1;
    level.arm_exits = true;
  }

  // Taking the calls out makes each function count once, in invalid code that calls itself too.
  std::size_t depth_with_calls(Function& function) {
    for (const auto& [name, depth] : std::exchange(function.calls, {})) {
      const auto callee = functions_.find(name);
      if (callee == functions_.end()) continue;
      function.depth = std::max(function.depth, depth + depth_with_calls(callee->second));
    }
    return function.depth;
  }

  std::map<Name, Function> functions_;
  Function* function_ = nullptr;
  std::vector<Level> open_;
};

/// Throws unsupported if NestingGauge::depth is too much for lavapipe.
inline void require_shallow(std::string_view kernel, std::size_t depth) {
  constexpr std::size_t kDeepest = 78;  // The driver adds a level or two of its own.
  if (depth <= kDeepest) return;
  fail(Errc::unsupported,
       "kernel '{}' has code that is nested {} deep, and lavapipe runs it wrongly past {}; "
       "each `else if`, early `return` and `continue` counts, so use a `switch` or a table",
       kernel, depth, kDeepest);
}

/// Throws unsupported if each thread has more bytes of arrays than CUDA would allow. Lavapipe keeps
/// those of up to 16 threads on one stack, and so takes half as many.
inline void require_local_memory(std::string_view kernel, std::uint64_t bytes, bool lavapipe) {
  const std::uint64_t limit = lavapipe ? 256 << 10 : 512 << 10;
  if (bytes <= limit) return;
  fail(Errc::unsupported,
       "kernel '{}' has {} bytes of arrays for each thread, and the limit is {}; use a buffer",
       kernel, bytes, limit);
}

}  // namespace plait
