// Patterns that are easy to make quadratic, each at one size and at ten times that size.
#include <algorithm>
#include <array>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "harness.hpp"

namespace plait::bench {
namespace {

using Words = Buffer<std::uint32_t>;

// Zero where the C library does not say.
double heap_mebibytes() {
#ifdef __GLIBC__
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / (1 << 20);
#else
  return 0;
#endif
}

// One run of a pattern.
struct Trial {
  const Device& device;
  std::size_t size;
  double heap_before = heap_mebibytes(), heap = 0;

  /// To be called when the pattern holds the most memory.
  void note_memory() { heap = heap_mebibytes() - heap_before; }
  Words words(std::size_t count) const {
    return device.buffer<std::uint32_t>(count, {.memory = Memory::shared});
  }
};

// Submits `count` lists that are all held until the last has been submitted.
void submit_held(Trial& trial, const Words& data, std::size_t count,
                 const std::function<void(Commands&, std::size_t)>& record) {
  const Event event = trial.device.event();
  auto list = trial.device.commands();
  list.wait(event, 1);
  list.fill(data, 1U);
  list.submit();
  for (std::size_t at = 0; at < count; ++at) {
    record(list, at);
    list.submit();
  }
  trial.note_memory();
  event.signal(1);
  trial.device.synchronize();
}

// Sets y[0] to 1 more than the last element of x.
Kernel successor(const Device& device) {
  return device.kernel({.entry = "successor",
                        .parameters = {reads<std::uint32_t>("x"), writes<std::uint32_t>("y")},
                        .group_size = {1, 1, 1},
                        .cpu = [](const CpuCall& call) {
                          call.buffer<std::uint32_t>(1)[0] =
                              call.buffer<const std::uint32_t>(0).back() + 1;
                        }});
}

void held_chain(Trial& trial) {
  const Words data = trial.words(trial.size + 1);
  const Kernel next = successor(trial.device);
  submit_held(trial, data, trial.size, [&](Commands& list, std::size_t at) {
    list.dispatch(next, threads(1), data.slice(0, at + 1), data.slice(at + 1, 1));
  });
  require(data.read().back() == trial.size + 1, "a held list ran early");
}

void held_independent(Trial& trial) {
  const Words data = trial.words(trial.size + 1);
  const Kernel next = successor(trial.device);
  submit_held(trial, data, trial.size, [&](Commands& list, std::size_t at) {
    list.dispatch(next, threads(1), data.slice(0, 1), data.slice(at + 1, 1));
  });
  require(data.read().back() == 2, "a held list ran early");
}

void held_writers_then_readers(Trial& trial) {
  const std::size_t half = trial.size / 2;
  const Words data = trial.words(2 * half);
  const Kernel next = successor(trial.device);
  submit_held(trial, data, 2 * half, [&](Commands& list, std::size_t at) {
    if (at < half) return list.fill(data.slice(at, 1), 5U);
    list.dispatch(next, threads(1), data.slice(0, half), data.slice(at, 1));
  });
  require(data.read().back() == 6, "a held list ran early");
}

void mappings(Trial& trial) {
  const Words data = trial.words(4 * trial.size);
  std::vector<Mapping<std::uint32_t>> rows;
  rows.reserve(trial.size);
  for (std::size_t at = 0; at < trial.size; ++at) rows.push_back(data.slice(4 * at, 4).map_mut());
  trial.note_memory();
  rows.back().span()[3] = 7;
  rows.clear();
  require(data.read().back() == 7, "a mapping was lost");
}

void rebind(Trial& trial) {
  const Words before = trial.words(trial.size), after = trial.words(trial.size);
  std::vector<std::pair<AnyBuffer, AnyBuffer>> pairs;
  pairs.reserve(trial.size);
  auto list = trial.device.commands();
  for (std::size_t at = 0; at < trial.size; ++at) {
    list.fill(before.slice(at, 1), 1U);
    pairs.emplace_back(before.slice(at, 1), after.slice(at, 1));
  }
  Program program = list.finish();
  program.rebind(pairs);
  program.submit();
  require(after.read().back() == 1 && before.read().back() == 0, "a view was not replaced");
}

void rows_and_columns(Trial& trial) {
  const auto side = static_cast<std::int64_t>(trial.size);
  auto list = trial.device.commands();
  const auto matrix = list.temporary<std::uint8_t>(trial.size * trial.size).reshape({side, side});
  for (std::int64_t at = 0; at < side; ++at) {
    list.fill(matrix.subview({at, at}, {side - at, 1}), std::uint8_t{1});
    list.fill(matrix.subview({at, at}, {1, side - at}), std::uint8_t{2});
  }
  require(list.schedule().barriers == 1, "rows and columns were ordered wrongly");
  list.discard();
}

void signals_in_one_list(Trial& trial) {
  const Event event = trial.device.event();
  const Words data = trial.words(trial.size);
  auto waiting = trial.device.commands(), signalling = trial.device.commands();
  for (std::size_t at = 0; at < trial.size; ++at) {
    waiting.wait(event, at + 1);
    signalling.fill(data.slice(at, 1), 1U);
    signalling.signal(event, at + 1);
  }
  const Submission waited = waiting.submit();
  signalling.submit();
  waited.wait();
  require(data.read().back() == 1, "a signal came early");
}

void step_with_many_views(Trial& trial) {
  const Words data = trial.words(trial.size);
  std::vector<Use> uses;
  uses.reserve(trial.size);
  for (std::size_t at = 0; at < trial.size; ++at)
    uses.push_back({data.slice(at, 1), Access::write});
  auto list = trial.device.commands();
  list.host(std::move(uses), [](std::span<const Use> bound) {
    for (const Use& use : bound) {
      const auto mapping = use.buffer.as<std::uint32_t>().map_mut();
      mapping.span()[0] = 3;
    }
  });
  list.submit();
  require(data.read().back() == 3, "a host step's write was lost");
}

void dependencies_of_one_step(Trial& trial) {
  const Words data = trial.words(trial.size);
  std::vector<Use> uses;
  auto list = trial.device.commands();
  for (std::size_t at = 0; at < trial.size; ++at) {
    list.fill(data.slice(at, 1), 1U);
    uses.push_back({data.slice(at, 1), Access::read});
  }
  list.host(std::move(uses), [](std::span<const Use> /*bound*/) {});
  require(list.schedule().dependencies(SIZE_MAX).size() == trial.size, "a dependency is missing");
  list.discard();
}

void loops_in_one_list(Trial& trial) {
  const Words data = trial.words(trial.size + 1);
  auto list = trial.device.commands();
  list.fill(data.slice(0, 1), 1U);
  for (std::size_t at = 0; at < trial.size; ++at) {
    list.when(data.slice(at, 1), [&] { list.fill(data.slice(at + 1, 1), 1U); });
  }
  list.submit();
  require(data.read().back() == 1, "a body did not run");
}

void lists_beside_sharers(Trial& trial) {
  const Words data = trial.words(trial.size);
  std::vector<std::shared_ptr<const Sharer>> sharers;
  auto list = trial.device.commands();
  for (std::size_t at = 0; at < trial.size; ++at) {
    share(data.slice(at, 1),
          sharers.emplace_back(std::make_shared<Sharer>(Sharer{.on_host = true})));
    list.fill(data.slice(at, 1), 1U);
    require(list.submit().done(), "the host did not wait for shared memory");
  }
}

// Each submission has a report of its own.
void held_program(Trial& trial) {
  const Kernel count = trial.device
                           .compile(R"([shader("compute")] [numthreads(1, 1, 1)]
      void count(RWStructuredBuffer<uint> counts) { counts[counts[0] + 1] += 1; })")
                           .kernel("count");
  const Words data = trial.words(2);
  auto recorded = trial.device.commands();
  recorded.dispatch(count, threads(1), data);
  Program program = recorded.finish();
  submit_held(trial, data.slice(1, 1), 1, [&](Commands& /*list*/, std::size_t /*at*/) {
    for (std::size_t at = 0; at < trial.size; ++at) program.submit();
  });
  require(data.read().back() == trial.size + 1, "a held Program ran early");
}

void set_each_draw(Trial& trial) {
  const Library shaders = trial.device.compile(R"(
      [shader("vertex")] float4 place() : SV_Position { return 0; }
      [shader("fragment")] float4 mark(RWStructuredBuffer<uint> marks) : SV_Target {
        return marks[0] = 1;
      })");
  const RenderPipeline pipeline =
      trial.device.render_pipeline({.vertex = shaders.shader("place"),
                                    .fragment = shaders.shader("mark"),
                                    .targets = {{Format::rgba8_unorm}}});
  const Words before = trial.words(trial.size), after = trial.words(trial.size);
  auto list = trial.device.commands();
  list.render({.color = {{trial.device.texture({})}}}, [&](RenderPass& pass) {
    for (std::size_t at = 0; at < trial.size; ++at) {
      pass.draw(pipeline, {.count = 3}, before.slice(at, 1));
    }
  });
  Program program = list.finish();
  for (std::size_t at = 0; at < trial.size; ++at) program.set(0, at, "marks", after.slice(at, 1));
  require(!after.unique(), "a draw kept its buffer");
}

struct Pattern {
  const char* name;
  std::size_t size;
  void (*run)(Trial& trial);
};

constexpr std::array kPatterns = {
    Pattern{"held lists that each read all earlier rows", 2000, held_chain},
    Pattern{"held lists that are independent", 2000, held_independent},
    Pattern{"held writers of rows, then readers of all", 2000, held_writers_then_readers},
    Pattern{"live mappings of one buffer", 2000, mappings},
    Pattern{"views in one rebind", 2000, rebind},
    Pattern{"rows and columns of a matrix", 1000, rows_and_columns},
    Pattern{"signals in one list", 1000, signals_in_one_list},
    Pattern{"views that one host step maps", 2000, step_with_many_views},
    Pattern{"dependencies of one host step", 2000, dependencies_of_one_step},
    Pattern{"bodies of `when` in one list", 200, loops_in_one_list},
    Pattern{"held submissions of a Program that checks indices", 1000, held_program},
    Pattern{"shared rows of one buffer, with a list for each", 500, lists_beside_sharers},
};
constexpr std::array kRasterPatterns = {
    Pattern{"draws of a pass, each given another buffer", 2000, set_each_draw},
};

void measure(std::span<const Pattern> patterns, const std::function<Device()>& open) {
  for (const Pattern& pattern : patterns) {
    std::array<std::vector<double>, 2> times, heaps;
    for (std::size_t run = 0; run < 14; ++run) {
      const Device device = open();
      Trial trial = {device, pattern.size * (run % 2 == 0 ? 1 : 10)};
      times[run % 2].push_back(processor_microseconds([&] { pattern.run(trial); }) / 1000);
      heaps[run % 2].push_back(trial.heap);
    }
    const std::string name = std::to_string(10 * pattern.size) + " " + pattern.name;
    const std::string smaller = std::to_string(pattern.size);
    report({name, "ms", median(times[1]), smaller, median(times[0]), at_most(15)});
    if (median(heaps[0]) <= 0) continue;
    report({"memory of " + name, "MiB", median(heaps[1]), smaller, median(heaps[0]), at_most(12)});
  }
}

// A device of its own has no plan, recording or memory left from the run before.
void growth(const Device& /*device*/) {
  measure(kPatterns, [] { return Device::open("cpu", {.fuse = false}); });
}

void raster_growth(const Device& device) {
  if (device.supports(Feature::raster)) measure(kRasterPatterns, [&] { return device; });
}

const Group kGrowth("cpu", "growth", growth), kRasterGrowth("vulkan", "growth", raster_growth);

}  // namespace
}  // namespace plait::bench
