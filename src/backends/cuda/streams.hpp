// Streams, and knowing when a batch on one has ended.
//
// A batch follows the one it depends on along that one's stream, and otherwise gets an idle stream.
// Its end is marked by an event only once something else needs to tell it from the stream's end, so
// a lone dispatch and wait costs a launch and a stream synchronisation.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "backends/cuda/driver.hpp"

namespace plait::cuda {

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
  StreamSet* const streams;  ///< Only to be compared once the mark has an event.
  std::atomic<CUevent> event = nullptr;
  std::atomic<bool> done = false;
};

/// A stream, with the side streams that direct launches spread over.
class StreamSet {
 public:
  explicit StreamSet(std::shared_ptr<Context> context);
  StreamSet(std::shared_ptr<Context> context, CUstream borrowed);
  StreamSet(const StreamSet&) = delete;
  StreamSet& operator=(const StreamSet&) = delete;
  ~StreamSet();

  /// Lane 0 is the stream itself.
  CUstream lane(std::size_t index);
  CUstream stream() const { return stream_; }
  /// Scratch: each may be recorded again once its waits have been enqueued.
  CUevent event(std::size_t index);
  /// Waits for all lanes, and ignores errors.
  void drain() noexcept;

 private:
  friend class StreamPool;

  std::shared_ptr<Context> context_;
  CUstream stream_;
  std::vector<CUstream> sides_;
  std::vector<CUevent> events_;
  bool borrowed_ = false;
  // Guarded by the pool's lock.
  std::shared_ptr<BatchEnd> last_;
  std::uint64_t last_use_ = 0;
  std::size_t waiters_ = 0;
  bool taken_ = false;
};

/// Thread-safe. The context must be current.
class StreamPool {
 public:
  explicit StreamPool(std::shared_ptr<Context> context) : context_(std::move(context)) {}

  /// Returns the mark for a batch, whose stream set now waits for `after` and is the caller's until
  /// finish(). `wanted` is a stream set outside the pool, or null.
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

}  // namespace plait::cuda
