#include "backends/cuda_like/streams.hpp"

#include <algorithm>
#include <cstdio>
#include <exception>

#include "backends/cuda_like/printing.hpp"
#include "base/error.hpp"
#include "os/threads.hpp"

namespace plait::cuda_like {
namespace {

constexpr std::size_t kEnoughTracks = 16;

struct Captures {
  std::shared_mutex mutex;
};
thread_local int captures_here = 0;

}  // namespace

CaptureScope::CaptureScope() : lock_(process_wide<Captures>().mutex, std::defer_lock) {
  if (captures_here++ == 0) lock_.lock();
}

CaptureScope::~CaptureScope() { --captures_here; }

StreamSet::StreamSet(std::shared_ptr<Context> context)
    : context_(std::move(context)), stream_(context_->create_stream()) {}

StreamSet::StreamSet(std::shared_ptr<Context> context, NativeStream borrowed)
    : context_(std::move(context)), stream_(borrowed), borrowed_(true) {}

StreamSet::~StreamSet() {
  const Context::Scope scope(*context_);
  if (!borrowed_) context_->destroy(stream_);
  for (NativeStream own : sides_) {
    if (own != nullptr) context_->destroy(own);
  }
  for (NativeEvent own : events_) context_->give_back(own);
}

NativeStream StreamSet::lane(std::size_t index) {
  if (index == 0) return stream_;
  if (index > sides_.size()) sides_.resize(index);
  if (sides_[index - 1] == nullptr) sides_[index - 1] = context_->create_stream();
  return sides_[index - 1];
}

NativeEvent StreamSet::event(std::size_t index) {
  while (index >= events_.size()) events_.push_back(context_->take_event());
  return events_[index];
}

void StreamSet::join_all_streams() {
  if (captures_here != 0) {
    fail(Errc::invalid_argument, "a native command that is being captured cannot join all streams");
  }
  const std::lock_guard lock(process_wide<Captures>().mutex);
  context_->join_all_streams(stream_, event(0), event(1));
}

void StreamSet::drain() noexcept {
  for (std::size_t index = 0; index <= sides_.size(); ++index) {
    if (index != 0 && sides_[index - 1] == nullptr) continue;
    try {
      context_->wait(index == 0 ? stream_ : sides_[index - 1]);
    } catch (...) {  // NOLINT(bugprone-empty-catch): nothing runs on a stream that has failed.
    }
  }
}

StreamSet& StreamPool::choose(std::span<BatchEnd* const> after) {
  StreamSet* best = nullptr;
  const auto rank = [&](const StreamSet& streams) {
    const bool follows = std::find(after.begin(), after.end(), streams.last_.get()) != after.end();
    const bool idle = !streams.last_ || streams.last_->done;
    // Among idle streams, the one used last is the most likely to have this batch's graphs. Among
    // busy streams, the one used first will come free first.
    return std::pair(follows ? 2
                     : idle  ? 1
                             : 0,
                     follows || idle ? streams.last_use_ : ~streams.last_use_);
  };
  for (const auto& streams : pool_) {
    if (streams->taken_ || streams->waiters_ != 0) continue;
    if (best == nullptr || rank(*streams) > rank(*best)) best = streams.get();
  }
  if (best != nullptr && (rank(*best).first != 0 || pool_.size() >= kEnoughTracks)) return *best;
  return *pool_.emplace_back(std::make_unique<StreamSet>(context_));
}

// Gives the batch's end an event. Nothing may have been put on its stream since the batch.
void StreamPool::record(BatchEnd& batch_end) {
  if (batch_end.event != nullptr || batch_end.done) return;
  NativeEvent event = context_->take_event();
  try {
    context_->record(event, batch_end.streams->stream());
  } catch (...) {
    context_->give_back(event);
    throw;
  }
  batch_end.event = event;
}

std::shared_ptr<BatchEnd> StreamPool::begin(std::span<BatchEnd* const> after, StreamSet* wanted) {
  auto lock = lock_briskly(mutex_);
  StreamSet& streams = wanted != nullptr ? *wanted : choose(after);
  if (streams.last_) record(*streams.last_);
  for (BatchEnd* before : after) {
    record(*before);
    if (before->done || before->streams == &streams) continue;
    context_->follow(streams.stream(), before->event);
  }
  auto batch_end = std::make_shared<BatchEnd>(context_, streams);
  streams.taken_ = true;
  return batch_end;
}

void StreamPool::finish(const std::shared_ptr<BatchEnd>& batch_end, bool pooled) {
  const auto lock = lock_briskly(mutex_);
  batch_end->streams->taken_ = false;
  batch_end->streams->last_use_ = ++uses_;
  if (pooled) {
    batch_end->streams->last_ = batch_end;
  } else {
    record(*batch_end);  // The user may put more on this stream at any time.
  }
}

bool StreamPool::done(BatchEnd& batch_end) {
  if (batch_end.done) return true;
  NativeEvent event = batch_end.event;
  if (!(event != nullptr ? context_->is_done(event)
                         : context_->is_done(batch_end.streams->stream()))) {
    return false;
  }
  if (any_kernel_prints) wait(batch_end);
  return batch_end.done = true;
}

void StreamPool::wait(BatchEnd& batch_end) {
  if (batch_end.done) return;
  if (auto lock = lock_briskly(mutex_); batch_end.event != nullptr || batch_end.done) {
    lock.unlock();
    if (!batch_end.done) context_->wait(batch_end.event.load());
  } else {
    ++batch_end.streams->waiters_;
    lock.unlock();
    std::exception_ptr failure;
    try {
      context_->wait(batch_end.streams->stream());
    } catch (...) {
      failure = std::current_exception();
    }
    lock_briskly(lock);
    --batch_end.streams->waiters_;
    if (failure) std::rethrow_exception(failure);
  }
  if (any_kernel_prints) std::fflush(stdout);
  batch_end.done = true;
}

}  // namespace plait::cuda_like
