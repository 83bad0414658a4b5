#include "backends/cuda_like/graph_cache.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <list>
#include <set>

#include "base/error.hpp"
#include "os/environment.hpp"
#include "os/threads.hpp"

namespace plait::cuda_like {

struct GraphCache::Entry {
  // Returns the graph that needs the least patching, among those that would not have to wait for a
  // launch on another stream. Null if there is none.
  Instance* best_free(const Batch& batch, NodeRange range, const BatchEnd& batch_end,
                      std::span<BatchEnd* const> after) {
    Instance* best = nullptr;
    for (Instance& own : instances) {
      const BatchEnd* last = own.last.get();
      if (own.taken || (last != nullptr && !last->done && last->streams != batch_end.streams &&
                        std::find(after.begin(), after.end(), last) == after.end())) {
        continue;
      }
      if (batch.replay != 0 && own.graph->replay() == batch.replay) return &own;
      if (best == nullptr || own.graph->resembles(batch, range)) best = &own;
    }
    return best;
  }

  bool has_come_back(std::uint64_t replay) {
    if (std::find(replays.begin(), replays.end(), replay) != replays.end()) return true;
    std::shift_right(replays.begin(), replays.end(), 1);
    replays[0] = replay;
    return false;
  }

  std::mutex mutex;
  std::array<std::uint64_t, 8> replays = {};
  std::list<Instance> instances;
  std::size_t misses = 0;
  bool building = false;
  // How many graphs the cache has counted for this entry. The cache's lock guards it.
  std::size_t graphs_paid_for = 0;
};

namespace {

// The limit on nodes in the cache, whether or not their segment has a graph yet.
constexpr std::size_t kMostNodes = 1 << 17;
constexpr std::size_t kMostCuts = 1 << 14;
constexpr std::size_t kMostInstances = 16;
constexpr std::uint32_t kDirectLaunches = 3;

// Instantiates one graph at a time for the whole process, since the driver would serialise more.
class Builder {
 public:
  void add(const Platform& platform, std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    if (!platforms_.contains(&platform)) {
      if (!at_exit([] { process_wide<Builder>().close(); })) return;
      platforms_.insert(&platform);
    }
    if (closed_) return;
    jobs_.push_back(std::move(job));
    if (!std::exchange(running_, true)) run_detached([this] { work(); });
  }

 private:
  void work() {
    std::unique_lock lock(mutex_);
    while (!jobs_.empty() && !closed_) {
      auto job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      std::exchange(job, nullptr)();
      lock.lock();
    }
    running_ = false;
    stopped_.notify_all();
  }

  // Each driver shuts down in an exit handler of its own, which runs after this one.
  void close() {
    std::unique_lock lock(mutex_);
    closed_ = true;
    stopped_.wait(lock, [this] { return !running_; });
  }

  std::mutex mutex_;
  std::condition_variable stopped_;
  std::deque<std::function<void()>> jobs_;
  std::set<const Platform*> platforms_;  // Those that an exit handler was registered after.
  bool running_ = false, closed_ = false;
};

void build_later(const std::shared_ptr<Context>& context,
                 const std::shared_ptr<GraphCache::Entry>& wanted_by,
                 std::unique_ptr<Graph> graph) {
  const auto held = std::make_shared<std::unique_ptr<Graph>>(std::move(graph));
  process_wide<Builder>().add(context->platform, [context, weak = std::weak_ptr(wanted_by), held] {
    const auto entry = weak.lock();
    if (!entry) return;
    try {
      const Context::Scope scope(*context);
      (*held)->instantiate();
    } catch (const std::exception&) {
      return;  // The segment keeps launching directly. If the device has failed, that reports it.
    }
    const std::lock_guard lock(entry->mutex);
    entry->instances.push_back({std::move(*held), nullptr});
    entry->building = false;
  });
}

}  // namespace

GraphCache::Loan::~Loan() {
  if (instance_ == nullptr) return;
  const auto lock = lock_briskly(entry_->mutex);
  instance_->taken = false;
}

GraphCache::GraphCache(std::shared_ptr<Context> context)
    : context_(std::move(context)), cuts_(kMostCuts), entries_(kMostNodes) {}

std::shared_ptr<const std::vector<Segment>> GraphCache::segments_of(const Batch& batch) {
  const bool plain = is_plain(batch);
  hal::Digest key = batch.graph->shape;
  key.low += batch.replay != 0 ? 1 : 0;
  if (plain) {
    if (const auto lock = lock_briskly(mutex_); const auto* found = cuts_.find(key)) return *found;
  }
  auto segments = std::make_shared<const std::vector<Segment>>(cut_into_segments(batch));
  if (plain) {
    const auto lock = lock_briskly(mutex_);
    cuts_.put(key, segments, 4 + segments->size());
  }
  return segments;
}

std::shared_ptr<GraphCache::Entry> GraphCache::entry_for(hal::Digest key, const Segment& segment,
                                                         std::size_t graphs) {
  std::vector<std::shared_ptr<Entry>> evicted;
  const auto lock = lock_briskly(mutex_);
  const auto* found = entries_.find(key);
  auto entry = found != nullptr ? *found : std::make_shared<Entry>();
  if (entry->graphs_paid_for < graphs) {
    entry->graphs_paid_for = graphs;
    evicted =
        entries_.put(key, entry, graphs * (context_->platform.nodes_per_graph + segment.weight));
  }
  return entry;
}

GraphCache::Loan GraphCache::borrow(const Batch& batch, const Segment& segment,
                                    const Functions& functions,
                                    const std::shared_ptr<BatchEnd>& batch_end,
                                    std::span<BatchEnd* const> after) {
  if (segment.direct) return {};
  const bool patches = context_->platform.patches_graphs;
  const hal::Digest key =
      patches ? segment.key : digest_arguments(batch, segment.range, segment.key);
  auto entry = entry_for(key, segment, 1);
  auto lock = lock_briskly(entry->mutex);
  Instance* best = entry->best_free(batch, segment.range, *batch_end, after);
  // Two Programs of one shape would otherwise patch each other's graph in turn.
  const bool own_graph =
      best != nullptr && (!patches || batch.replay == 0 || best->graph->replay() == batch.replay);
  const bool missed = !own_graph && (best == nullptr || entry->has_come_back(batch.replay));
  // A Program gets a graph at once, if that will serve it after a change too. So does a timed
  // batch, since the times of direct launches would include the host's pauses between them.
  const bool at_once =
      ((patches && batch.replay != 0) || functions.stamps) && entry->instances.empty();
  if (at_once || (missed && !entry->building && entry->instances.size() < kMostInstances &&
                  ++entry->misses > kDirectLaunches)) {
    auto graph = std::make_unique<Graph>(context_, batch, segment.range, functions);
    entry_for(key, segment, entry->instances.size() + 1);
    if (at_once || graph->has_native_commands()) {
      best = &entry->instances.emplace_back(Instance{std::move(graph), nullptr});
    } else {
      entry->building = true;
      build_later(context_, entry, std::move(graph));
    }
  }
  if (best == nullptr) return {};
  best->taken = true;
  best->last = batch_end;
  return {entry, *best};
}

}  // namespace plait::cuda_like
