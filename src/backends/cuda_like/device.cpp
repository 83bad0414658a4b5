#include "backends/cuda_like/device.hpp"

#include <algorithm>
#include <optional>

#include <plait/hal/loops.hpp>
#include <plait/sharing.hpp>

#include "backends/cuda_like/direct.hpp"
#include "backends/cuda_like/graph_cache.hpp"
#include "backends/cuda_like/memory.hpp"
#include "backends/cuda_like/unfenced.hpp"
#include "base/error.hpp"
#include "base/math.hpp"

namespace plait::cuda_like {
namespace {

// Both runtimes give this number to the default stream of each thread.
constexpr std::uint64_t kPerThreadStream = 2;

std::uint32_t layers_of_kernel(const hal::Kernel& kernel) {
  return static_cast<const Kernel&>(kernel).function->most_layers;
}

class Stream final : public hal::Stream {
 public:
  template <class... Args>
  explicit Stream(const Args&... args) : streams(args...) {}
  void* native() const override { return stands_for_all ? every_stream() : streams.stream(); }

  bool stands_for_all = false;
  StreamSet streams;
  std::mutex mutex;  // Independent parts of one list may be submitted at the same time.
};

class Fence final : public hal::Fence {
 public:
  Fence(StreamPool& pool, std::shared_ptr<BatchEnd> end, std::unique_ptr<BatchStamps> times,
        std::vector<Stamps> relays)
      : batch_end(std::move(end)),
        batch_stamps(std::move(times)),
        stream_pool_(pool),
        relays_(std::move(relays)) {}

  bool done() override {
    const Context::Scope scope(*batch_end->context);
    return stream_pool_.done(*batch_end);
  }
  void wait() override {
    const Context::Scope scope(*batch_end->context);
    stream_pool_.wait(*batch_end);
  }

  const std::shared_ptr<BatchEnd> batch_end;
  const std::unique_ptr<BatchStamps> batch_stamps;  // Null unless the device is profiled.

