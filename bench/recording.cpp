// What recording a dispatch costs, which is the same for every back end.
#include <array>
#include <cstdlib>
#include <new>
#include <random>

#include "harness.hpp"

namespace {

thread_local std::size_t allocations = 0;

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}

namespace plait::bench {
namespace {

constexpr std::size_t kLength = 64;
constexpr const char* kSource = R"(
[shader("compute")] [numthreads(64, 1, 1)]
void sum(uint3 id : SV_DispatchThreadID, StructuredBuffer<uint> a, StructuredBuffer<uint> b,
         RWStructuredBuffer<uint> c) {
  c[id.x] = a[id.x] + b[id.x];
})";

void recording(const Device& device) {
  const Kernel sum = device.compile(kSource).kernel("sum");
  const auto ones = device.buffer_from(std::vector<std::uint32_t>(kLength, 1));
  const auto twos = device.buffer_from(std::vector<std::uint32_t>(kLength, 2));
  std::size_t allocated = 0;
  // Returns the median nanoseconds for each dispatch: of recording, and of ordering a new list.
  const auto measure = [&](const std::vector<Buffer<std::uint32_t>>& targets, std::size_t count,
                           int runs) {
    std::vector<double> record;
    std::vector<double> order;
    for (int run = 0; run < runs; ++run) {
      auto list = device.commands();
      // A list of another length is one that has not been seen.
      for (int extra = 0; extra <= runs - run; ++extra)
        list.dispatch(sum, threads(kLength), ones, twos, targets[0]);
      record.push_back(microseconds([&] {
        const std::size_t before = allocations;
        for (std::size_t index = 0, at = 0; index < count;
             ++index, at = at + 1 < targets.size() ? at + 1 : 0) {
          list.dispatch(sum, threads(kLength), ones, twos, targets[at]);
        }
        allocated = allocations - before;
      }));
      Deferred held;
      order.push_back(microseconds([&] { held = list.enqueue(); }));
      held.commit().wait();
    }
    require(targets.back().read() == std::vector<std::uint32_t>(kLength, 3), "a sum is wrong");
    return std::array{1000 * median(record) / count, 1000 * median(order) / count};
  };

  const auto whole = measure({device.buffer<std::uint32_t>(kLength)}, 1024, 101);
  report({"record a 3-buffer dispatch", "ns", whole[0], "", 0, below(150)});
  report({"heap allocations in recording 1,024 of them", "", static_cast<double>(allocated), "", 0,
          below(0)});
  report({"order a new list of them", "ns/dispatch", whole[1]});

  constexpr std::size_t kSlices = 100'000;
  const auto large = device.buffer<std::uint32_t>(kSlices * kLength / 4);
  std::mt19937 random(1);
  std::vector<Buffer<std::uint32_t>> slices(kSlices);
  for (auto& slice : slices) slice = large.slice(random() % (large.size() - kLength), kLength);
  const auto sliced = measure(slices, kSlices, 7);
  report({"record them on 100,000 random slices of one buffer", "ns", sliced[0], "whole buffers",
          whole[0], at_most(3)});
  report({"order a new list of those", "ns/dispatch", sliced[1]});
}

const Group kRecording("cpu", "recording", recording);

}  // namespace
}  // namespace plait::bench
