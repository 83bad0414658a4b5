// What reporting wrong indices costs a list: each row beside the same with unchecked kernels.
#include <chrono>
#include <thread>

#include "chains.hpp"
#include "embedded/chains.hpp"
#include "harness.hpp"

namespace plait::bench {
namespace {

enum class Way : std::uint8_t { recorded, changing, replayed, in_flight };

constexpr int kInFlight = 8;

class Side {
 public:
  Side(const Device& device, Bounds bounds, std::size_t chains, std::size_t dispatches)
      : chains_(device, chains,
                device.compile(embedded::chains(), {.bounds = bounds}).kernel("bump")),
        dispatches_(dispatches) {
    auto list = device.commands();
    chains_.record(list, 0, dispatches);
    program_ = list.finish();
  }

  void run(Way way) {
    if (way == Way::recorded) return chains_.run(0, dispatches_);
    if (way == Way::changing) return chains_.run(knob_ ^= 1, dispatches_);
    Submission last;
    for (int turn = 0; turn < (way == Way::in_flight ? kInFlight : 1); ++turn) {
      last = program_.submit();
      chains_.count(dispatches_);
    }
    last.wait();
  }
  void check() const { chains_.check(); }

 private:
  Chains chains_;
  std::size_t dispatches_;
  Program program_;
  int knob_ = 0;
};

void compare(const Device& device, const char* name, Way way, std::size_t chains,
             std::size_t dispatches = kDispatches) {
  Side reporting(device, Bounds::report, chains, dispatches);
  Side unchecked(device, Bounds::unchecked, chains, dispatches);
  const std::vector<std::function<void()>> calls = {[&] { reporting.run(way); },
                                                    [&] { unchecked.run(way); }};
  // Graphs are instantiated in the background once a list has come back.
  medians(calls, 1, 5);
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  const auto time = dispatches == 1 ? medians(calls, 1001, 100) : medians(calls, 21, 3);
  reporting.check();
  unchecked.check();
  const auto count = static_cast<double>(dispatches * (way == Way::in_flight ? kInFlight : 1));
  report({name, "us/dispatch", time[0] / count, "unchecked", time[1] / count, at_most(1.05)});
}

void checked_lists(const Device& device) {
  compare(device, "1 chain", Way::recorded, 1);
  compare(device, "8 chains", Way::recorded, 8);
  compare(device, "all independent", Way::recorded, kDispatches);
  compare(device, "8 chains, every scalar changes", Way::changing, 8);
  compare(device, "one dispatch and wait", Way::recorded, 1, 1);
  compare(device, "16,384 dispatches in 8 chains", Way::recorded, 8, 16 * kDispatches);
  compare(device, "Program, 8 chains", Way::replayed, 8);
  compare(device, "Program, 8 chains, 8 in flight", Way::in_flight, 8);
  compare(device, "Program of 8 dispatches, 8 in flight", Way::in_flight, 1, 8);
}

const Group reports_on_cuda("cuda", "reports", checked_lists);
const Group reports_on_vulkan("vulkan", "reports", checked_lists);
const Group reports_on_webgpu("webgpu", "reports", checked_lists);
const Group reports_on_rocm("rocm", "reports", checked_lists);
const Group reports_on_d3d12("d3d12", "reports", checked_lists);
const Group reports_on_cpu("cpu", "reports", checked_lists);

}  // namespace
}  // namespace plait::bench
