// Several threads drive the whole API at random, beside a serial model.
//
// The threads share the buffers. Only the call that takes a place in the order, and the matching
// change to the model, happen under the test's lock: recording, committing, signalling, waiting,
// allocating and all execution race freely.
#include <atomic>
#include <cstdio>
#include <future>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Stress);

constexpr std::size_t kBuffers = 4;
constexpr std::size_t kSize = 64;
constexpr std::size_t kSpan = 16;

struct World {
  Device device, other;
  Kernel mix;
  std::array<Buffer<uint32_t>, kBuffers> buffers;
  std::array<Stream, 2> streams;
  std::mutex mutex;
  std::vector<uint32_t> model = std::vector<uint32_t>(kBuffers * kSize);
  std::atomic<int> callbacks_due = 0;
};

class Actor {
 public:
  Actor(World& world, uint32_t seed) : world_(world), random_(seed) {}

  void act() {
    list_ =
        random_() % 3 == 0 ? world_.streams[random_() % 2].commands() : world_.device.commands();
    const Event event = world_.device.event();
    const bool gated = random_() % 4 == 0;
    if (gated) list_.wait(event, 1);
    for (std::size_t count = 1 + random_() % 5; count > 0; --count) record();
    list_.signal(event, 2);
    // A snapshot, to be compared once this thread's own gates are open.
    const Place seen = place();
    const auto snapshot = world_.device.buffer<uint32_t>(kSpan, {.zeroed = random_() % 2 == 0});
    list_.copy(view(seen), snapshot);
    std::vector<uint32_t> expected;
    effects_.emplace_back([&] { expected.assign(model(seen), model(seen) + kSpan); });

    const Submission submission = release();
    ++world_.callbacks_due;
    submission.then(
        [&due = world_.callbacks_due](const Error* error) { due -= error == nullptr ? 1 : 0; });
    if (gated) event.signal(1);
    switch (random_() % 8) {
      case 0:
        return event.wait(2);
      case 1:
        return write_directly();
      case 2:
        return world_.device.trim();
      case 3:
        return world_.streams[0].synchronize();
      case 4:
        submission.done();
        return;
      default:
        EXPECT_EQ(snapshot.read(), expected);
    }
  }

 private:
  struct Place {
    std::size_t buffer, first;
  };

  Place place() { return {random_() % kBuffers, random_() % (kSize - kSpan + 1)}; }
  Buffer<uint32_t> view(Place at) const { return world_.buffers[at.buffer].slice(at.first, kSpan); }
  uint32_t* model(Place at) const { return &world_.model[at.buffer * kSize + at.first]; }

  void record() {
    const Place from = place();
    Place to = place();
    to.buffer = (from.buffer + 1 + to.buffer % (kBuffers - 1)) % kBuffers;
    const uint32_t salt = random_();
    const std::size_t kind = random_() % 6;
    if (kind == 0) {
      list_.upload(iota(kSpan, salt), view(to));
      effects_.emplace_back([this, to, salt] { std::iota(model(to), model(to) + kSpan, salt); });
      return;
    }
    if (kind == 1) {
      list_.host({{view(to), Access::write}}, [salt](std::span<const Use> uses) {
        const auto mapping = uses[0].buffer.as<uint32_t>().map_mut();
        mapping.span()[3] ^= salt;
      });
      effects_.emplace_back([this, to, salt] { model(to)[3] ^= salt; });
      return;
    }
    AnyBuffer source = view(from);
    if (kind == 2) source = list_.temporary(DType::u32, {kSpan});
    if (kind == 3) source = world_.device.buffer<uint32_t>(kSpan);
    if (kind == 2 || kind == 3) list_.copy(view(from), source);
    if (kind == 4) {
      const auto abroad = world_.other.buffer<uint32_t>(kSpan);
      source = world_.device.buffer<uint32_t>(kSpan, {.memory = Memory::shared});
      list_.copy(view(from), abroad);
      list_.copy(abroad, source);
    }
    list_.dispatch(world_.mix, threads(kSpan), source, view(to), salt);
    effects_.emplace_back([this, from, to, salt] {
      for (std::size_t at = 0; at < kSpan; ++at)
        model(to)[at] = 3 * model(to)[at] + model(from)[at] + salt;
    });
  }

  Submission release() {
    const std::size_t way = random_() % 4;
    Program program = way == 0 ? list_.finish() : Program();
    Deferred deferred;
    Submission submission;
    std::unique_lock lock(world_.mutex);
    if (way == 1) {
      deferred = list_.enqueue();
    } else {
      submission = program ? program.submit() : list_.submit();
    }
    for (const auto& effect : std::exchange(effects_, {})) effect();
    lock.unlock();
    return way == 1 ? deferred.commit() : submission;
  }

  void write_directly() {
    const Place to = place();
    const auto values = iota(kSpan, random_());
    const std::lock_guard lock(world_.mutex);
    view(to).write(values);
    std::copy(values.begin(), values.end(), model(to));
  }

  World& world_;
  std::mt19937 random_;
  Commands list_;
  std::vector<std::function<void()>> effects_;
};

TEST_P(Stress, ThreadsAgreeWithASerialModel) {
  World world;
  world.device = fresh_device();
  world.other = Device::open("cpu");
  world.mix = common(world.device, "mix");
  for (auto& buffer : world.buffers) buffer = world.device.buffer<uint32_t>(kSize);
  world.streams = {world.device.stream(), world.device.default_stream()};

  auto run = std::async(std::launch::async, [&] {
    std::vector<std::jthread> crew;
    crew.reserve(4);
    for (uint32_t seed = 0; seed < 4; ++seed) {
      crew.emplace_back([&, seed] {
        Actor actor(world, seed);
        for (int act = 0; act < (world.device.info().software ? 60 : 300); ++act) actor.act();
      });
    }
    crew.clear();
    world.device.synchronize();
  });
  if (run.wait_for(std::chrono::minutes(2)) == std::future_status::timeout) {
    std::fputs("the stress test hangs\n", stderr);
    std::abort();
  }
  run.get();
  EXPECT_EQ(world.callbacks_due, 0);
  std::vector<uint32_t> result;
  for (const auto& buffer : world.buffers) {
    for (const uint32_t value : buffer.read()) result.push_back(value);
  }
  EXPECT_EQ(result, world.model);
}

}  // namespace
}  // namespace plait::test
