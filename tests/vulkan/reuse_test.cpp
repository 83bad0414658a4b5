// What the back end keeps between submissions, and the transfers where it changes its method.
#include <gmock/gmock.h>

#include <random>

#include <plait/plait.hpp>

#include "vulkan/kernels.hpp"
#include "vulkan/watched.hpp"

namespace plait::vulkan_test {
namespace {

using testing::Each;

class Reuse : public WatchedDevice {
 protected:
  /// Four chains of `steps`, each adding a * x to its own quarter of y.
  Commands chains(const Buffer<float>& x, float a, const Buffer<float>& y, std::size_t steps = 5) {
    auto list = device.commands();
    const std::size_t width = y.size() / 4;
    for (std::size_t i = 0; i < 4 * steps; ++i) {
      list.dispatch(kernel, groups((width + 63) / 64), x, a, y.slice(i % 4 * width, width));
    }
    return list;
  }

  Kernel kernel = device.kernel(saxpy());
  Buffer<float> ones = device.buffer_from(std::vector<float>(4096, 1));
};

TEST_F(Reuse, NewBuffersValuesAndLengthsKeepTheCommandBuffer) {
  for (std::size_t round = 0; round < 6; ++round) {
    const auto x = device.buffer_from(std::vector<float>(64, static_cast<float>(round)));
    const auto y = device.buffer<float>(4 * (64 - round));
    const auto a = static_cast<float>(round + 2);
    const auto counts = run(chains(x, a, y));
    EXPECT_EQ(counts.recorded, round == 0 ? 1 : 0);
    EXPECT_EQ(counts.patched, round == 0 ? 0 : 1);
    EXPECT_THAT(y.read(), Each(5 * a * static_cast<float>(round)));
  }
}

TEST_F(Reuse, SmallCopiesAndFillsAmongKernelsKeepItToo) {
  for (std::size_t round = 0; round < 3; ++round) {
    const auto x = device.buffer<float>(64);
    const auto y = device.buffer<float>(256);
    const auto z = device.buffer<float>(256);
    auto list = device.commands();
    list.fill(x, static_cast<float>(round));
    list.dispatch(kernel, groups(1), x, 2.0F, y.slice(0, 64));
    list.copy(y, z);
    EXPECT_EQ(run(list).recorded, round == 0 ? 1 : 0);
    EXPECT_THAT(z.slice(0, 64).read(), Each(2 * round));
  }
}

TEST_F(Reuse, AnotherGroupCountIsRecordedAfresh) {
  for (const std::size_t width : {64, 128}) {
    const auto y = device.buffer<float>(4 * width);
    EXPECT_EQ(run(chains(ones, 1, y)).recorded, 1);
    EXPECT_THAT(y.read(), Each(5));
  }
}

TEST_F(Reuse, AProgramIsReplayedUntilItChanges) {
  const auto y = device.buffer<float>(256);
  Program program = chains(ones, 1, y).finish();
  run(program);
  EXPECT_EQ(run(program).replayed, 1);
  for (std::size_t command = 0; command < 4; ++command) program.set(command, "a", 101.0F);
  EXPECT_EQ(run(program).patched, 1);
  EXPECT_EQ(run(program).replayed, 1);
  EXPECT_THAT(y.read(), Each(220));
}

TEST_F(Reuse, OneShapeInFlightManyTimesKeepsEachSubmissionsArguments) {
  std::vector<Buffer<float>> results(40);
  for (auto& y : results) y = device.buffer<float>(4096);
  for (std::size_t i = 0; i < results.size(); ++i) {
    chains(ones, static_cast<float>(i), results[i]).submit();
  }
  for (std::size_t i = 0; i < results.size(); ++i) EXPECT_THAT(results[i].read(), Each(5 * i));
}

TEST_F(Reuse, ReadsAndWritesDoNotPushOutALongList) {
  const auto y = device.buffer<float>(256);
  run(chains(ones, 1, y));
  for (std::size_t size = 1; size < 3 * CommandBufferCache::kMaxCommandBuffers; ++size) {
    ones.slice(0, size).read();
  }
  EXPECT_EQ(run(chains(ones, 1, y)).recorded, 0);
}

TEST_F(Reuse, MemoryStaysFlatOverAThousandCyclesOfChangingShapes) {
  std::size_t settled = 0;
  for (std::size_t cycle = 0; cycle < 1000; ++cycle) {
    const auto y = device.buffer<float>(4 * 64 * (1 + cycle % 11));
    const auto counts = run(chains(ones, 1, y, 1 + cycle % 13));
    ASSERT_LE(counts.idle, 2 * CommandBufferCache::kMaxCommandBuffers);
    if (cycle == 200) settled = backend.driver_bytes();
  }
  EXPECT_EQ(backend.driver_bytes(), settled);
}

using Transfers = Reuse;

TEST_F(Transfers, LargeFillsAndCopiesAtEveryAlignmentLeaveTheirNeighbours) {
  constexpr std::size_t kBytes = 600 << 10;
  std::mt19937 random(1);
  std::vector<std::uint8_t> model(2 * kBytes);
  for (auto& byte : model) byte = random();
  const auto bytes = device.buffer_from(model);
  for (std::size_t round = 0; round < 48; ++round) {
    const std::size_t first = round % 4 + 16 * (random() % 4);
    const std::size_t count = round / 4 % 4 + (round < 32 ? kBytes / 2 : 4000);
    const auto value = static_cast<std::uint8_t>(random());
    const std::size_t target = kBytes + random() % 64;
    auto list = device.commands();
    if (round % 32 >= 16) list.dispatch(kernel, groups(1), ones, 0.0F, ones.slice(0, 0));
    list.fill(bytes.slice(first, count), value);
    list.copy(bytes.slice(1, count + 100), bytes.slice(target, count + 100));
    list.submit();
    std::fill_n(&model[first], count, value);
    std::copy_n(&model[1], count + 100, &model[target]);
    ASSERT_TRUE(bytes.read() == model) << "round " << round;
  }
}

}  // namespace
}  // namespace plait::vulkan_test
