#include "interpreter.hpp"

#include <atomic>
#include <chrono>
#include <thread>

#include "convert.hpp"

namespace plait::python {
namespace {

// A reference that waits for a thread with the GIL. The list takes no lock, so it survives a fork.
struct Orphan {
  PyObject* object;
  Orphan* next = nullptr;
};
std::atomic<Orphan*> orphans = nullptr;

std::atomic<bool> interpreter_closed = false;
std::atomic<int> visitors = 0;
std::atomic<int> callables = 0;
thread_local int visits_here = 0;

// Exit waits for those who were admitted.
class Visit {
 public:
  Visit() {
    ++visitors;
    ++visits_here;
    admitted_ = !interpreter_closed;
  }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit() {
    --visits_here;
    --visitors;
  }
  explicit operator bool() const { return admitted_; }

 private:
  bool admitted_;
};

int release_orphans(void* /*unused*/ = nullptr) {
  if (orphans.load(std::memory_order_relaxed) == nullptr) return 0;
  const nb::error_scope scope;
  for (Orphan* next = orphans.exchange(nullptr); next != nullptr;) {
    const std::unique_ptr<Orphan> orphan(std::exchange(next, next->next));
    park_if_ended([&] { Py_DECREF(orphan->object); });
  }
  return 0;
}

void abandon(Orphan* orphan) {
  Orphan* first = orphans.load();
  do {
    orphan->next = first;
  } while (!orphans.compare_exchange_weak(first, orphan));
  // If the main thread is busy, the next thread that leaves an Unlocked does it.
  if (const Visit visit; visit && first == nullptr) Py_AddPendingCall(release_orphans, nullptr);
}

class Locked {
 public:
  Locked() : state_(park_if_ended(PyGILState_Ensure)) {}
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() {
    park_if_ended([&] { PyGILState_Release(state_); });
  }

 private:
  PyGILState_STATE state_;
};

// Calling an `async def` runs none of it, which must not pass for success.
void run(nb::handle function, const nb::tuple& arguments) {
  const nb::object result = invoke(function, arguments);
  if (result.is_none() || !nb::hasattr(result, "cr_frame")) return;
  invoke(result.attr("close"), nb::tuple());
  PyErr_SetString(PyExc_TypeError, "Plait's threads have no event loop to run an `async def`");
  throw nb::python_error();
}

}  // namespace

void park() {
  for (;;) std::this_thread::sleep_for(std::chrono::hours(24));
}

Unlocked::~Unlocked() {
  park_if_ended([&] { PyEval_RestoreThread(state_); });
  release_orphans();
}

std::shared_ptr<void> share(nb::object object) {
  const std::shared_ptr<Orphan> orphan(new Orphan{object.release().ptr()}, abandon);
  return {orphan, orphan->object};
}

nb::object invoke(nb::handle function, const nb::tuple& arguments, nb::handle keywords) {
  return checked(park_if_ended(
      [&] { return PyObject_Call(function.ptr(), arguments.ptr(), keywords.ptr()); }));
}

nb::object import_module(const char* name) {
  const nb::str key(name);
  return checked(park_if_ended([&] {
    PyObject* const loaded = PyImport_GetModule(key.ptr());
    return loaded != nullptr || PyErr_Occurred() != nullptr ? loaded : PyImport_Import(key.ptr());
  }));
}

Callable::Callable(const nb::object& function) : function_(share(function)) {
  if (PyCallable_Check(function.ptr()) == 0) refuse_type(class_name(function) + " is not callable");
  ++callables;
  census_ = {nullptr, [](void*) { --callables; }};
}

bool with_gil(const std::function<void()>& body) {
  const Visit visit;
  if (!visit) return false;
  const Locked locked;
  try {
    body();
  } catch (const nb::python_error& error) {
    throw error_from(error.value());
  }
  return true;
}

void Callable::call(const std::function<nb::tuple()>& arguments) const {
  if (with_gil([&] { run(static_cast<PyObject*>(function_.get()), arguments()); })) return;
  throw Error(Errc::execution_failed, "Python is exiting, and calls no more functions");
}

void Callable::notify(const std::function<nb::tuple()>& arguments) const {
  const Visit visit;
  if (!visit) return;
  const Locked locked;
  const nb::handle function = static_cast<PyObject*>(function_.get());
  try {
    run(function, arguments());
  } catch (nb::python_error& error) {
    error.restore();
    park_if_ended([&] { PyErr_WriteUnraisable(function.ptr()); });
  }
}

bool Callable::any_exists() { return callables != 0; }
bool Callable::running_here() { return visits_here != 0; }
bool Callable::any_running() { return visitors != 0; }
void Callable::refuse_all() { interpreter_closed = true; }
bool Callable::all_refused() { return interpreter_closed; }
void Callable::forget_other_threads() { visitors = visits_here; }

}  // namespace plait::python