 private:
  StreamPool& stream_pool_;
  std::vector<Stamps> relays_;  // Of the graphs that it runs.
};

class Device final : public hal::Device,
                     public hal::Interop,
                     public hal::Timers,
                     public hal::Loops {
 public:
  Device(std::shared_ptr<Context> context, hal::Traits traits, const hal::Artifact& transfer,
         std::shared_ptr<LoopLauncher> loops, const DeviceOptions& options)
      : context_(std::move(context)),
        functions_{std::make_shared<const Function>(context_, transfer), std::move(loops)},
        stream_pool_(context_),
        graphs_(context_),
        traits_(std::move(traits)) {
    traits_.max_foreign_groups = most_groups(traits_.target.format, traits_.info.max_group_threads);
    traits_.shared_memory = traits_.orders_batches = true;
    functions_.relays = std::make_shared<StampPool>(context_, hal::Heap::device);
    if (options.fuse && !options.checked) merger_.emplace(layers_of_kernel);
    if (!options.profile) return;
    const Context::Scope scope(*context_);
    ticks_per_millisecond_ = context_->ticks_per_millisecond();
    functions_.stamps = std::make_shared<StampPool>(context_, hal::Heap::device);
    host_stamps_ = std::make_shared<StampPool>(context_, hal::Heap::shared);
  }

  const hal::Traits& traits() const override { return traits_; }

  std::unique_ptr<hal::Memory> allocate(hal::Heap heap, std::size_t bytes) override {
    const Context::Scope scope(*context_);
    return cuda_like::allocate(context_, heap, bytes);
  }

  std::unique_ptr<hal::Kernel> create_kernel(
      std::shared_ptr<const hal::Artifact> artifact) override {
    return std::make_unique<Kernel>(context_, std::move(artifact));
  }

  std::unique_ptr<hal::Fence> submit(const hal::Batch& given,
                                     std::span<hal::Fence* const> fences) override {
    hal::Batch unmerged = given;
    if (given.program != 0) unmerged.replay = given.program;  // A graph serves any report.
    const Batch batch = merger_ ? merger_->merge(unmerged) : Batch{unmerged};
    const Context::Scope scope(*context_);
    std::vector<BatchEnd*> after;
    after.reserve(fences.size());
    for (hal::Fence* fence : fences) after.push_back(static_cast<Fence*>(fence)->batch_end.get());
    auto* stream = static_cast<Stream*>(batch.stream);
    const auto lock =
        stream != nullptr ? std::unique_lock(stream->mutex) : std::unique_lock<std::mutex>();
    StreamSet* wanted = stream != nullptr ? &stream->streams : nullptr;
    auto batch_stamps =
        host_stamps_ ? std::make_unique<BatchStamps>(*host_stamps_, batch) : nullptr;
    const auto batch_end = stream_pool_.begin(after, wanted);
    std::vector<Stamps> relays;
    try {
      const bool joins_all = stream != nullptr && stream->stands_for_all;
      if (joins_all) wanted->join_all_streams();
      launch(batch, batch_end, after, batch_stamps.get(), relays);
      if (joins_all) wanted->join_all_streams();
    } catch (...) {
      batch_end->streams->drain();
      batch_end->done = true;
      stream_pool_.finish(batch_end, wanted == nullptr);
      throw;
    }
    stream_pool_.finish(batch_end, wanted == nullptr);
    return std::make_unique<Fence>(stream_pool_, batch_end, std::move(batch_stamps),
                                   std::move(relays));
  }

  void* family(std::string_view name) override {
    if (name == hal::Direct::kName) return static_cast<hal::Direct*>(&unfenced_);
    if (name == Timers::kName && host_stamps_) return static_cast<Timers*>(this);
    if (name == Loops::kName && functions_.loops) return static_cast<Loops*>(this);
    return name == Interop::kName ? static_cast<Interop*>(this) : nullptr;
  }

  bool runs_loops_of(const hal::Batch& batch) const override {
    return std::ranges::all_of(batch.graph->bodies, [&](const hal::Graph::Body& body) {
      return functions_.loops->can_hold(batch, *body.graph);
    });
  }

  std::vector<hal::Timing> timings(hal::Fence& fence) override {
    return static_cast<Fence&>(fence).batch_stamps->read(ticks_per_millisecond_);
  }

  std::unique_ptr<hal::Stream> create_stream() override {
    const Context::Scope scope(*context_);
    return std::make_unique<Stream>(context_);
  }

  std::unique_ptr<hal::Stream> borrow_stream(void* native) override {
    const Context::Scope scope(*context_);
    if (native == every_stream()) {
      auto all = std::make_unique<Stream>(context_);
      all->stands_for_all = true;
      return all;
    }
    auto* stream = static_cast<NativeStream>(native);
    if (address_of(native) == kPerThreadStream) {
      fail(Errc::invalid_argument,
           "the per-thread default stream cannot be borrowed, as it differs between threads");
    }
    if (!context_->owns(stream)) {
      fail(Errc::wrong_device, "the stream is not one of this device's primary context");
    }
    if (context_->is_being_captured(stream)) {
      fail(Errc::invalid_argument,
           "the stream is being captured into a {} graph, which this work cannot be part of",
           context_->platform.name);
    }
    return std::make_unique<Stream>(context_, stream);
  }

  std::unique_ptr<hal::Memory> borrow_memory(void* native, std::size_t bytes) override {
    const Context::Scope scope(*context_);
    return borrow(*context_, native, bytes);
  }

  bool addresses_host() const override { return false; }

 private:
  void launch(const Batch& batch, const std::shared_ptr<BatchEnd>& batch_end,
              std::span<BatchEnd* const> after, BatchStamps* batch_stamps,
              std::vector<Stamps>& relays) {
    NodeRange direct = {0, 0};  // Neighbours that have no graph are launched as one.
    const auto flush = [&] {
      if (direct.size() != 0)
        launch_directly(batch, direct, functions_, *batch_end->streams, batch_stamps);
    };
    const auto segments = graphs_.segments_of(batch);
    for (const Segment& segment : *segments) {
      const auto loan = graphs_.borrow(batch, segment, functions_, batch_end, after);
      if (loan.graph() != nullptr) {
        flush();
        if (loan.graph()->relay()) relays.push_back(loan.graph()->relay());
        loan.graph()->launch(batch, segment.range, batch_end->streams->stream(), batch_stamps);
        direct.first = segment.range.last;
      }
      direct.last = segment.range.last;
    }
    flush();
  }

  std::shared_ptr<Context> context_;
  Functions functions_;
  std::shared_ptr<StampPool> host_stamps_;
  std::uint64_t ticks_per_millisecond_ = 0;
  StreamPool stream_pool_;
  GraphCache graphs_;
  std::optional<Merger> merger_;
  hal::Traits traits_;
  UnfencedLaunches unfenced_{context_, functions_};
};

}  // namespace

std::unique_ptr<hal::Device> open_device(std::shared_ptr<Context> context, hal::Traits traits,
                                         const hal::Artifact& transfer,
                                         std::shared_ptr<LoopLauncher> loops,
                                         const DeviceOptions& options) {
  return std::make_unique<Device>(std::move(context), std::move(traits), transfer, std::move(loops),
                                  options);
}

}  // namespace plait::cuda_like
