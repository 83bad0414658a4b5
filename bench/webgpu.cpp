// What Plait costs on top of wgpu-native.
#include "chains.hpp"
#include "harness.hpp"
#include "wgpu_baseline.hpp"

namespace plait::bench::webgpu_rows {
namespace {

static_assert(kElements == WgpuBaseline::kElements);

void compare(const Device& device, const char* name, std::size_t dispatches, std::size_t count,
             Target target = {}) {
  Chains chains(device, count);
  WgpuBaseline direct(device.info().adapter, dispatches, count);
  const auto times = medians({[&] { chains.run(0, dispatches); }, [&] { direct.run(); }});
  chains.check();
  direct.check();
  const auto each = [&](double time) { return time / static_cast<double>(dispatches); };
  report(
      {name, "us/dispatch", each(times[0]), "wgpu-native used directly", each(times[1]), target});
}

void run(const Device& device) {
  compare(device, "8 chains", kDispatches, 8, at_most(1.2));
  compare(device, "1 chain", kDispatches, 1);
  compare(device, "all independent", kDispatches, kDispatches);
  compare(device, "one dispatch and wait", 1, 1);
}

const Group group("webgpu", "chains", run);

}  // namespace
}  // namespace plait::bench::webgpu_rows
