// What temporaries and many threads add to the cost of the same work.
#include <array>
#include <thread>

#include "chains.hpp"
#include "embedded/chains.hpp"
#include "harness.hpp"

namespace plait::bench {
namespace {

// Each chain passes its values on from one buffer to the next, and every dispatch adds 1.
void temporaries(const Device& device) {
  constexpr std::size_t kChains = 8;
  const Kernel relay = device
                           .compile(R"([shader("compute")] [numthreads(256, 1, 1)]
      void relay(uint3 id : SV_DispatchThreadID, StructuredBuffer<float> x, RWStructuredBuffer<float> y) {
        y[id.x] = x[id.x] + 1;
      })")
                           .kernel("relay");
  std::array<Buffer<float>, kChains> ends;
  for (auto& buffer : ends) buffer = device.buffer<float>(kElements);
  std::size_t runs = 0;
  // With `renew`, each dispatch writes a new buffer. Otherwise a chain alternates between two.
  const auto run = [&](bool temporary, bool renew) {
    auto list = device.commands();
    std::array<Buffer<float>, 2 * kChains> between;
    const auto after = [&](std::size_t index) -> Buffer<float>& {
      return between[index % between.size()];
    };
    for (std::size_t index = 0; index < kDispatches; ++index) {
      if (renew || !after(index)) {
        after(index) = temporary ? list.temporary<float>(kElements)
                                 : device.buffer<float>(kElements, {.zeroed = false});
      }
      list.dispatch(relay, threads(kElements),
                    index < kChains ? ends[index] : after(index - kChains),
                    index + kChains < kDispatches ? after(index) : ends[index % kChains]);
    }
    list.submit().wait();
    ++runs;
  };
  for (const bool renew : {false, true}) {
    const std::vector<double> times =
        medians({[&] { run(true, renew); }, [&] { run(false, renew); }});
    report({renew ? "8 chains, with a new temporary for each dispatch"
                  : "8 chains through 16 temporaries",
            "us/dispatch", times[0] / kDispatches, "ordinary buffers", times[1] / kDispatches,
            at_most(1.2)});
  }
  const std::size_t count = runs * kDispatches / kChains;
  for (const auto& buffer : ends) {
    require(buffer.read() == std::vector(kElements, static_cast<float>(count)),
            "a chain lost a count");
  }
}

// Each list is one dispatch, which its thread waits for.
void many_threads(const Device& device) {
  constexpr std::size_t kThreads = 64, kLists = 64 * kThreads;
  const Kernel bump = device.compile(embedded::chains()).kernel("bump");
  for (const std::size_t chains : {kThreads, std::size_t{1}}) {
    std::vector<Buffer<float>> buffers(chains);
    for (auto& buffer : buffers) buffer = device.buffer<float>(256);
    const auto submit_share = [&](std::size_t first, std::size_t step) {
      for (std::size_t index = first; index < kLists; index += step) {
        auto list = device.commands();
        list.dispatch(bump, threads(256), buffers[index % chains], 0);
        list.submit().wait();
      }
    };
    constexpr std::size_t kRuns = 10;
    std::array<std::vector<double>, 2> times;
    for (std::size_t run = 0; run < kRuns; ++run) {
      const std::size_t count = run % 2 == 0 ? kThreads : 1;
      times[run % 2].push_back(processor_microseconds([&] {
                                 std::vector<std::thread> all;
                                 all.reserve(count);
                                 for (std::size_t index = 0; index < count; ++index)
                                   all.emplace_back(submit_share, index, count);
                                 for (std::thread& thread : all) thread.join();
                               }) /
                               kLists);
    }
    const std::size_t count = kRuns * kLists / chains;
    for (const auto& buffer : buffers) {
      require(buffer.read() == std::vector(256, static_cast<float>(count)), "a chain lost a count");
    }
    report({chains == 1 ? "processor time of 64 threads, on one buffer"
                        : "processor time of 64 threads, each on its own buffer",
            "us/list", median(times[0]), "1 thread", median(times[1]), at_most(2)});
  }
}

const std::array kScaling = {
    Group("cpu", "temporaries", temporaries),    Group("cuda", "temporaries", temporaries),
    Group("vulkan", "temporaries", temporaries), Group("webgpu", "temporaries", temporaries),
    Group("cpu", "threads", many_threads),       Group("cuda", "threads", many_threads),
    Group("vulkan", "threads", many_threads),    Group("webgpu", "threads", many_threads),
};

}  // namespace
}  // namespace plait::bench
