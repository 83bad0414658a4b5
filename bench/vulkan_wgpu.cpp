// Plait's Vulkan back end beside wgpu-native. As in vulkan.cpp, the sides do not take turns.
#include <array>

#include "chains.hpp"
#include "embedded/chains.hpp"
#include "harness.hpp"
#include "wgpu_baseline.hpp"

namespace plait::bench {
namespace {

constexpr std::size_t kChains = 8;

double per_dispatch(const std::function<void()>& call) { return medians({call})[0] / kDispatches; }

void run(const Device& device) {
  WgpuBaseline direct(device.info().adapter, kDispatches, kChains);
  const double baseline = per_dispatch([&] { direct.run(); });
  direct.check();

  const Kernel kernel = device.compile(embedded::chains()).kernel("bump");
  std::array sets = {Chains(device, kChains, kernel), Chains(device, kChains, kernel),
                     Chains(device, kChains, kernel)};
  const auto row = [&](const char* name, double target, const std::function<void()>& call) {
    const double plait = per_dispatch(call);
    for (const Chains& chains : sets) chains.check();
    report({name, "us/dispatch", plait, "wgpu-native", baseline, faster(target)});
  };

  row("8 chains", 3, [&] { sets[0].run(); });
  int round = 0;
  row("8 chains, every scalar and buffer changing", 2.5, [&] {
    ++round;
    sets[round % sets.size()].run(round);
  });
  auto list = device.commands();
  sets[0].record(list);
  Program program = list.finish();
  row("8 chains, Program replay", 4.5, [&] {
    program.submit().wait();
    sets[0].count();
  });
}

const Group group("vulkan", "wgpu", run);

}  // namespace
}  // namespace plait::bench
