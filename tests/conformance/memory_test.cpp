// The allocator, its limits, temporaries, and how long things live.
#include <cstdlib>
#include <future>
#include <thread>

#include "conformance/fixture.hpp"
#include "conformance/steps.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Allocator);

constexpr std::size_t kMiB = 1 << 20;

TEST_P(Allocator, ChargesBySizeClass) {
  EXPECT_EQ(allocation_size(0), 0);
  EXPECT_EQ(allocation_size(257), 512);
  EXPECT_EQ(allocation_size(page_size() + 1), 2 * page_size());
  EXPECT_EQ(allocation_size(SIZE_MAX - 1), SIZE_MAX);
  EXPECT_EQ(mapping_size(2, page_size() - 1), 2 * page_size());
  EXPECT_EQ(mapping_size(SIZE_MAX, 1), SIZE_MAX);

  const Device own = fresh_device();
  auto small = own.buffer<std::uint8_t>(300);
  own.buffer<std::uint8_t>(kMiB + 1);
  own.synchronize();
  EXPECT_EQ(own.memory().active, 512);
  EXPECT_EQ(own.memory().cached, kMiB + page_size());
  EXPECT_EQ(own.memory().peak, 512 + kMiB + page_size());
  own.reset_peak_memory();
  own.trim();
  EXPECT_EQ(own.memory().peak, 512);
  EXPECT_EQ(own.memory().cached, 0);
}

TEST_P(Allocator, CyclesMakeOneSystemAllocation) {
  for (const std::size_t bytes : {std::size_t{1000}, 4 * kMiB}) {
    const Device own = fresh_device();
    // Checked mode fills every one with poison, which would come to 40 GB.
    const char* checked = std::getenv("PLAIT_CHECK");
    const int cycles = checked != nullptr && *checked == '1' && bytes > kMiB ? 100 : 10'000;
    // Some are zeroed, so that blocks come back while work on them is in flight.
    for (int cycle = 0; cycle < cycles; ++cycle)
      own.buffer<std::uint8_t>(bytes, {.zeroed = cycle % 500 == 0});
    EXPECT_EQ(own.memory().system_allocations, 1);
  }
}

TEST_P(Allocator, SmallSizesThatKeepChangingShareSlabs) {
  const Device own = fresh_device();
  for (std::size_t pages = 1; pages * page_size() <= kMiB / 2; ++pages) {
    own.buffer<std::uint8_t>(pages * page_size(), {.zeroed = false});
    own.synchronize();  // In checked mode it is being poisoned.
  }
  EXPECT_EQ(own.memory().system_allocations, 1);
}

