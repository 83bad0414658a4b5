// Plait's Direct3D 12 back end beside Direct3D 12 written by hand. Both record their list afresh in
// every run, but the back end finds that it has the same Direct3D list already.
#include "chains.hpp"
#include "d3d12_baseline.hpp"
#include "embedded/cuda_chains.hpp"
#include "harness.hpp"

namespace plait::bench {
namespace {

constexpr std::size_t kChainCount = 8;

struct Times {
  template <class Submit, class Wait>
  void add(const Submit& submit, const Wait& wait) {
    submitting.push_back(microseconds(submit) / kDispatches);
    in_all.push_back(submitting.back() + microseconds(wait) / kDispatches);
  }

  std::vector<double> submitting, in_all;
};

void lists(const Device& device) {
  constexpr int kWarmUps = 4, kRuns = 15;
  Chains chains(device, kChainCount, device.compile(embedded::cuda_chains()).kernel("spread"),
                Chains::Reads::neighbours);
  D3d12Baseline by_hand(kChainCount);
  Times plait, each, levels;
  for (int run = -kWarmUps; run < kRuns; ++run) {
    if (run == 0) plait = each = levels = {};
    Submission running;
    const auto submit = [&] {
      auto list = device.commands();
      chains.record(list);
      running = list.submit();
    };
    plait.add(submit, [&] { running.wait(); });
    chains.count();
    each.add([&] { by_hand.submit(kDispatches, 1); }, [&] { by_hand.wait(); });
    levels.add([&] { by_hand.submit(kDispatches, kChainCount); }, [&] { by_hand.wait(); });
  }
  chains.check();
  constexpr std::size_t kCount = std::size_t{2} * (kWarmUps + kRuns) * kDispatches / kChainCount;
  require(by_hand.read() == std::vector(kChainCount * kElements, float{kCount}),
          "the baseline's counts");

  const char* const name = "8 chains that cannot fuse, recording and submitting";
  const char* const baseline = "by hand, a barrier per dispatch";
  report({name, "us/dispatch", median(plait.submitting), baseline, median(each.submitting),
          faster(2)});
  report({name, "us/dispatch", median(plait.submitting), "by hand, a barrier per level",
          median(levels.submitting)});
  report({"8 chains that cannot fuse, until they have run", "us/dispatch", median(plait.in_all),
          baseline, median(each.in_all)});
}

const Group list_group("d3d12", "lists", lists);

}  // namespace
}  // namespace plait::bench
