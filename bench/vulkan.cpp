// Plait's Vulkan back end beside Vulkan written by hand.
//
// The two sides are separate devices, and a GPU takes time to switch between those. So each side is
// timed in a run of its own, where other rows take turns.
#include <numeric>

#include "chains.hpp"
#include "harness.hpp"
#include "vulkan_baseline.hpp"

namespace plait::bench {
namespace {

struct List {
  const char* name;
  std::size_t dispatches, chains;
  std::size_t per_barrier;  ///< In the baseline.
  Target target = {};
};

void compare(const Device& device, const List& list) {
  Chains chains(device, list.chains);
  const double plait = medians({[&] { chains.run(0, list.dispatches); }})[0];
  chains.check();

  std::vector<float> counts(list.chains * kElements);
  VulkanBaseline by_hand(device.info().adapter, counts.size());
  std::size_t expected = 0;
  const double baseline = medians({[&] {
    by_hand.bump(list.dispatches, list.chains, kElements, list.per_barrier);
    expected += list.dispatches / list.chains;
  }})[0];
  by_hand.read(counts);
  require(counts == std::vector(counts.size(), static_cast<float>(expected)),
          "the baseline's counts");

  const auto dispatches = static_cast<double>(list.dispatches);
  report(
      {list.name, "us/dispatch", plait / dispatches,
       list.per_barrier == 1 ? "by hand, a barrier per dispatch" : "by hand, a barrier per level",
       baseline / dispatches, list.target});
}

void lists(const Device& device) {
  compare(device, {"8 chains", kDispatches, 8, 1, faster(3)});
  compare(device, {"1 chain", kDispatches, 1, 1, at_most(1)});
  compare(device, {"8 chains", kDispatches, 8, 8});
  compare(device, {"all independent", kDispatches, kDispatches, kDispatches});
  compare(device, {"one dispatch and wait", 1, 1, 1});
}

void transfers(const Device& device) {
  std::vector<float> source((std::size_t{1} << 30) / sizeof(float));
  std::iota(source.begin(), source.begin() + (1 << 24), 0.0F);
  for (std::size_t index = 1 << 24; index < source.size(); ++index) {
    source[index] = source[index - (1 << 24) + 1];
  }
  std::vector<float> result(source.size());
  const auto time = [](const std::function<void()>& call) {
    return medians({call}, 5, 1)[0] / 1000;
  };

  const auto buffer = device.buffer<float>(source.size());
  const double write = time([&] {
    buffer.write(source);
    device.synchronize();
  });
  const double read = time([&] { buffer.read_bytes(std::as_writable_bytes(std::span(result))); });
  require(result == source, "what was read back");

  result.assign(source.size(), 0);
  VulkanBaseline by_hand(device.info().adapter, source.size());
  const char* const baseline = "by hand, through one staging buffer";
  const double write_by_hand = time([&] { by_hand.write(source); });
  const double read_by_hand = time([&] { by_hand.read(result); });
  require(result == source, "what the baseline read back");
  report({"write 1 GiB from pageable memory", "ms", write, baseline, write_by_hand});
  report({"read 1 GiB into pageable memory", "ms", read, baseline, read_by_hand});
}

const Group list_group("vulkan", "lists", lists);
const Group transfer_group("vulkan", "transfers", transfers);

}  // namespace
}  // namespace plait::bench
