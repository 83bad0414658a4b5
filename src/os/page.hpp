// In a browser the program shares one thread with its page, and must never block it.
//
// What other systems give a thread to is a task there, which the page's event loop starts. Where
// the browser has JSPI, each task and main() has a stack of its own, and waits by being suspended.
// So tasks take turns only where one waits, and a mutex guards nothing: do not wait while holding
// one, unless another task may safely come in.
#pragma once

#include "base/error.hpp"
#include "os/threads.hpp"

namespace plait {

/// Whether this is a build for the browser. Only then are the functions of namespace page defined,
/// so call them under `if constexpr`.
#if defined(__EMSCRIPTEN__)
inline constexpr bool kInBrowser = true;
#else
inline constexpr bool kInBrowser = false;
#endif

namespace page {

/// Null if this code can be suspended. Otherwise what it is, as NoWaitScope::place() puts it.
const char* unsuspendable_place();
/// Lets the page and other tasks run, until wake() is called with `token` or the time has run out.
void suspend(const void* token, Clock::time_point deadline = Clock::time_point::max());
void wake(const void* token);

}  // namespace page

/// Whether this code has the means to wait, even where a NoWaitScope forbids that to users.
inline bool can_block() {
  if constexpr (kInBrowser) return page::unsuspendable_place() == nullptr;
  return true;
}

/// Throws invalid_argument, saying that `what` would wait, unless can_block().
inline void require_means_to_wait(const char* what) {
  if constexpr (kInBrowser) {
    if (const char* place = page::unsuspendable_place()) {
      fail(Errc::invalid_argument, "{} would wait, which {} cannot; use Submission::then", what,
           place);
    }
  }
}

}  // namespace plait
