// Runs GoogleTest, or with --without-waiting one story that never waits. That cannot be a TEST,
// which has to be over when it returns.
#include <emscripten.h>

#include <coroutine>
#include <cstdlib>
#include <cstring>
#include <memory_resource>

#include <plait/ops.hpp>

#include "backends/webgpu/provider.hpp"
#include "conformance/fixture.hpp"
#include "embedded/common.hpp"

namespace plait::test {
namespace {

struct Story {
  struct promise_type {  // NOLINT(readability-identifier-naming)
    static Story get_return_object() { return {}; }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    // Exiting throws, which must not pass through whoever resumed the story.
    static void return_void() {
      const auto end = [](void*) {
        emscripten_force_exit(testing::UnitTest::GetInstance()->Failed());
      };
      emscripten_async_call(end, nullptr, 0);
    }
    static void unhandled_exception() {
      try {
        throw;
      } catch (const std::exception& error) {
        ADD_FAILURE() << error.what();
      }
      return_void();
    }
  };
};

Story run_without_waiting(std::string place) {
  const Device device = Device::open();
  const auto idle = device.buffer<uint32_t>(1, {.zeroed = false});
  EXPECT_ERROR(idle.read(), Errc::invalid_argument, place);
  const Kernel add = device.compile(embedded::common()).kernel("add");
  const auto hidden = device.buffer_from(iota(2'000'000));
  Commands list = device.commands();
  std::pmr::vector<uint32_t> shown(3, device.unified_memory());
  const auto out = device.import(shown.data(), shown.size());
  list.dispatch(add, threads(hidden.size()), hidden, 10U);
  list.copy(hidden.slice(hidden.size() - 3, 3), out);
  const Submission first = list.submit();
  EXPECT_FALSE(first.done());
  EXPECT_ERROR(first.wait(), Errc::invalid_argument, place);
  EXPECT_ERROR(hidden.read(), Errc::invalid_argument, place);
  EXPECT_ERROR(device.synchronize(), Errc::invalid_argument, "use Submission::then");

  const Texture frame = device.texture({.format = Format::rgba8_unorm, .width = 8, .height = 8});
  const Surface surface = device.surface({Canvas{"#view"}});
  EXPECT_TRUE(surface.present(frame));
  EXPECT_TRUE(surface.present(frame));

  bool called = false;
  first.then([&](const Error* error) { called = error == nullptr; });
  co_await first;
  EXPECT_TRUE(called);
  EXPECT_THAT(shown, ElementsAre(2'000'007, 2'000'008, 2'000'009));

  // So many turns take several rounds, which the host drives.
  const auto left = device.buffer_from(std::vector<uint32_t>{300});
  list.repeat_while(left, 100'000, [&] {
    list.dispatch(add, threads(1), left, UINT32_MAX);
    list.dispatch(add, threads(3), hidden, 2U);
  });
  ops::copy(list, hidden.slice(0, 3), out);
  co_await list.submit();
  EXPECT_THAT(shown, ElementsAre(610, 611, 612));

  // What the browser refuses comes with the lists that use it, unless this code can wait for it.
  EM_ASM(globalThis.expectsErrors = true);
  try {
    const Kernel broken = device.kernel(
        {.entry = "main", .wgsl = "@compute @workgroup_size(1) fn main() { missing(); }"});
    list.dispatch(broken, groups(1));
    co_await list.submit();
    ADD_FAILURE() << "the kernel was taken";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Errc::compile_failed);
    EXPECT_THAT(error.what(), HasSubstr("missing"));
  }
}

}  // namespace
}  // namespace plait::test

int main(int count, char** arguments) {
  setenv("PLAIT_TEST_DEVICES", "webgpu", 1);
  testing::InitGoogleMock(&count, arguments);
  // Tests take the CPU where any other device will do.
  if (!GTEST_FLAG_GET(also_run_disabled_tests)) {
    plait::hal::register_provider("cpu", plait::webgpu::make_provider());
  }
  if (count != 3 || std::strcmp(arguments[1], "--without-waiting") != 0) return RUN_ALL_TESTS();
  const auto start = [](void* place) {
    plait::test::run_without_waiting(static_cast<char*>(place));
  };
  emscripten_async_call(start, arguments[2], 0);
  return 2;  // Unless the story gets to its end.
}
