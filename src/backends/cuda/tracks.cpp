#include "backends/cuda/tracks.hpp"

#include <algorithm>

#include "base/threads.hpp"

namespace plait::cuda {
namespace {

constexpr std::size_t kEnoughTracks = 16;

}  // namespace

Track::Track(std::shared_ptr<Context> context)
    : context_(std::move(context)), stream_(context_->create_stream()) {}

Track::Track(std::shared_ptr<Context> context, CUstream borrowed)
    : context_(std::move(context)), stream_(borrowed), borrowed_(true) {}

Track::~Track() {
  const Context::Scope scope(*context_);
  if (!borrowed_) driver().cuStreamDestroy(stream_);
  for (CUstream own : sides_) {
    if (own != nullptr) driver().cuStreamDestroy(own);
  }
  for (CUevent own : events_) context_->give_back(own);
}

CUstream Track::lane(std::size_t index) {
  if (index == 0) return stream_;
  if (index > sides_.size()) sides_.resize(index);
  if (sides_[index - 1] == nullptr) sides_[index - 1] = context_->create_stream();
  return sides_[index - 1];
}

CUevent Track::event(std::size_t index) {
  while (index >= events_.size()) events_.push_back(context_->take_event());
  return events_[index];
}

void Track::drain() noexcept {
  driver().cuStreamSynchronize(stream_);
  for (CUstream side : sides_) {
    if (side != nullptr) driver().cuStreamSynchronize(side);
  }
}

Track& Tracks::choose(std::span<Mark* const> after) {
  Track* best = nullptr;
  const auto rank = [&](const Track& track) {
    const bool follows = std::find(after.begin(), after.end(), track.last_.get()) != after.end();
    const bool idle = !track.last_ || track.last_->done;
    // Among idle ones, the newest has the graphs that the batch wants; among busy ones, the oldest
    // comes free first.
    return std::pair(follows ? 2
                     : idle  ? 1
                             : 0,
                     follows || idle ? track.last_use_ : ~track.last_use_);
  };
  for (const auto& track : pool_) {
    if (track->taken_ || track->waiters_ != 0) continue;
    if (best == nullptr || rank(*track) > rank(*best)) best = track.get();
  }
  if (best != nullptr && (rank(*best).first != 0 || pool_.size() >= kEnoughTracks)) return *best;
  return *pool_.emplace_back(std::make_unique<Track>(context_));
}

// Nothing has been put on the mark's stream since its batch.
void Tracks::record(Mark& mark) {
  if (mark.event != nullptr || mark.done) return;
  CUevent event = context_->take_event();
  const CUresult result = driver().cuEventRecord(event, mark.track->stream());
  if (result != CUDA_SUCCESS) context_->give_back(event);
  check(result, "recording an event");
  mark.event = event;
}

std::shared_ptr<Mark> Tracks::begin(std::span<Mark* const> after, Track* wanted) {
  auto lock = lock_briskly(mutex_);
  Track& track = wanted != nullptr ? *wanted : choose(after);
  if (track.last_) record(*track.last_);
  for (Mark* before : after) {
    record(*before);
    if (before->done || before->track == &track) continue;
    check(driver().cuStreamWaitEvent(track.stream(), before->event, 0), "ordering two streams");
  }
  auto mark = std::make_shared<Mark>(context_, track);
  track.taken_ = true;
  return mark;
}

void Tracks::finish(const std::shared_ptr<Mark>& mark, bool pooled) {
  const auto lock = lock_briskly(mutex_);
  mark->track->taken_ = false;
  mark->track->last_use_ = ++uses_;
  if (pooled) {
    mark->track->last_ = mark;
  } else {
    record(*mark);  // The user may put more on this stream at any time.
  }
}

bool Tracks::done(Mark& mark) {
  if (mark.done) return true;
  CUevent event = mark.event;
  const CUresult result = event != nullptr ? driver().cuEventQuery(event)
                                           : driver().cuStreamQuery(mark.track->stream());
  if (result == CUDA_ERROR_NOT_READY) return false;
  check(result, "running a list");
  return mark.done = true;
}

void Tracks::wait(Mark& mark) {
  if (mark.done) return;
  CUresult result = CUDA_SUCCESS;
  if (auto lock = lock_briskly(mutex_); mark.event != nullptr || mark.done) {
    lock.unlock();
    if (!mark.done) result = driver().cuEventSynchronize(mark.event);
  } else {
    ++mark.track->waiters_;
    lock.unlock();
    result = driver().cuStreamSynchronize(mark.track->stream());
    lock_briskly(lock);
    --mark.track->waiters_;
  }
  check(result, "running a list");
  mark.done = true;
}

}  // namespace plait::cuda
