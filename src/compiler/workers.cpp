#include "compiler/workers.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "base/error.hpp"
#include "os/environment.hpp"
#include "os/location.hpp"
#include "os/process.hpp"
#include "os/threads.hpp"

namespace plait::compiler {
namespace {

constexpr std::uint32_t kUsualSeconds = 120;
constexpr std::string_view kTimeAdvice = "PLAIT_COMPILE_TIMEOUT sets that limit";

std::string worker_path(Task task) {
  if (task == Task::trial) return support_file("plait-trial");
  if (task == Task::hiprtc) return support_file("plait-hiprtc");
  const bool hlsl = task == Task::hlsl;
  const std::string chosen = environment_variable(hlsl ? "PLAIT_HLSL" : "PLAIT_SLANG");
  return !chosen.empty() ? chosen : support_file(hlsl ? "plait-hlsl" : "plait-slang");
}

struct Worker {
  std::string path;
  std::unique_ptr<Process> process;
};

// Never destroyed: workers leave when their channel closes. A forked child starts afresh.
struct Pool {
  std::mutex mutex;
  std::condition_variable freed;
  unsigned places = std::max(4U, std::thread::hardware_concurrency());
  std::vector<Worker> idle;
};

// One place in the pool, with the worker of this program that was idle last, if there is one.
class Lease {
 public:
  explicit Lease(const std::string& path) {
    std::unique_lock lock(pool_.mutex);
    pool_.freed.wait(lock, [&] { return pool_.places != 0; });
    --pool_.places;
    const auto found =
        std::ranges::find(pool_.idle.rbegin(), pool_.idle.rend(), path, &Worker::path);
    if (found == pool_.idle.rend()) return;
    worker = std::move(*found);
    pool_.idle.erase(std::next(found).base());
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    const std::lock_guard lock(pool_.mutex);
    if (worker.process) pool_.idle.push_back(std::move(worker));
    ++pool_.places;
    pool_.freed.notify_one();
  }

  Worker worker;

 private:
  Pool& pool_ = process_wide<Pool>();
};

std::optional<Reply> exchange(Process& process, const std::string& message,
                              Process::Deadline deadline) {
  std::string length;
  std::string reply;
  if (!process.send(message, deadline) ||
      !process.receive(length, sizeof(std::uint32_t), deadline) ||
      !process.receive(reply, decode<std::uint32_t>(length), deadline)) {
    return std::nullopt;
  }
  return decode<Reply>(reply);
}

Worker start(const std::string& path, Task task) {
  try {
    return {path, std::make_unique<Process>(std::vector{path}, Process::Errors::discarded)};
  } catch (const Error& error) {
    if (task == Task::trial) throw;
    if (task == Task::hiprtc) {
      fail(Errc::backend_unavailable, "the program that runs hiprtc is missing ({})", error.what());
    }
    if (task == Task::hlsl) {
      fail(Errc::backend_unavailable,
           "FXC and DXC run only on Windows, in a helper that is missing ({}); a bundle with the "
           "target hlsl needs neither until it is loaded",
           error.what());
    }
    fail(Errc::compile_failed, "the Slang compiler is missing ({}); install it, or load a bundle",
         error.what());
  }
}

}  // namespace

std::uint32_t time_limit(std::uint32_t usual) {
  constexpr unsigned long kLongest = 1'000'000;
  const char* chosen = std::getenv("PLAIT_COMPILE_TIMEOUT");
  if (chosen == nullptr) return usual;
  if (std::string_view(chosen).find_first_not_of("0123456789") != std::string_view::npos) {
    fail(Errc::invalid_argument,
         "PLAIT_COMPILE_TIMEOUT is '{}', but must be a whole number of seconds", chosen);
  }
  const unsigned long seconds = std::strtoul(chosen, nullptr, 10);
  return seconds != 0 ? static_cast<std::uint32_t>(std::min(seconds, kLongest)) : usual;
}

void fail_out_of_time(std::string_view who, std::uint32_t seconds) {
  fail(Errc::compile_failed, "{} was stopped after {} s; {}", who, seconds, kTimeAdvice);
}

bool is_out_of_time(const Error& error) {
  return std::string_view(error.what()).ends_with(kTimeAdvice);
}

std::string ask_worker(Order order) {
  order.seconds = time_limit(kUsualSeconds);
  const std::string message = encode(encode(order));
  const std::string path = worker_path(order.task);
  const char* who = order.task == Task::nvrtc    ? "NVRTC"
                    : order.task == Task::hiprtc ? "hiprtc"
                    : order.task == Task::hlsl   ? "the HLSL compiler"
                    : order.task == Task::trial  ? "a trial of it"
                                                 : "the Slang compiler";
  Lease lease(path);
  for (;;) {
    const bool reused = lease.worker.process != nullptr;
    Worker worker = reused ? std::move(lease.worker) : start(path, order.task);
    const auto deadline = Clock::now() + std::chrono::seconds(order.seconds);
    if (auto reply = exchange(*worker.process, message, deadline)) {
      lease.worker = std::move(worker);
      if (!reply->succeeded) throw Error(reply->error, reply->body);
      return std::move(reply->body);
    }
    if (Clock::now() >= deadline) fail_out_of_time(who, order.seconds);
    const std::string end = worker.process->finish(deadline);
    // One that had been idle may simply have left, so a new one gets a try.
    if (reused) continue;
    if (end == kLacksLibrary) {
      if (order.task == Task::trial) fail(Errc::io, "'{}' cannot load the library", path);
      fail(Errc::compile_failed, "'{}' cannot load Slang's libraries; run it to see which", path);
    }
    fail(Errc::compile_failed, "{} (in '{}') {}", who, path,
         end.empty() ? "ended without an answer" : end);
  }
}

}  // namespace plait::compiler
