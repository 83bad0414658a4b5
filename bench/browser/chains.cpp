// 1,024 dispatches, dealt out in turn to some chains that each go back and forth between two
// buffers. Both sides record them afresh, submit and wait, and take turns. index.html has the
// baseline.
#include <emscripten.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include <plait/plait.hpp>

#include "reporting.plait.hpp"
#include "spread.plait.hpp"

// clang-format off
EM_ASYNC_JS(void, open_baseline, (int chains, int elements), {
  globalThis.baseline = await Baseline.open(chains, elements);
});
EM_ASYNC_JS(double, time_baseline, (int dispatches), { return baseline.time(dispatches); });
EM_ASYNC_JS(bool, baseline_holds, (float count), { return baseline.holds(count); });
// clang-format on

namespace {

constexpr int kDispatches = 1024, kWarmUps = 2, kRuns = 9;

double median(std::vector<double> times) {
  times.erase(times.begin(), times.begin() + kWarmUps);
  std::ranges::sort(times);
  return times[times.size() / 2];
}

// Prints the microseconds of a dispatch on each side, and returns whether both counted rightly.
bool compare(int chains, int elements, bool reporting = false) {
  const auto device = plait::Device::open();
  const auto bundle = reporting ? chains_kernels::reporting() : chains_kernels::spread();
  const plait::Kernel spread = device.load(bundle).kernel("spread");
  std::vector<plait::Buffer<float>> buffers(2 * static_cast<std::size_t>(chains));
  for (auto& buffer : buffers) buffer = device.buffer<float>(elements);
  device.synchronize();
  open_baseline(chains, elements);

  std::vector<double> own, direct;
  for (int run = 0; run < kWarmUps + kRuns; ++run) {
    const double start = emscripten_get_now();
    auto list = device.commands();
    for (int index = 0; index < kDispatches; ++index) {
      list.dispatch(spread, plait::threads(elements), buffers[index % buffers.size()],
                    buffers[(index + chains) % buffers.size()], elements - 1);
    }
    list.submit().wait();
    own.push_back(emscripten_get_now() - start);
    direct.push_back(time_baseline(kDispatches));
  }
  std::printf("chains %d %d %d %g %g\n", chains, elements, static_cast<int>(reporting),
              median(own) * 1000 / kDispatches, median(direct) * 1000 / kDispatches);

  const int turns = (kWarmUps + kRuns) * kDispatches / chains;
  const auto count = static_cast<float>(turns);
  return baseline_holds(count) &&
         std::all_of(buffers.begin(), buffers.begin() + chains, [&](const auto& buffer) {
           return buffer.read() == std::vector(elements, count);
         });
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
  const bool right = compare(8, 256, true) && compare(8, 4096, true) && compare(8, 256) &&
                     compare(8, 4096) && compare(1, 256);
  std::puts(right ? "exit 0" : "a chain lost a count\nexit 1");
}
