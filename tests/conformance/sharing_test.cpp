// Memory that another library touches too.
#include <chrono>
#include <thread>

#include "conformance/fixture.hpp"
#include "conformance/steps.hpp"

namespace plait::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;

class Sharing : public Conformance {
 protected:
  void SetUp() override {
    Conformance::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    REQUIRE_FEATURE(Feature::native_interop);
    shared = device.buffer<uint32_t>(256);
    device.synchronize();
  }

  std::shared_ptr<const Sharer> shared_with(Sharer sharer) const {
    const auto made = std::make_shared<const Sharer>(std::move(sharer));
    share(shared, made);
    return made;
  }

  // Its fill comes after a host step that takes a while.
  Commands late_fill(Commands list, uint32_t value) const {
    list.host({{shared, Access::write}}, [](auto) { std::this_thread::sleep_for(30ms); });
    list.fill(shared, value);
    return list;
  }

  Buffer<uint32_t> shared;
};
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Sharing);
INSTANTIATE_TEST_SUITE_P(, Sharing, testing::ValuesIn(backends_under_test()),
                         [](const auto& info) { return info.param; });

TEST_P(Sharing, SubmitWaitsForTheHostsSake) {
  Program program = late_fill(device.commands(), 2).finish();
  program.submit().wait();
  const auto sharer = shared_with({.on_host = true});
  EXPECT_TRUE(late_fill(device.commands(), 1).submit().done());
  EXPECT_TRUE(program.submit().done());
}

TEST_P(Sharing, AnyOneOfManyAlikeSharersKeepsTheOrder) {
  std::vector<std::shared_ptr<const Sharer>> sharers(5);
  for (auto& sharer : sharers) sharer = shared_with({.on_host = true});
  Deferred held = late_fill(device.commands(), 1).enqueue();
  sharers = {sharers[1]};
  EXPECT_TRUE(held.commit().done());
  EXPECT_TRUE(late_fill(device.commands(), 2).submit().done());
}

TEST_P(Sharing, NothingWaitsWithOverlapForOtherMemoryOrOnceTheSharerHasGone) {
  auto sharer = shared_with({.on_host = true, .interrupted = [] {
                               ADD_FAILURE() << "the host waited";
                               return true;
                             }});
  const auto other = device.buffer<uint32_t>(1);
  Busy busy(device.commands(), {{other, Access::write}});
  Commands list = device.commands();
  list.copy(other, shared.slice(0, 1));
  EXPECT_FALSE(list.submit({.overlap = true}).done());
  list.fill(other, 1);
  EXPECT_FALSE(list.submit().done());
  sharer = nullptr;
  list.fill(shared, 1);
  EXPECT_FALSE(list.submit().done());
}

TEST_P(Sharing, WhoeverOpensTheGateWaitsInSubmitsPlace) {
  const auto sharer = shared_with({.on_host = true});
  const Event ready = device.event();
  Commands list = device.commands();
  list.wait(ready, 1);
  const Submission held = late_fill(std::move(list), 1).submit();
  list = device.commands();
  list.fill(shared, 2);
  const Submission behind = list.submit();
  EXPECT_FALSE(behind.done());
  ready.signal(1);
  EXPECT_TRUE(held.done());
  EXPECT_TRUE(behind.done());
  EXPECT_TRUE(late_fill(device.commands(), 3).enqueue().commit().done());
}

TEST_P(Sharing, AGateWhoseSignalIsOnItsWayIsWaitedFor) {
  const auto sharer = shared_with({.on_host = true});
  const Event ready = device.event();
  Commands list = device.commands();
  list.host({}, [](auto) { std::this_thread::sleep_for(30ms); });
  list.signal(ready, 1);
  list.submit();
  list.wait(ready, 1);
  list.fill(shared, 1);
  EXPECT_TRUE(list.submit().done());
}

TEST_P(Sharing, StepsAndCallbacksSubmitWithoutWaiting) {
  const auto sharer = shared_with({.on_host = true});
  const auto submit_fill = [&](uint32_t value) {
    Commands inner = device.commands();
    inner.fill(shared, value);
    inner.submit();
  };
  Commands list = device.commands();
  list.host({{shared, Access::write}}, [&](auto) { submit_fill(1); });
  const Submission outer = list.submit();
  outer.then([&](const Error*) { submit_fill(2); });
  outer.wait();
  EXPECT_THAT(shared.read(), Each(2U));
}

TEST_P(Sharing, StreamsTakeTurnsWithLists) {
  // A list on `stream` stands for the other library's work. It reaches the memory through a second
  // device, so that nothing else orders it.
  const Device other = fresh_device();
  const Stream stream = other.stream();
  const auto theirs = other.import(static_cast<uint32_t*>(shared.native()), shared.size());
  const auto source = device.buffer<uint32_t>(256), result = other.buffer<uint32_t>(256);
  const Kernel ours_slow = common("slow_copy"), theirs_slow = common(other, "slow_copy");
  const bool has_streams = stream.native() != nullptr;
  for (void* native : {stream.native(), has_streams ? every_stream() : nullptr}) {
    const auto sharer = shared_with({.on_host = !has_streams, .streams = {native}});
    for (const uint32_t value : {1U, 2U}) {
      Commands list = device.commands();
      list.fill(source, value);
      list.dispatch(ours_slow, threads(256), source, shared, 50'000U, 0U);
      list.submit();
      Commands turn = stream.commands();
      turn.dispatch(theirs_slow, threads(256), theirs, result, 50'000U, 0U);
      turn.fill(theirs, value + 10);
      turn.submit();
      if (!has_streams) stream.synchronize();
      EXPECT_THAT(shared.read(), Each(value + 10));
      EXPECT_THAT(result.read(), Each(value));
    }
  }
}

TEST_P(Sharing, MistakesAreNamed) {
  EXPECT_ERROR(share(shared, nullptr), Errc::invalid_argument, "null");
  EXPECT_ERROR(share(device.commands().temporary<float>({1}), std::make_shared<Sharer>()),
               Errc::invalid_argument, "temporary");
}

}  // namespace
}  // namespace plait::test
