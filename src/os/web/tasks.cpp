// The threads of os/threads.hpp, as tasks of a page. See os/page.hpp.
#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "base/error.hpp"
#include "os/page.hpp"
#include "os/threads.hpp"

extern "C" {

// In tasks.js.
bool plait_page_has_jspi();
std::uint32_t plait_page_task_serial();  // Zero outside a stack that can be suspended.
void plait_page_post(void (*run)(void* task), void* task);
void plait_page_suspend(const void* token, double milliseconds);  // Negative for no limit.
void plait_page_wake(const void* token);

// The exceptions that are being thrown and handled, as the Itanium C++ ABI keeps them.
struct PlaitExceptions {
  void* caught;
  unsigned uncaught;
};
PlaitExceptions* __cxa_get_globals();  // NOLINT(bugprone-reserved-identifier)
}

namespace plait {
namespace {

const char* no_wait_place = nullptr;  // Of the code that is running.

}  // namespace

const char* page::unsuspendable_place() {
  if (plait_page_task_serial() != 0) return nullptr;
  return plait_page_has_jspi() ? "a call from JavaScript, outside main() and plait::start_task,"
                               : "code in a browser without JSPI";
}

// What a thread would keep for itself is put aside meanwhile.
void page::suspend(const void* token, Clock::time_point deadline) {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  const double time = deadline == Clock::time_point::max()
                          ? -1
                          : std::ceil(std::max(Milliseconds(deadline - Clock::now()).count(), 0.0));
  const char* const place = std::exchange(no_wait_place, nullptr);
  const PlaitExceptions exceptions = std::exchange(*__cxa_get_globals(), {});
  plait_page_suspend(token, time);
  *__cxa_get_globals() = exceptions;
  no_wait_place = place;
}

void page::wake(const void* token) { plait_page_wake(token); }

std::size_t detail::count_processors() { return 1; }

std::string detail::read_processor_name() { return {}; }

// NOLINTNEXTLINE(performance-unnecessary-value-param): other systems keep it.
void start_thread(const char* name, std::function<void()> /*body*/) {
  fail(Errc::unsupported, "a page has no threads, so none can be started for {}", name);
}

void run_unbounded(std::function<void()> task) {
  using Task = std::function<void()>;
  const auto run = [](void* own) noexcept { (*std::unique_ptr<Task>(static_cast<Task*>(own)))(); };
  plait_page_post(run, new Task(std::move(task)));
}

void run_detached(std::function<void()> task) { run_unbounded(std::move(task)); }

void run_together(std::size_t /*threads*/, const std::function<void()>& body) { body(); }

// Tasks count from 2.
std::uint64_t thread_serial() { return std::max<std::uint64_t>(plait_page_task_serial(), 1); }

NoWaitScope::NoWaitScope(const char* place) : outer_(std::exchange(no_wait_place, place)) {}
NoWaitScope::~NoWaitScope() { no_wait_place = outer_; }
const char* NoWaitScope::place() {
  return no_wait_place != nullptr ? no_wait_place : page::unsuspendable_place();
}

}  // namespace plait
