// Events, deferred commits, host steps, streams and native commands.
#include <atomic>
#include <thread>

#include "conformance/fixture.hpp"
#include "conformance/steps.hpp"

namespace plait::test {
namespace {

using namespace std::chrono_literals;

PLAIT_SUITE(Events);

TEST_P(Events, OnlyRise) {
  const Event event = device.event();
  EXPECT_FALSE(event.wait(1, 1ms));
  std::thread other([&] { event.signal(5); });
  event.wait(3);
  other.join();
  event.signal(2);
  EXPECT_EQ(event.value(), 5);
}

TEST_P(Events, AWaitHoldsTheRestAndWhatFollowsIt) {
  const Event event = device.event();
  const Stream stream = device.stream();
  auto a = device.buffer<uint32_t>(4);
  const auto cell = [&](std::size_t index) { return a.slice(index, 1); };
  auto list = stream.commands();
  list.fill(cell(0), 1);
  list.wait(event, 1);
  list.fill(cell(1), 2);
  const Submission held = list.submit();
  list.fill(cell(2), 3);
  const Submission same_stream = list.submit();
  auto loose = device.commands();
  loose.dispatch(common("add"), threads(1), cell(1), 10U);
  const Submission conflicting = loose.submit();
  loose.fill(cell(3), 4);
  loose.submit().wait();
  EXPECT_THAT(cell(0).read(), ElementsAre(1));
  EXPECT_FALSE(held.done() || same_stream.done() || conflicting.done());
  // The signal is submitted after its wait.
  loose.signal(event, 1);
  loose.submit();
  EXPECT_THAT(a.read(), ElementsAre(1, 12, 3, 4));
}

TEST_P(Events, ASignalFollowsWhatWasRecordedBeforeIt) {
  const Event event = device.event();
  auto a = device.buffer<uint32_t>(64, {.memory = Memory::shared});
  auto list = device.commands();
  list.dispatch(common("slow_copy"), threads(64), device.buffer_from(iota(64)), a, 20'000U, 0U);
  list.signal(event, 1);
  list.wait(event, 2);
  list.submit();
  event.wait(1);
  const auto mapping = a.map();
  EXPECT_EQ(mapping.span()[63], 63);
  event.signal(2);
}

TEST_P(Events, ASignalBehindItsOwnWaitIsRefused) {
  const Event event = device.event();
  auto a = device.buffer<uint32_t>(1);
  auto list = device.commands();
  list.wait(event, 1);
  list.fill(a, 1);
  list.submit();
  list.fill(a, 2);
  list.signal(event, 1);
  EXPECT_ERROR(list.submit(), Errc::invalid_argument, "would never be sent");
  auto own = device.commands();
  own.wait(event, 7);
  own.signal(event, 7);
  EXPECT_ERROR(own.submit(), Errc::invalid_argument, "would never be sent");
  event.signal(1);
  list.submit();
  EXPECT_THAT(a.read(), ElementsAre(2));
}

TEST_P(Events, WritesDoNotBlockBehindAWait) {
  const Event event = device.event();
  auto a = device.buffer<uint32_t>(2 << 20);
  auto list = device.commands();
  list.wait(event, 1);
  list.fill(a, 1);
  list.submit();
  a.write(iota(a.size()));
  a.slice(0, 1).write(iota(1, 9));
  event.signal(1);
  EXPECT_THAT(a.slice(0, 3).read(), ElementsAre(9, 1, 2));
}

TEST_P(Events, WaitersFailOnceNobodyCanSignal) {
  auto list = device.commands();
  auto signaller = device.commands();
  Event event = device.event();
  signaller.signal(event, 1);
  list.wait(event, 1);
  const Submission served = list.submit();
  list.wait(event, 2);
  const Submission stranded = list.submit();
  event = {};
  signaller.submit();
  EXPECT_TRUE(served.wait(std::chrono::hours::max()));
  EXPECT_ERROR(stranded.wait(), Errc::execution_failed, "was dropped");
}

PLAIT_SUITE(Deferring);

TEST_P(Deferring, OnlyTheEnqueuerIsRefusedAlsoThroughAnEvent) {
  const Event event = device.event();
  auto list = device.commands();
  list.signal(event, 1);
  Deferred deferred = list.enqueue();
  list.wait(event, 1);
  EXPECT_ERROR(list.submit().wait(), Errc::invalid_argument, "not committed");
  EXPECT_ERROR(event.wait(1), Errc::invalid_argument, "not committed");

  // A new thread often gets the id of one that has ended.
  list.signal(event, 2);
  std::thread([&] { deferred = list.enqueue(); }).join();
  auto waiter = std::async(std::launch::async, [&] { event.wait(2); });
  EXPECT_EQ(waiter.wait_for(20ms), std::future_status::timeout);
  deferred.commit();
  waiter.get();
}

TEST_P(Deferring, TakesItsPlaceAtEnqueueAndRunsAtCommit) {
  auto a = device.buffer<uint32_t>(1);
  auto list = device.commands();
  list.fill(a, 1);
  Deferred deferred = list.enqueue();
  list.dispatch(common("add"), threads(1), a, 1U);
  const Submission later = list.submit();
  EXPECT_FALSE(later.wait(1ms));
  EXPECT_ERROR(later.wait(), Errc::invalid_argument, "not committed");
  EXPECT_ERROR(a.read(), Errc::invalid_argument, "not committed");
  EXPECT_ERROR(device.synchronize(), Errc::invalid_argument, "not committed");
  auto reader = std::async(std::launch::async, [&] { return a.read(); });
  std::thread([&] { deferred.commit(); }).join();
  EXPECT_THAT(reader.get(), ElementsAre(2));
  deferred.commit().wait();

  list.fill(a, 3);
  list.enqueue();  // Dropping it commits.
  EXPECT_THAT(a.read(), ElementsAre(3));
}

PLAIT_SUITE(HostSteps);

TEST_P(HostSteps, RunInOrderAndMapWhatTheyDeclare) {
  for (const Memory memory : {Memory::device, Memory::shared}) {
    auto a = device.buffer<uint32_t>(4, {.memory = memory});
    auto other = device.buffer<uint32_t>(1);
    auto list = device.commands();
    Mapping<uint32_t> kept;
    list.fill(a, 1);
    list.host({{a.slice(0, 2), Access::write}},
              [&, caller = std::this_thread::get_id()](auto uses) {
#ifndef __EMSCRIPTEN__  // A page has one thread.
                EXPECT_NE(std::this_thread::get_id(), caller);
#endif
                kept = uses[0].buffer.template as<uint32_t>().slice(1, 1).map_mut();
                kept.span()[0] += 10;
                EXPECT_ERROR(other.map(), Errc::invalid_argument, "declare it");
                EXPECT_ERROR(a.read(), Errc::invalid_argument, "which a host step must not");
              });
    list.dispatch(common("add"), threads(4), a, 100U);
    list.submit();
    EXPECT_THAT(a.read(), ElementsAre(101, 111, 101, 101));
    list.fill(a, 0);
    EXPECT_NO_THROW(list.submit());
  }
}

TEST_P(HostSteps, MappingsOfOneStepSeeEachOther) {
  auto a = device.buffer_from(iota(6));
  auto list = device.commands();
  list.host({{a.slice(0, 4), Access::write}, {a.slice(2, 4), Access::write}}, [&](auto) {
    const auto middle = a.slice(2, 2).map_mut();
    middle.span()[0] = 10;
    for (const std::size_t first : {0, 2}) {
      const auto mapping = a.slice(first, 4).map_mut();
      for (uint32_t& value : mapping.span()) value += 100;
    }
    middle.span()[1] += 1000;
  });
  list.submit();
  EXPECT_THAT(a.read(), ElementsAre(100, 101, 210, 1203, 104, 105));
}

TEST_P(HostSteps, RunBesideWhatDoesNotDependOnThem) {
  auto a = device.buffer<uint32_t>(2);
  std::promise<void> go;
  auto list = device.commands();
  list.host({{a.slice(0, 1), Access::write}}, [&](auto) { go.get_future().wait(); });
  list.fill(a.slice(1, 1), 1);
  list.dispatch(common("add"), threads(1), a.slice(0, 1), 5U);
  list.dispatch(common("add"), threads(1), a.slice(1, 1), 1U);
  list.submit();
  EXPECT_THAT(a.slice(1, 1).read(), ElementsAre(2));
  go.set_value();
  EXPECT_THAT(a.read(), ElementsAre(5, 2));
}

PLAIT_SUITE(Streams);

TEST_P(Streams, OrderTheirListsWhateverTheyTouch) {
  auto a = device.buffer<uint32_t>(1);
  Busy busy(device.default_stream().commands(), {});
  auto list = device.default_stream().commands();
  list.fill(a, 1);
  const Submission behind = list.submit();
  device.stream().scope([&](Commands& other) { other.fill(device.buffer<uint32_t>(1), 1); });
  EXPECT_FALSE(behind.done());
  busy.stop();
  device.default_stream().synchronize();
  EXPECT_TRUE(behind.done());
}

TEST_P(Streams, ScopeJoinsEvenIfItsBodyThrows) {
  std::atomic<bool> finished = false;
  const auto body = [&](Commands& list) {
    list.host({}, [&](auto) {
      std::this_thread::sleep_for(10ms);
      finished = true;
    });
    list.submit();
    throw Error(Errc::io, "from the body");
  };
  EXPECT_ERROR(device.stream().scope(body), Errc::io, "from the body");
  EXPECT_TRUE(finished);
}

TEST_P(Streams, ABorrowedOneRefusesAListThatMustBeHeld) {
  const Stream lender = device.stream();
  if (!device.supports(Feature::native_interop)) {
    EXPECT_ERROR(lender.native(), Errc::unsupported, "native_interop");
    EXPECT_ERROR(device.stream(nullptr), Errc::unsupported, "native_interop");
    EXPECT_ERROR(device.commands().native({}, [](void*, auto) {}), Errc::unsupported,
                 "native_interop");
    return;
  }
  const Stream borrowed = device.stream(lender.native());
  auto a = device.buffer<uint32_t>(1);
  auto gated = device.commands();
  gated.fill(a, 1);
  Deferred deferred = gated.enqueue();
  auto list = borrowed.commands();
  list.dispatch(common("add"), threads(1), a, 1U);
  EXPECT_ERROR(list.submit(), Errc::unsupported, "cannot be held");
  deferred.commit();
  list.submit();
  EXPECT_THAT(a.read(), ElementsAre(2));
  list.host({}, [](auto) {});
  EXPECT_ERROR(list.submit(), Errc::unsupported, "a host step");
}

TEST_P(Streams, NativeCommandsAreCalledAtEverySubmissionAndMayFail) {
  REQUIRE_FEATURE(Feature::native_interop);
  auto a = device.buffer<uint32_t>(1);
  std::atomic<int> calls = 0;
  auto list = device.commands();
  list.native({{a, Access::write}}, [&](void*, auto uses) {
    EXPECT_EQ(uses[0].buffer.native(), a.native());
    if (++calls == 8) throw std::runtime_error("on purpose");
  });
  Program program = list.finish();
  for (int run = 0; run < 7; ++run) program.submit().wait();
  EXPECT_ERROR(program.submit().wait(), Errc::execution_failed,
               "a native command threw: on purpose");
  EXPECT_ERROR(a.read(), Errc::execution_failed, "on purpose");
}

}  // namespace
}  // namespace plait::test
