// What a dispatch costs on the CPU back end, beside OpenMP's tasks.
#include <array>
#include <chrono>
#include <thread>

#include "chains.hpp"
#include "embedded/chains.hpp"
#include "harness.hpp"

namespace plait::bench {
namespace {

constexpr std::size_t kChains = 8;

// As many threads as there are processors, which is what both sides use.
void with_tasks(std::vector<std::vector<float>>& chains, std::size_t elements) {
#pragma omp parallel
#pragma omp single
  for (std::size_t index = 0; index < kDispatches; ++index) {
    float* y = chains[index % kChains].data();
#pragma omp task depend(inout : y[0]) firstprivate(y, elements)
    for (std::size_t at = 0; at < elements; ++at) y[at] += 1;
  }
}

void lists(const Device& device) {
  const Kernel bump = device.compile(embedded::chains()).kernel("bump");
  for (const std::size_t elements : {std::size_t{1}, kElements}) {
    std::array<Buffer<float>, kChains> buffers;
    for (auto& buffer : buffers) buffer = device.buffer<float>(kElements);
    std::vector chains(kChains, std::vector<float>(kElements));
    const auto ours = [&] {
      auto list = device.commands();
      for (std::size_t index = 0; index < kDispatches; ++index) {
        list.dispatch(bump, threads(elements), buffers[index % kChains], 0);
      }
      list.submit().wait();
    };
    // Each side's idle threads spin for a while, so they take turns in blocks, with a rest between.
    std::array<std::vector<double>, 2> times;
    for (std::size_t block = 0; block < 14; ++block) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      const std::function<void()> theirs = [&] { with_tasks(chains, elements); };
      times[block % 2].push_back(medians({block % 2 == 0 ? ours : theirs})[0] / kDispatches);
    }
    for (std::size_t chain = 0; chain < kChains; ++chain) {
      require(buffers[chain].read() == chains[chain] && chains[chain][0] > 0,
              "a chain lost a count");
    }
    report({elements == 1 ? "8 chains of one-thread kernels" : "8 chains of 4,096-thread kernels",
            "us/dispatch", median(times[0]), "OpenMP tasks with depend", median(times[1]),
            faster(2)});
  }
}

const Group kLists("cpu", "lists", lists);

}  // namespace
}  // namespace plait::bench