TEST_P(Allocator, RecycledMemoryIsZeroedAndDoesNotDisturbEarlierWork) {
  const Device own = fresh_device();
  const Kernel slow_copy = common(own, "slow_copy");
  auto y = own.buffer<uint32_t>(256);
  auto list = own.commands();
  list.dispatch(slow_copy, threads(256), own.buffer_from(iota(kMiB / 4)), y, 50'000U, 0U);
  list.submit();
  const std::size_t before = own.memory().system_allocations;
  auto again = own.buffer<uint32_t>(kMiB / 4);
  EXPECT_EQ(own.memory().system_allocations, before);
  EXPECT_EQ(y.read(), iota(256));
  EXPECT_THAT(again.slice(0, 256).read(), Each(0U));
}

TEST_P(Allocator, MemoryThatAnUnsubmittedListHoldsIsNotRecycled) {
  const Device own = fresh_device();
  auto out = own.buffer<uint32_t>(64);
  auto list = own.commands();
  list.copy(own.buffer_from(iota(64)), out);
  EXPECT_EQ(own.memory().active, 512);
  own.buffer_from(iota(64, 1000));
  list.submit();
  EXPECT_EQ(own.memory().active, 256);
  EXPECT_EQ(out.read(), iota(64));
}

TEST_P(Allocator, NewBuffersAvoidMemoryThatIsHeldUp) {
  const Device own = fresh_device();
  const Event event = own.event();
  auto list = own.commands();
  list.wait(event, 1);
  list.fill(own.buffer<std::uint8_t>(kMiB), 1);
  list.submit();
  EXPECT_THAT(own.buffer<std::uint8_t>(kMiB).slice(0, 4).read(), Each(0));
  event.signal(1);
}

TEST_P(Allocator, PastTheLimitNothingChanges) {
  const Device own = fresh_device();
  own.set_memory_limit(4 * kMiB);
  auto kept = own.buffer_from(iota(3 * kMiB / 4));
  EXPECT_ERROR(own.buffer<std::uint8_t>(2 * kMiB), Errc::out_of_memory,
               "cannot allocate 2097152 bytes: 3145728 are in use, and the limit is 4194304");
  for (const std::size_t count : {SIZE_MAX, SIZE_MAX / 4, SIZE_MAX / 4 + 2, SIZE_MAX / 8}) {
    EXPECT_ERROR(own.buffer<uint32_t>(count), Errc::out_of_memory, "limit");
    EXPECT_ERROR(own.buffer(DType::u32, {count, 4}), Errc::out_of_memory, "limit");
  }
  {
    const Busy busy(own.commands(), {});
    EXPECT_ERROR(own.buffer<std::uint8_t>(5 * kMiB), Errc::out_of_memory, "limit");
  }
  EXPECT_EQ(own.memory().active, 3 * kMiB);
  EXPECT_THAT(own.buffer<std::uint8_t>(kMiB).slice(0, 1).read(), ElementsAre(0));
  EXPECT_THAT(kept.slice(5, 1).read(), ElementsAre(5));
}

TEST_P(Allocator, AtTheLimitARequestWaitsForReleasedWork) {
  for (const std::size_t next : {3 * kMiB, 4 * kMiB}) {
    const Device own = fresh_device();
    own.set_memory_limit(4 * kMiB);
    auto list = own.commands();
    list.host({{own.buffer<std::uint8_t>(3 * kMiB), Access::write}},
              [](auto) { std::this_thread::sleep_for(std::chrono::milliseconds(20)); });
    list.submit();
    const auto fits = own.buffer<std::uint8_t>(next);
    EXPECT_EQ(own.memory().active + own.memory().cached, next);
  }
}

TEST_P(Allocator, CacheLimitAndTrimWaitForWork) {
  for (const bool by_limit : {false, true}) {
    const Device own = fresh_device();
    const Event event = own.event();
    auto list = own.commands();
    list.wait(event, 1);
    list.fill(own.buffer<std::uint8_t>(kMiB), 1);
    list.submit();
    by_limit ? own.set_cache_limit(0) : own.trim();
    EXPECT_EQ(own.memory().cached, kMiB);
    event.signal(1);
    own.synchronize();
    EXPECT_EQ(own.memory().cached, 0);
  }
}

TEST_P(Allocator, UniqueCountsOnlyUsersHandles) {
  auto a = device.buffer<uint32_t>(4);
  auto list = device.commands();
  list.fill(a, 1);
  EXPECT_TRUE(a.unique());
  auto view = a.slice(0, 1);
  EXPECT_FALSE(a.unique());
  view = {};
  EXPECT_TRUE(a.unique());
  const Program program = list.finish();
  EXPECT_FALSE(a.unique());
}

TEST_P(Allocator, AChainOfTemporariesTakesTheMemoryOfTwo) {
  constexpr std::size_t kCount = 1024;
  const Device own = fresh_device();
  const Kernel next = common(own, "next");
  AnyBuffer latest = own.buffer<uint32_t>(kCount);
  auto out = own.buffer<uint32_t>(kCount);
  auto list = own.commands();
  for (int step = 0; step < 1000; ++step) {
    const AnyBuffer result = list.temporary(DType::u32, {kCount});
    list.dispatch(next, threads(kCount), latest, result);
    latest = result;
  }
  list.copy(latest, out);
  EXPECT_EQ(list.finish().submit().wait(std::chrono::hours(1)), true);
  EXPECT_THAT(out.read(), Each(1000U));
  EXPECT_LE(own.memory().peak, 4 * allocation_size(4 * kCount));
  EXPECT_ERROR(latest.as<uint32_t>().read(), Errc::invalid_argument, "its own list");
  EXPECT_ERROR(list.copy(latest, out), Errc::invalid_argument, "its own list");
}

TEST_P(Allocator, TemporariesAddNoLevel) {
  auto in = device.buffer_from(iota(8));
  auto out = device.buffer<uint32_t>(8);
  auto list = device.commands();
  for (std::size_t chain = 0; chain < 8; ++chain) {
    AnyBuffer latest = in.slice(chain, 1);
    for (std::size_t step = 0; step < 8 - chain; ++step) {
      const AnyBuffer result = list.temporary(DType::u32, {1 + step * chain * 100}).slice(0, 1);
      list.dispatch(common("next"), threads(1), latest, result);
      latest = result;
    }
    list.copy(latest, out.slice(chain, 1));
  }
  EXPECT_EQ(list.schedule().barriers, 8);
  Program program = list.finish();
  EXPECT_EQ(program.schedule().barriers, 8);
  program.submit();
  EXPECT_THAT(out.read(), Each(8U));
}

PLAIT_SUITE(Lifetime);

TEST_P(Lifetime, EveryHandleMayGoBeforeSubmission) {
  Buffer<uint32_t> out;
  Commands list;
  {
    const Device own = fresh_device();
    out = own.buffer<uint32_t>(100);
    list = own.stream().commands();
    list.dispatch(common(own, "next"), threads(100), own.buffer_from(iota(100)), out);
  }
  std::exchange(list, {}).submit();
  EXPECT_EQ(out.read(), iota(100, 1));
}

TEST_P(Lifetime, WorkOutlivesItsDevicesHandles) {
  std::promise<uint32_t> seen;
  Event event;
  Submission submission;
  {
    const Device own = fresh_device();
    event = own.event();
    auto y = own.buffer<uint32_t>(1);
    auto list = own.commands();
    list.wait(event, 1);
    list.dispatch(common(own, "add"), threads(1), y, 7U);
    submission = list.submit();
    submission.then([&seen, y](const Error*) { seen.set_value(y.read()[0]); });
  }
  event.signal(1);
  submission.wait();
  EXPECT_EQ(seen.get_future().get(), 7);
}

TEST_P(Lifetime, RecordSubmitAndDropLeaveMemoryFlat) {
  const Device own = fresh_device();
  const Kernel next = common(own, "next");
  MemoryStats settled;
  for (int cycle = 0; cycle < 1000; ++cycle) {
    auto list = own.commands();
    list.dispatch(next, threads(64), own.buffer<uint32_t>(64, {.zeroed = false}),
                  list.temporary(DType::u32, {64}));
    list.submit().wait();
    if (cycle == 10) settled = own.memory();
  }
  EXPECT_EQ(own.memory().active, 0);
  EXPECT_EQ(own.memory().cached, settled.cached);
  EXPECT_EQ(own.memory().system_allocations, settled.system_allocations);
}

}  // namespace
}  // namespace plait::test
