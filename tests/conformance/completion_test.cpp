// Waiting, callbacks, and where a failure goes.
#include <atomic>
#include <coroutine>
#include <latch>
#include <thread>

#include "conformance/fixture.hpp"
#include "conformance/steps.hpp"

namespace plait::test {
namespace {

using namespace std::chrono_literals;

PLAIT_SUITE(Completion);

TEST_P(Completion, DoneAndTimedWaitsDoNotBlock) {
  auto y = device.buffer<uint32_t>(1);
  Busy busy(device.commands(), {{y, Access::write}});
  auto list = device.commands();
  list.dispatch(common("add"), threads(1), y, 1U);
  const Submission submission = list.submit();
  EXPECT_FALSE(submission.done());
  EXPECT_FALSE(submission.wait(2ms));
  busy.stop();
  while (!submission.done()) std::this_thread::yield();
  EXPECT_TRUE(submission.wait(1h));
  EXPECT_TRUE(device.commands().submit().wait(1h));
}

TEST_P(Completion, CallbacksRunElsewhereWithoutAnyoneWaiting) {
  auto y = device.buffer<uint32_t>(1);
  auto list = device.commands();
  list.dispatch(common("add"), threads(1), y, 1U);
  Busy busy(device.commands(), {{y, Access::write}});
  std::promise<std::thread::id> where;
  list.submit().then([&](const Error* error) {
    EXPECT_EQ(error, nullptr);
    where.set_value(std::this_thread::get_id());
  });
  busy.stop();
  EXPECT_NE(where.get_future().get(), std::this_thread::get_id());
}

TEST_P(Completion, ACallbackMayAllocateFreeAndSubmitButNotWait) {
  auto y = device.buffer<uint32_t>(1);
  const Event event = device.event();
  auto list = device.commands();
  list.fill(y, 1);
  list.signal(event, 1);
  Busy busy(device.commands(), {{y, Access::write}});
  const Submission first = list.submit();
  const Kernel next = common("next");
  first.then([&](const Error*) {
    first.wait();
    auto more = device.commands();
    more.wait(event, 2);
    more.dispatch(next, threads(1), device.buffer_from(y.read()), y);
    const Submission second = more.submit();
    EXPECT_ERROR(second.wait(), Errc::invalid_argument, "would wait, which a callback must not");
    EXPECT_ERROR(y.read(), Errc::invalid_argument, "would wait");
    EXPECT_ERROR(device.synchronize(), Errc::invalid_argument, "would wait");
    EXPECT_ERROR(event.wait(2), Errc::invalid_argument, "would wait");
  });
  busy.stop();
  first.wait();
  event.signal(2);
  EXPECT_THAT(y.read(), ElementsAre(2));
}

struct Task {
  struct promise_type {
    Task get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

Task count_then_fail(Device device, Kernel add, Buffer<uint32_t> y,
                     std::promise<std::string> result) {
  auto list = device.commands();
  for (int step = 0; step < 3; ++step) {
    list.dispatch(add, threads(1), y, 1U);
    co_await list.submit();
  }
  const std::string count = std::to_string(y.read()[0]);
  try {
    record_failure(list, y);
    co_await list.submit();
  } catch (const Error& error) {
    result.set_value(count + ", " + error.what());
  }
}

TEST_P(Completion, CanBeAwaited) {
  std::promise<std::string> result;
  auto future = result.get_future();
  count_then_fail(device, common("add"), device.buffer<uint32_t>(1), std::move(result));
  EXPECT_EQ(future.get(), "3, host step threw: on purpose");
}

Task wait_for_a_step(Device device, Submission start, std::latch& all_resumed,
                     std::latch& all_done) {
  co_await start;
  all_resumed.arrive_and_wait();
  auto list = device.commands();
  list.host({}, [](auto) {});
  EXPECT_NO_THROW(list.submit().wait());
  all_done.count_down();
}

TEST_P(Completion, ManyResumedCoroutinesMayWaitAtOnce) {
  constexpr int kCount = 80;
  std::latch all_resumed(kCount);
  std::latch all_done(kCount);
  Busy busy(device.commands(), {});
  for (int index = 0; index < kCount; ++index)
    wait_for_a_step(device, busy.submission, all_resumed, all_done);
  busy.stop();
  all_done.wait();
}

TEST_P(Completion, BackPressureHoldsAFastProducer) {
  auto y = device.buffer<uint32_t>(1);
  Busy busy(device.commands(), {{y, Access::write}});
  const Kernel add = common("add");
  std::atomic<uint32_t> submitted = 0;
  std::thread producer([&] {
    for (auto list = device.commands(); submitted < 1500; ++submitted) {
      list.dispatch(add, threads(1), y, 1U);
      list.submit();
    }
  });
  while (submitted < 1000) std::this_thread::yield();
  std::this_thread::sleep_for(50ms);
  EXPECT_LT(submitted, 1100);
  busy.stop();
  producer.join();
  EXPECT_THAT(y.read(), ElementsAre(1500));
}

PLAIT_SUITE(Failures);

TEST_P(Failures, ReachWaitsCallbacksSignalsAndDependents) {
  auto a = device.buffer<uint32_t>(8, {.memory = Memory::shared});
  auto b = device.buffer<uint32_t>(4);
  auto clean = device.buffer<uint32_t>(4);
  const Event event = device.event();
  std::atomic<int> told = 0;
  const auto tell = [&](const Error* error) { told += error != nullptr ? 1 : 100; };

  auto list = device.commands();
  list.wait(event, 1);
  record_failure(list, a.slice(0, 4));
  list.signal(event, 2);
  const Submission failing = list.submit();
  list.dispatch(common("next"), threads(4), a.slice(0, 4), b);
  const Submission dependent = list.submit();
  list.wait(event, 2);
  const Submission waiting = list.submit();
  list.dispatch(common("next"), threads(4), a.slice(4, 4), clean);
  list.submit();
  for (const Submission& each : {failing, dependent, waiting}) each.then(tell);
  event.signal(1);

  const auto kFailed = Errc::execution_failed;
  for (const Submission& each : {failing, dependent, waiting})
    EXPECT_ERROR(each.wait(), kFailed, "on purpose");
  EXPECT_EQ(told, 3);
  EXPECT_ERROR(event.wait(2), kFailed, "on purpose");
  EXPECT_ERROR(a.read(), kFailed, "on purpose");
  EXPECT_ERROR(a.slice(3, 1).map(), kFailed, "on purpose");
  EXPECT_ERROR(b.read(), kFailed, "on purpose");
  EXPECT_THAT(clean.read(), Each(1U));
  event.signal(2);
  event.wait(2);
}

TEST_P(Failures, LastUntilTheBytesAreOverwritten) {
  auto a = device.buffer<uint32_t>(8);
  auto list = device.commands();
  record_failure(list, a);
  list.submit();
  a.slice(0, 2).write(iota(2));
  list.fill(a.slice(6, 2), 1);
  list.dispatch(common("add"), threads(2), a.slice(6, 2), 1U);
  list.submit().wait();
  EXPECT_THAT(a.slice(0, 2).read(), ElementsAre(0, 1));
  EXPECT_THAT(a.slice(6, 2).read(), Each(2U));
  EXPECT_ERROR(a.slice(1, 2).read(), Errc::execution_failed, "on purpose");
  a = {};
  EXPECT_NO_THROW(device.buffer<uint32_t>(8, {.zeroed = false}).read());
}

TEST_P(Failures, OfALaterListSurfaceEvenIfTheirCauseWasSeen) {
  auto a = device.buffer<uint32_t>(1);
  auto list = device.commands();
  record_failure(list, a);
  EXPECT_ERROR(list.submit().wait(), Errc::execution_failed, "on purpose");
  list.copy(a, device.buffer<uint32_t>(1));
  list.submit();
  EXPECT_ERROR(device.synchronize(), Errc::execution_failed, "until write, upload, fill or copy");
}

TEST_P(Failures, DoNotOutlastASubmissionInAProgramsTemporaries) {
  auto out = device.buffer<uint32_t>(1);
  uint32_t runs = 0;
  auto list = device.commands();
  const auto scratch = list.temporary<uint32_t>({1});
  list.host({{scratch, Access::write}}, [&](std::span<const Use> uses) {
    if (++runs == 1) throw std::runtime_error("on purpose");
    const auto mapping = uses[0].buffer.as<uint32_t>().map_mut();
    mapping.span()[0] = runs;
  });
  list.copy(scratch, out);
  Program program = list.finish();
  program.submit();
  EXPECT_ERROR(out.read(), Errc::execution_failed, "on purpose");
  program.submit();
  EXPECT_THAT(out.read(), ElementsAre(2));
}

TEST_P(Failures, ThatNobodySawSurfaceOnceAtSynchronize) {
  auto list = device.commands();
  record_failure(list, device.buffer<uint32_t>(1));
  list.submit();
  EXPECT_ERROR(device.synchronize(), Errc::execution_failed, "on purpose");
  device.synchronize();

  const Stream stream = device.stream();
  auto on_stream = stream.commands();
  record_failure(on_stream, device.buffer<uint32_t>(1));
  on_stream.submit();
  device.stream().synchronize();
  EXPECT_ERROR(stream.synchronize(), Errc::execution_failed, "on purpose");
}

}  // namespace
}  // namespace plait::test
