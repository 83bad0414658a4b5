// Lists on CUDA: recorded afresh, never seen before, and replayed.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <random>
#include <thread>

#include "cuda_baseline.hpp"
#include "harness.hpp"

namespace plait::bench {
namespace {

constexpr const char* kUnit = "us/dispatch";
constexpr const char* kOneStream = "launches on one stream";

using Reads = Chains::Reads;

Kernel kernel_for(const Device& device, Reads reads) {
  return reads == Reads::neighbours ? spreading_kernel(device) : spinning_kernel(device);
}

// Graphs are instantiated in the background once a list has come back.
void until_promoted(const std::function<void()>& run) {
  for (int round = 0; round < 8; ++round) run();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
}

void recurring(const Device& device) {
  const auto row = [&](const char* name, std::size_t count, int spin, bool changing, double times) {
    Chains chains(device, count, spinning_kernel(device));
    HandMade hand(chains, spin);
    int flip = 0;
    const auto run = [&] { chains.run(spin + (changing ? flip ^= 1 : 0)); };
    until_promoted(run);
    const auto time = medians({run, spin == 0 ? hand.on_one_stream() : hand.graph(1, false)});
    chains.check();
    report({name, kUnit, time[0] / kDispatches, spin == 0 ? kOneStream : "a linear graph, replayed",
            time[1] / kDispatches, faster(times)});
  };
  row("1 chain", 1, 0, false, 3);
  row("8 chains", 8, 0, false, 6);
  row("8 chains, every scalar changes", 8, 0, true, 5);
  row("8 chains of 10 us kernels", 8, kSlowCycles, false, 5);

  Chains chains(device, 1, spinning_kernel(device));
  HandMade hand(chains, 0);
  const auto run = [&] { chains.run(0, 1); };
  until_promoted(run);
  const auto time = medians({run, hand.on_one_stream(1)}, 2001, 100);
  chains.check();
  report(
      {"one dispatch and wait", "us", time[0], "launch and synchronize", time[1], at_most(1.15)});
}

// Each dispatch draws one of two copies of the kernel, so no stretch of a list has been seen
// before. Chains that read their neighbours draw once for each level. Returns the median times of
// the first, second and third sighting, and the baseline's.
std::vector<double> time_new_shapes(const Device& device, std::size_t count, int spin,
                                    Reads reads = Reads::own_element) {
  const std::array kernels = {kernel_for(device, reads), kernel_for(device, reads)};
  Chains chains(device, count, kernels[0], reads);
  HandMade hand(chains, spin);
  std::mt19937 random(1);
  std::vector<std::size_t> picks(kDispatches);

  const auto run = [&] {
    auto list = device.commands();
    for (std::size_t index = 0; index < kDispatches; ++index) {
      chains.record_one(list, kernels[picks[index]], index, spin);
    }
    list.submit().wait();
    chains.count();
  };
  const auto draw = [&] {
    for (std::size_t index = 0; index < kDispatches; ++index) {
      const bool draws = reads == Reads::own_element || index % count == 0;
      picks[index] = draws ? random() % 2 : picks[index - 1];
    }
  };
  auto time = medians({draw, run, run, run, hand.on_one_stream()}, 21, 3);
  chains.check();
  return {time.begin() + 1, time.end()};
}

void new_shapes(const Device& device) {
  for (const std::size_t count : {1, 8}) {
    const auto time = time_new_shapes(device, count, 0);
    for (std::size_t sighting = 0; sighting < 3; ++sighting) {
      report({fmt::format("{} chain(s), sighting {} of a shape", count, sighting + 1), kUnit,
              time[sighting] / kDispatches, kOneStream, time[3] / kDispatches, at_most(1.15)});
    }
  }
  const auto time = time_new_shapes(device, 8, kSlowCycles);
  report({"8 chains of 10 us kernels, never seen before", kUnit, time[0] / kDispatches, kOneStream,
          time[3] / kDispatches, faster(2.5)});
  const auto alike = time_new_shapes(Device::open(device.info().id), 8, 0, Reads::neighbours);
  report({"8 chains that read their neighbours, never seen before, merged", kUnit,
          alike[0] / kDispatches, kOneStream, alike[3] / kDispatches, faster(4)});

  constexpr std::size_t kLong = 102'400;
  Chains chains(device, 8, spinning_kernel(device));
  HandMade hand(chains, 0);
  const auto run = [&] { chains.run(0, kLong); };
  const double first = microseconds(run);
  const auto later = medians({run, hand.on_one_stream(kLong)}, 3, 1);
  chains.check();
  report({"102,400 dispatches in 8 chains, the first time", kUnit, first / kLong, kOneStream,
          later[1] / kLong});
  report({"102,400 dispatches in 8 chains, again", kUnit, later[0] / kLong, kOneStream,
          later[1] / kLong});
}

void programs(const Device& device) {
  const auto row = [&](const char* name, const Device& own, Chains chains, Target target) {
    const std::size_t count = chains.size();
    auto list = own.commands();
    chains.record(list);
    Program program = list.finish();
    program.optimize();
    HandMade hand(chains, 0);
    std::vector<std::function<void()>> calls = {[&] {
      program.submit().wait();
      chains.count();
    }};
    std::vector<std::string> names = {""};
    const auto add = [&](const std::string& baseline, HandMade::Call call) {
      names.push_back(baseline);
      calls.push_back(std::move(call));
    };
    for (const bool programmatic : {false, true}) {
      const std::string edges = programmatic ? ", PDL" : "";
      add("a linear graph" + edges, hand.graph(1, programmatic));
      if (count > 1) add("the exact graph" + edges, hand.graph(count, programmatic));
    }
    if (count > 1) add("a linear graph, PDL by level", hand.graph_by_level());
    for (std::size_t width = 8; count == kDispatches && width <= 64; width *= 2) {
      add(fmt::format("a graph folded onto {} chains", width), hand.graph(width, false));
    }
    // The winner then meets Plait alone, so that each finds as much of its data in the caches.
    const auto trial = medians({calls.begin() + 1, calls.end()}, 9, 3);
    const std::size_t best = std::min_element(trial.begin(), trial.end()) - trial.begin() + 1;
    const auto time = medians({calls[0], calls[best]});
    chains.check();
    report({name, kUnit, time[0] / kDispatches, names[best], time[1] / kDispatches, target});
  };
  const Kernel spinning = spinning_kernel(device);
  row("Program, 1 chain(s)", device, {device, 1, spinning}, at_most(1.1));
  row("Program, 8 chain(s)", device, {device, 8, spinning}, at_most(1.1));
  row("Program, all independent", device, {device, kDispatches, spinning}, at_most(1.1));
  const Device fusing = Device::open(device.info().id);
  row("Program, 1 chain, each thread on its own element, fused", fusing, {fusing, 1}, faster(10));
  row("Program, 8 chains that read their neighbours, merged", fusing,
      {fusing, 8, spreading_kernel(fusing), Reads::neighbours}, faster(1.6));
}

const Group kRecurring("cuda", "recurring", recurring);
const Group kNewShapes("cuda", "new_shapes", new_shapes);
const Group kPrograms("cuda", "programs", programs);

}  // namespace
}  // namespace plait::bench
