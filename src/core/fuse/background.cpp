#include "core/fuse/background.hpp"

#include <condition_variable>
#include <deque>
#include <utility>

#include "os/threads.hpp"

namespace plait::detail {
namespace {

constexpr std::size_t kMostWaitingJobs = 64;
constexpr std::chrono::seconds kLongestWaitAtExit(10);

struct FusionJobs {
  std::mutex mutex;
  std::condition_variable ended;
  std::deque<std::function<void()>> waiting;
  bool has_thread = false;
  std::atomic<bool> stopped = false;
};

void run_fusion_jobs() {
  FusionJobs& jobs = process_wide<FusionJobs>();
  std::unique_lock lock(jobs.mutex);
  while (!jobs.waiting.empty() && !jobs.stopped) {
    std::function<void()> job = std::move(jobs.waiting.front());
    jobs.waiting.pop_front();
    lock.unlock();
    std::exchange(job, nullptr)();
    lock.lock();
  }
  jobs.has_thread = false;
  jobs.ended.notify_all();
}

}  // namespace

bool fuse_in_background(std::function<void()> job) {
  FusionJobs& jobs = process_wide<FusionJobs>();
  const std::lock_guard lock(jobs.mutex);
  if (jobs.stopped || jobs.waiting.size() == kMostWaitingJobs) return false;
  if (!jobs.has_thread) start_thread("plait-fuse", run_fusion_jobs);
  jobs.has_thread = true;
  jobs.waiting.push_back(std::move(job));
  return true;
}

bool is_fusing_stopped() { return process_wide<FusionJobs>().stopped; }

void stop_fusing() {
  FusionJobs& jobs = process_wide<FusionJobs>();
  std::unique_lock lock(jobs.mutex);
  if (jobs.stopped.exchange(true)) return;
  jobs.ended.wait_for(lock, kLongestWaitAtExit, [&] { return !jobs.has_thread; });
}

}  // namespace plait::detail
