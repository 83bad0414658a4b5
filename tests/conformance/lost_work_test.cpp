// Work that fails or is dropped while nobody looks.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include <plait/ops.hpp>

#include "conformance/fixture.hpp"
#include "conformance/steps.hpp"

namespace plait::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

PLAIT_SUITE(LostWork);

std::string errors_of(const std::function<void()>& call) {
  testing::internal::CaptureStderr();
  call();
  return testing::internal::GetCapturedStderr();
}

Commands filling(const Buffer<uint32_t>& buffer) {
  Commands list = buffer.device().commands();
  list.fill(buffer, 1);
  return list;
}

TEST_P(LostWork, AListThatIsDroppedOrAssignedToSaysSo) {
  const auto y = device.buffer<uint32_t>(4);
  const auto said = HasSubstr("a list of 1 command, starting with fill, was dropped");
  EXPECT_THAT(errors_of([&] { filling(y); }), said);
  Commands list = filling(y);
  EXPECT_THAT(errors_of([&] { list = device.commands(); }), said);
}

TEST_P(LostWork, AListThatEndsInAnyOtherWayIsQuiet) {
  const auto y = device.buffer<uint32_t>(4, {.memory = Memory::shared});
  EXPECT_THAT(errors_of([&] {
                (void)device.commands();
                filling(y).submit();
                filling(y).enqueue().commit();
                const Program program = filling(y).finish();
                filling(y).discard();
                ops::explain(device, [&](Commands& list) { list.fill(y, 2); });
                EXPECT_ERROR(filling(y).copy(y, y.slice(0, 1)), Errc::invalid_argument, "");
                device.synchronize();
                const auto mapping = y.map();
                Commands refused = filling(y);
                EXPECT_ERROR(refused.submit(), Errc::buffer_in_use, "");
              }),
              IsEmpty());
}

TEST_P(LostWork, ADiscardedListIsEmptyAndReadyForMore) {
  const auto y = device.buffer<uint32_t>(2);
  Commands list = filling(y);
  list.discard();
  EXPECT_EQ(list.size(), 0U);
  list.fill(y.slice(1, 1), 2);
  list.submit();
  EXPECT_THAT(y.read(), testing::ElementsAre(0U, 2U));
}

enum class Ending : std::uint8_t { keeps_all, drops_all, waits };

// The second list fails too, for the same cause.
[[noreturn]] void exit_after_failing(Device device, Ending ending) {
  auto y = device.buffer<uint32_t>(2);
  Commands list = device.commands();
  record_failure(list, y);
  if (const Submission failed = list.submit(); ending == Ending::waits) {
    EXPECT_ERROR(failed.wait(), Errc::execution_failed, "on purpose");
  }
  list.copy(y.slice(0, 1), y.slice(1, 1));
  list.submit();
  if (ending == Ending::drops_all) list = {}, y = {}, device = {};
  std::exit(0);
}

TEST_P(LostWork, AFailureIsSaidOnceUnlessSomeoneHasSeenIt) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto once = testing::AllOf(HasSubstr("nobody waited for it"), HasSubstr("on purpose"),
                                   testing::Not(testing::ContainsRegex("nobody.*nobody")));
  const testing::ExitedWithCode zero(0);
  EXPECT_EXIT(exit_after_failing(fresh_device(), Ending::keeps_all), zero, once);
  EXPECT_EXIT(exit_after_failing(fresh_device(), Ending::drops_all), zero, once);
  EXPECT_EXIT(exit_after_failing(fresh_device(), Ending::waits), zero,
              testing::Not(HasSubstr("nobody")));
}

[[noreturn]] void exit_before_steps(const Device& device) {
  const Event ready = device.event();
  Commands list = device.commands();
  list.wait(ready, 1);
  list.host({}, [](auto) { std::fputs("step ", stderr); });
  list.submit().then([device](const Error*) {
    Commands later = device.commands();
    later.host({}, [](auto) { std::fputs("of a callback", stderr); });
    later.submit();
  });
  list.host({}, [](auto) { std::this_thread::sleep_for(std::chrono::milliseconds(100)); });
  list.signal(ready, 1);
  list.submit();
  std::exit(0);
}

TEST_P(LostWork, ExitRunsWhatIsReleasedMeanwhileToo) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_before_steps(device), testing::ExitedWithCode(0), "step of a callback");
}

}  // namespace
}  // namespace plait::test
