// The short form of the soak, whose full form is a benchmark.
#include <cstdio>
#include <future>

#include "conformance/fixture.hpp"
#include "soak/soak.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Stress);

TEST_P(Stress, ThreadsAgreeWithASerialModel) {
  const Device own = fresh_device();
  const Kernel mix = common(own, "mix");
  const std::size_t commands = own.info().software ? 2000 : 10000;
  auto run = std::async(std::launch::async, [&] { return soak(own, mix, commands, 0); });
  if (run.wait_for(std::chrono::minutes(2)) == std::future_status::timeout) {
    std::fputs("the stress test hangs\n", stderr);
    std::abort();
  }
  const Soaked result = run.get();
  EXPECT_GE(result.commands, commands);
  EXPECT_EQ(result.mismatches, 0U);
  EXPECT_EQ(result.callbacks_due, 0);
}

// Enough of them that they are found through the index of an allocation's uses.
TEST_P(Stress, ListsOnRandomSlicesPileUpBehindAnEventInOrder) {
  std::mt19937 random(1);
  std::vector<uint32_t> model(4096);
  const auto buffer = device.buffer<uint32_t>(model.size());
  std::vector<std::pair<Buffer<uint32_t>, std::vector<uint32_t>>> snapshots;
  const Event go = device.event();
  constexpr uint32_t kLists = 400;
  auto list = device.commands();
  for (uint32_t number = 1; number <= kLists; ++number) {
    const std::size_t count = 1 + random() % (1U << random() % 9);
    const std::size_t first = random() % (model.size() - count + 1);
    list.wait(go, kLists + 1 - number);  // The last is released first.
    if (random() % 2 == 0) {
      list.fill(buffer.slice(first, count), number);
      std::fill_n(&model[first], count, number);
    } else {
      snapshots.emplace_back(device.buffer<uint32_t>(count, {.zeroed = false}),
                             std::vector(&model[first], &model[first] + count));
      list.copy(buffer.slice(first, count), snapshots.back().first);
    }
    list.submit();
  }
  for (uint32_t value = 1; value <= kLists; ++value) go.signal(value);
  EXPECT_EQ(buffer.read(), model);
  for (const auto& [copy, expected] : snapshots) EXPECT_EQ(copy.read(), expected);
}

}  // namespace
}  // namespace plait::test
