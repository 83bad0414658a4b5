// Sharing Python's interpreter with Plait's threads.
//
// Two rules keep that free of deadlock. A call that may block gives up the GIL first. And Plait's
// threads take the GIL only to call a Python function, never to drop a reference.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>
#include <functional>
#include <memory>
#include <utility>

namespace plait::python {

namespace nb = nanobind;

/// Before 3.14, Python ends a thread that asks for the GIL during exit by pthread_exit. Unwinding
/// C++ frames would crash the process, so whoever catches that calls this, as later versions do.
[[noreturn]] void park();

/// For a call that may run Python code. It holds no reference of its own, as unwinding would drop
/// that without the GIL.
template <class Call>
auto park_if_ended(const Call& call) {
  try {
    return call();
  } catch (...) {
    if (std::current_exception()) throw;
    park();
  }
}

/// Releases the GIL for a scope. A daemon thread that outlives the interpreter stays here.
class Unlocked {
 public:
  Unlocked() : state_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();

 private:
  PyThreadState* state_;
};

/// Empties a handle without the GIL.
template <class T>
void drop(T& handle) {
  const Unlocked unlocked;
  [[maybe_unused]] const T dropped = std::move(handle);
}

/// A reference that any thread may drop, even after the interpreter has gone. It points at the
/// object.
std::shared_ptr<void> share(nb::object object);

/// As `function(*arguments, **keywords)`, but safe on a thread that the interpreter's exit
/// overtakes.
nb::object invoke(nb::handle function, const nb::tuple& arguments, nb::handle keywords = {});
nb::object import_module(const char* name);  ///< Safe likewise.

/// Runs `body` with the GIL, on a thread that lacks it. Throws what that raises as an Error. False,
/// and nothing runs, once Python is exiting.
bool with_gil(const std::function<void()>& body);

/// A Python function that any thread may hold and call, without the GIL.
class Callable {
 public:
  explicit Callable(const nb::object& function);

  /// `arguments` runs with the GIL. Throws what the function raises as an Error, and throws too
  /// once Python is exiting.
  void call(const std::function<nb::tuple()>& arguments) const;
  /// The same, but an exception goes to sys.unraisablehook, and during exit it does nothing.
  void notify(const std::function<nb::tuple()>& arguments) const;

  static bool any_exists();
  static bool running_here();  ///< On this thread.
  static bool any_running();
  /// From now on no thread enters the interpreter.
  static void refuse_all();
  static bool all_refused();
  static void forget_other_threads();  ///< In a forked child.

 private:
  std::shared_ptr<void> function_;
  std::shared_ptr<void> census_;
};

}  // namespace plait::python
