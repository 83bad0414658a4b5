#include "backends/cuda_like/unfenced.hpp"

#include <cstdio>

#include "backends/cuda_like/direct.hpp"
#include "backends/cuda_like/printing.hpp"
#include "base/error.hpp"
#include "os/threads.hpp"

namespace plait::cuda_like {

UnfencedLaunches::~UnfencedLaunches() {
  if (kept_.empty()) return;
  const Context::Scope scope(*context_);
  try {
    context_->wait_for_all_streams();
  } catch (...) {  // NOLINT(bugprone-empty-catch): nothing runs on a device that has failed.
  }
}

void UnfencedLaunches::run(const hal::Batch& batch, void* stream) {
  constexpr std::size_t kMostKeptFunctions = 4096;
  const Context::Scope scope(*context_);
  try {
    launch_in_order(Batch{batch}, functions_, static_cast<NativeStream>(stream));
  } catch (...) {
    keep_functions_of(batch);
    throw;
  }
  if (keep_functions_of(batch) > kMostKeptFunctions && !is_capturing(stream)) finish();
}

// It comes after the launches, so a finish() that has let go of a function also waits for them.
std::size_t UnfencedLaunches::keep_functions_of(const hal::Batch& batch) {
  std::size_t count = 0;
  batch.graph->for_each_command([&](std::uint32_t index) {
    const std::shared_ptr<const Function>& function = functions_.of(batch.commands[index]);
    if (function->is_kept) return;
    const std::lock_guard lock(mutex_);
    kept_.push_back(function);
    function->is_kept = true;
    count = kept_.size();
  });
  return count;
}

void UnfencedLaunches::finish() {
  std::unique_lock lock(mutex_);
  const auto finishing = std::exchange(kept_, {});
  for (const auto& function : finishing) function->is_kept = false;
  lock.unlock();
  const Context::Scope scope(*context_);
  try {
    context_->wait_for_all_streams();
  } catch (...) {
    lock.lock();
    kept_.insert(kept_.end(), finishing.begin(), finishing.end());
    throw;
  }
  if (any_kernel_prints) std::fflush(stdout);
}

bool UnfencedLaunches::is_capturing(void* stream) {
  const Context::Scope scope(*context_);
  return context_->is_being_captured(static_cast<NativeStream>(stream));
}

void UnfencedLaunches::keep_with_capture(void* stream, const std::shared_ptr<const void>& kept) {
  const Context::Scope scope(*context_);
  using Kept = std::shared_ptr<const void>;
  NativeGraph graph = context_->graph_of_capture(static_cast<NativeStream>(stream));
  if (graph == nullptr) {
    fail(Errc::invalid_argument, "the stream's capture into a {} graph has failed already",
         context_->platform.name);
  }
  context_->keep_with(graph, new Kept(kept), [](void* held) {
    run_detached([held] { delete static_cast<Kept*>(held); });
  });
}

}  // namespace plait::cuda_like
