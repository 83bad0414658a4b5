// Streams, and knowing when a batch on one has ended.
//
// A batch goes on the stream of a batch that it depends on, or else on an idle stream. Its end gets
// an event only when something has to tell it apart from the end of the stream. So a lone dispatch
// and wait costs one launch and one stream synchronisation.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <vector>

#include "backends/cuda_like/context.hpp"

namespace plait::cuda_like {

class StreamSet;

/// The end of one batch.
struct BatchEnd {
  BatchEnd(std::shared_ptr<Context> owner, StreamSet& on)
      : context(std::move(owner)), streams(&on) {}
  BatchEnd(const BatchEnd&) = delete;
  BatchEnd& operator=(const BatchEnd&) = delete;
  ~BatchEnd() {
    if (event != nullptr) context->give_back(event);
  }

  const std::shared_ptr<Context> context;
  /// Once there is an event, the set may be gone, so this pointer may only be compared.
  StreamSet* const streams;
  std::atomic<NativeEvent> event = nullptr;
  std::atomic<bool> done = false;
};

/// A stream, with the side streams that direct launches spread over.
class StreamSet {
 public:
  explicit StreamSet(std::shared_ptr<Context> context);
  StreamSet(std::shared_ptr<Context> context, NativeStream borrowed);
  StreamSet(const StreamSet&) = delete;
  StreamSet& operator=(const StreamSet&) = delete;
  ~StreamSet();

  /// Lane 0 is the stream itself.
  NativeStream lane(std::size_t index);
  NativeStream stream() const { return stream_; }
  /// A scratch event. It may be recorded again once the waits for it have been enqueued.
  NativeEvent event(std::size_t index);
  /// Makes the stream follow all that the context has queued, and the context's later work follow
  /// the stream.
  void join_all_streams();
  /// Waits for all lanes, and ignores errors.
  void drain() noexcept;

 private:
  friend class StreamPool;

  std::shared_ptr<Context> context_;
  NativeStream stream_;
  std::vector<NativeStream> sides_;
  std::vector<NativeEvent> events_;
  bool borrowed_ = false;
  // Guarded by the pool's lock.
  std::shared_ptr<BatchEnd> last_;
  std::uint64_t last_use_ = 0;
  std::size_t waiters_ = 0;
  bool taken_ = false;
};

/// Hold one while a stream is being captured, which StreamSet::join_all_streams would spoil.
class CaptureScope {
 public:
  CaptureScope();
  CaptureScope(const CaptureScope&) = delete;
  CaptureScope& operator=(const CaptureScope&) = delete;
  ~CaptureScope();

 private:
  std::shared_lock<std::shared_mutex> lock_;
};

/// Thread-safe. The context must be current.
class StreamPool {
 public:
  explicit StreamPool(std::shared_ptr<Context> context) : context_(std::move(context)) {}

  /// Chooses streams for a batch and makes them wait for `after`. They are the caller's until
  /// finish(). `wanted` is a set outside the pool that must be used, or null.
  std::shared_ptr<BatchEnd> begin(std::span<BatchEnd* const> after, StreamSet* wanted);
  void finish(const std::shared_ptr<BatchEnd>& batch_end, bool pooled);

  bool done(BatchEnd& batch_end);
  void wait(BatchEnd& batch_end);

 private:
  StreamSet& choose(std::span<BatchEnd* const> after);
  void record(BatchEnd& batch_end);

  std::shared_ptr<Context> context_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<StreamSet>> pool_;
  std::uint64_t uses_ = 0;
};

}  // namespace plait::cuda_like
