// Whether independent lists, and transfers beside kernels, really run at the same time.
#include <fmt/format.h>

#include <algorithm>
#include <barrier>
#include <cstdint>
#include <thread>

#include "embedded/overlap.hpp"
#include "harness.hpp"

namespace plait::bench::overlap_rows {
namespace {

using Words = Buffer<std::uint32_t>;

std::uint32_t churned(std::uint32_t value, std::uint64_t steps) {
  for (; steps != 0; --steps) value = (value ^ value >> 15) * 2654435761U + 1;
  return value;
}

/// The number of steps at which `call` takes about `wanted` microseconds.
std::uint32_t calibrate(const std::function<void(std::uint32_t)>& call, double wanted) {
  double steps = 16;
  for (int round = 0; round < 8; ++round) {
    const double time = medians({[&] { call(static_cast<std::uint32_t>(steps)); }}, 3, 3)[0];
    steps = std::clamp(steps * wanted / time, 1.0, 30000.0);
  }
  return static_cast<std::uint32_t>(steps);
}

void pipeline(const Device& device, const Kernel& churn) {
  constexpr std::size_t kChunks = 16;
  const std::size_t count = device.info().software ? 1 << 18 : 8 << 20;
  struct Chunk {
    Words input, work, output;
  };
  std::vector<Chunk> chunks;
  chunks.reserve(kChunks);
  for (std::uint32_t index = 0; index < kChunks; ++index) {
    chunks.push_back({device.buffer_from(std::vector(count, index), {.memory = Memory::shared}),
                      device.buffer<std::uint32_t>(count),
                      device.buffer<std::uint32_t>(count, {.memory = Memory::shared})});
  }
  auto list = device.commands();
  const auto copy = [&](const Words& from, const Words& to) {
    list.copy(from, to);
    return list.submit();
  };
  const auto compute = [&](const Words& work, std::uint32_t steps) {
    list.dispatch(churn, threads(count), work, steps);
    return list.submit();
  };
  const double upload = medians({[&] { copy(chunks[0].input, chunks[0].work).wait(); }}, 5, 2)[0];
  const std::uint32_t steps =
      calibrate([&](std::uint32_t n) { compute(chunks[0].work, n).wait(); }, upload);

  const auto time = [&](bool one_after_another) {
    const auto started = [&](const Submission& work) {
      if (one_after_another) work.wait();
    };
    const auto run = [&] {
      for (const Chunk& chunk : chunks) {
        started(copy(chunk.input, chunk.work));
        started(compute(chunk.work, steps));
        started(copy(chunk.work, chunk.output));
      }
      device.synchronize();
    };
    const double result = medians({run}, 7, 2)[0];
    for (std::uint32_t index = 0; index < kChunks; ++index) {
      require(chunks[index].output.read() == std::vector(count, churned(index, steps)), "a chunk");
      list.fill(chunks[index].output, 0);
    }
    list.submit().wait();
    return result / 1000;
  };
  report({"upload, compute and download in 16 chunks", "ms", time(false), "one after another",
          time(true), faster(2)});
}

void lists_from_threads(const Device& device, const Kernel& churn) {
  constexpr std::size_t kLists = 8;
  constexpr std::size_t kLength = 256;
  constexpr std::size_t kCount = 1024;
  struct Chain {
    Words values;
    std::uint64_t steps = 0;
  };
  std::vector<Chain> chains(kLists + 1);
  for (Chain& chain : chains) chain.values = device.buffer<std::uint32_t>(kCount);
  const auto run = [&](Chain& chain, std::uint32_t steps) {
    auto list = device.commands();
    for (std::size_t i = 0; i < kLength; ++i)
      list.dispatch(churn, threads(kCount), chain.values, steps);
    list.submit().wait();
    chain.steps += kLength * steps;
  };
  const std::uint32_t steps =
      calibrate([&](std::uint32_t n) { run(chains.back(), n); }, 10.0 * kLength);
  const double alone = medians({[&] { run(chains.back(), steps); }}, 15, 5)[0];

  constexpr int kRuns = 15;
  constexpr int kWarmUps = 10;
  std::barrier gate(kLists + 1);
  std::vector<std::jthread> workers;
  workers.reserve(kLists);
  for (std::size_t index = 0; index < kLists; ++index) {
    workers.emplace_back([&, index] {
      for (int round = 0; round < kWarmUps + kRuns; ++round) {
        gate.arrive_and_wait();
        try {
          run(chains[index], steps);
        } catch (const Error& error) {
          fmt::print(stderr, "{}\n", error.what());
        }
        gate.arrive_and_wait();
      }
    });
  }
  const auto round = [&] {
    gate.arrive_and_wait();
    gate.arrive_and_wait();
  };
  const double together = medians({round}, kRuns, kWarmUps)[0];
  const std::vector expected(kCount, churned(0, std::uint64_t{kWarmUps + kRuns} * kLength * steps));
  for (std::size_t index = 0; index < kLists; ++index) {
    require(chains[index].values.read() == expected, "a thread's chain");
  }
  require(chains.back().values.read() == std::vector(kCount, churned(0, chains.back().steps)),
          "the chain");
  report({"8 lists of 10 us kernels from 8 threads", "us/dispatch", together / kLength,
          "one such list", alone / kLength, at_most(2)});
}

void run(const Device& device) {
  const Kernel churn = device.compile(embedded::overlap()).kernel("churn");
  pipeline(device, churn);
  lists_from_threads(device, churn);
}

const Group on_cuda("cuda", "overlap", run);
const Group on_vulkan("vulkan", "overlap", run);

}  // namespace
}  // namespace plait::bench::overlap_rows
