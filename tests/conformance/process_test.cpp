// Exit and fork.
#if !defined(_WIN32)
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <cstdlib>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

PLAIT_SUITE(Process);

[[noreturn]] void exit_with_work_pending(const Device& device, const Kernel& slow_copy) {
  static const Device kept = device;
  static const auto y = kept.buffer<uint32_t>(4096);
  auto list = kept.commands();
  for (int round = 0; round < 6; ++round) {
    list.dispatch(slow_copy, threads(256), kept.buffer<uint32_t>(4096), y, 50'000U, 0U);
    list.submit().then([](const Error*) {});
  }
  static const Event never = kept.event();
  list.wait(never, 1);
  list.fill(y, 1);
  list.submit();
  std::exit(0);
}

TEST_P(Process, ExitsCleanlyWithWorkPending) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_with_work_pending(device, common("slow_copy")), testing::ExitedWithCode(0), "");
}

#if !defined(_WIN32)
TEST_P(Process, InheritedHandlesThrowAndDestructQuietlyInAForkedChild) {
  Device own = fresh_device();
  auto y = own.buffer<uint32_t>(1);
  Kernel add = common(own, "add");
  auto list = own.stream().commands();
  list.dispatch(add, threads(1), y, 1U);
  Program program = list.finish();
  Submission submission = program.submit();
  list.fill(y.slice(0, 0), 0);
  Deferred deferred = list.enqueue();

  const pid_t child = fork();
  if (child == 0) {
    const auto lost = [](const std::function<void()>& call) -> bool {
      return throws(call, Errc::device_lost, "fork");
    };
    const bool all = lost([&] { y.read(); }) && lost([&] { own.buffer<float>(1); }) &&
                     lost([&] { list.fill(y, 1); }) && lost([&] { program.submit(); }) &&
                     lost([&] { submission.wait(); }) && lost([&] { own.synchronize(); });
    const auto drop = [](auto&... handles) { ((handles = {}), ...); };
    drop(deferred, submission, program, list, add, y, own);
    _exit(all ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_THAT(y.read(), ElementsAre(1));
}
#endif

}  // namespace
}  // namespace plait::test
