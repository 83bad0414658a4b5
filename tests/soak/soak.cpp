#include "soak.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <numeric>
#include <random>

namespace plait::test {
namespace {

using std::uint32_t;

constexpr uint32_t kThreads = 8;
constexpr std::size_t kBuffers = 4;
constexpr std::size_t kSize = 64;
constexpr std::size_t kSpan = 16;

std::vector<uint32_t> counting_from(uint32_t first) {
  std::vector<uint32_t> values(kSpan);
  std::iota(values.begin(), values.end(), first);
  return values;
}

struct World {
  Device device, other;
  Kernel mix;
  std::array<Buffer<uint32_t>, kBuffers> buffers;
  std::array<Stream, 2> streams;
  std::mutex mutex;
  std::vector<uint32_t> model = std::vector<uint32_t>(kBuffers * kSize);
  std::atomic<int> callbacks_due = 0;
  std::atomic<std::size_t> commands = 0, mismatches = 0;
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

    world_.commands += list_.size();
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
        if (snapshot.read() != expected) ++world_.mismatches;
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
      list_.upload(counting_from(salt), view(to));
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
    const auto values = counting_from(random_());
    const std::lock_guard lock(world_.mutex);
    view(to).write(values);
    std::copy(values.begin(), values.end(), model(to));
  }

  World& world_;
  std::mt19937 random_;
  Commands list_;
  std::vector<std::function<void()>> effects_;
};

}  // namespace

Soaked soak(const Device& device, const Kernel& mix, std::size_t commands, uint32_t seed) {
  World world;
  world.device = device;
  world.other = Device::open("cpu");
  world.mix = mix;
  for (auto& buffer : world.buffers) buffer = device.buffer<uint32_t>(kSize);
  world.streams = {device.stream(), device.default_stream()};

  std::array<std::future<void>, kThreads> crew;
  for (uint32_t own = 0; own < kThreads; ++own) {
    crew[own] = std::async(std::launch::async, [&, own] {
      for (Actor actor(world, seed * kThreads + own); world.commands < commands;) actor.act();
    });
  }
  for (auto& thread : crew) thread.get();
  device.synchronize();
  for (std::size_t at = 0; at < kBuffers; ++at) {
    const auto values = world.buffers[at].read();
    if (!std::equal(values.begin(), values.end(), &world.model[at * kSize])) ++world.mismatches;
  }
  return {world.commands, world.mismatches, world.callbacks_due};
}

}  // namespace plait::test
