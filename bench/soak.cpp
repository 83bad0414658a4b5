// That time grows in step with the work, and memory not at all.
#include "../tests/soak/soak.hpp"

#include <malloc.h>

#include <fstream>

#include "embedded/soak_kernels.hpp"
#include "harness.hpp"

namespace plait::bench {
namespace {

double resident_mib() {
  malloc_trim(0);
  std::size_t total = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return static_cast<double>(resident * page_size()) / (1 << 20);
}

void soak(const Device& device) {
  const Kernel mix = device.compile(embedded::soak_kernels()).kernel("mix");
  const auto milliseconds = [&](std::size_t commands, std::uint32_t seed) {
    return 1e-3 * microseconds([&] {
             const test::Soaked result = test::soak(device, mix, commands, seed);
             require(result.mismatches == 0 && result.callbacks_due == 0, "the serial model");
           });
  };
  milliseconds(100'000, 1);  // Fills the caches, which are bounded.
  const double tenth = milliseconds(100'000, 2);
  const double before = resident_mib();
  const double whole = milliseconds(1'000'000, 3);
  report({"1,000,000 random commands from 8 threads", "ms", whole, "100,000", tenth, at_most(12)});
  report({"resident memory after them", "MiB", resident_mib(), "before", before, at_most(1.25)});
}

void pile(const Device& device) {
  const auto milliseconds = [&](std::size_t lists) {
    const auto buffer = device.buffer<std::uint32_t>(lists);
    const Event go = device.event();
    auto list = device.commands();
    const double time = microseconds([&] {
      for (std::size_t at = 0; at < lists; ++at) {
        list.wait(go, 1);
        list.fill(buffer.slice(at, 1), 1);
        list.submit();
      }
    });
    go.signal(1);
    require(buffer.read() == std::vector<std::uint32_t>(lists, 1), "every slice is filled");
    return 1e-3 * time;
  };
  milliseconds(4000);
  const double tenth = milliseconds(4000);
  report({"submit 40,000 lists on slices of one buffer behind an event", "ms", milliseconds(40'000),
          "4,000", tenth, at_most(20)});
}

const Group soaks[] = {{"cuda", "soak", soak},
                       {"vulkan", "soak", soak},
                       {"webgpu", "soak", soak},
                       {"cpu", "soak", soak}};
const Group piles("cpu", "pile", pile);

}  // namespace
}  // namespace plait::bench
