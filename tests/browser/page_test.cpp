// What only a page has: its event loop, its canvas, and a device that the browser may take away.
#include <emscripten.h>

#include <chrono>

#include <plait/task.hpp>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

using namespace std::chrono_literals;

PLAIT_SUITE(Page);

TEST_P(Page, AHiddenAdapterHasNoName) { EXPECT_EQ(device.info().adapter, ""); }

TEST_P(Page, RunsWhileTheProgramWaits) {
  EM_ASM({
    globalThis.ticked = false;
    setTimeout(function() { globalThis.ticked = true; });
  });
  EXPECT_FALSE(device.event().wait(1, 30ms));
  EXPECT_TRUE(EM_ASM_INT(return globalThis.ticked));
}

// They end in another order than they began, so one stack for all would be overwritten.
TEST_P(Page, TasksThatWaitKeepTheirStacksAndExceptions) {
  constexpr uint32_t kTasks = 12;
  const Event turn = device.event(), arrived = device.event();
  for (uint32_t task = 0; task < kTasks; ++task) {
    start_task([&, task] {
      std::array<volatile uint32_t, 2000> own;
      for (volatile uint32_t& word : own) word = task;
      try {
        throw std::runtime_error(std::to_string(task));
      } catch (...) {
        arrived.signal(task + 1);
        turn.wait(task * 5 % kTasks + 1);
        EXPECT_THAT(device.buffer_from(iota(2, task)).read(), ElementsAre(task, task + 1));
        EXPECT_THAT([] { throw; },
                    testing::ThrowsMessage<std::runtime_error>(std::to_string(task)));
      }
      EXPECT_EQ(static_cast<std::size_t>(std::count(own.begin(), own.end(), task)), own.size());
      turn.signal(task * 5 % kTasks + 2);
    });
  }
  arrived.wait(kTasks);
  turn.signal(1);
  turn.wait(kTasks + 1);
}

TEST_P(Page, EmscriptensOwnSleepLetsTasksRun) {
  const Event ended = device.event();
  start_task([&] {
    emscripten_sleep(1);
    EXPECT_THAT(device.buffer_from(iota(2)).read(), ElementsAre(0, 1));
    ended.signal(1);
  });
  for (int turn = 0; turn < 60'000 && ended.value() == 0; ++turn) emscripten_sleep(1);
  EXPECT_EQ(ended.value(), 1U);
}

TEST_P(Page, ACallbackMayNotWaitButItsTaskMay) {
  const auto y = device.buffer<uint32_t>(1);
  const Event ended = device.event();
  auto list = device.commands();
  list.fill(y, 7);
  list.submit().then([&](const Error*) {
    EXPECT_ERROR(ended.wait(1), Errc::invalid_argument, "a callback");
    start_task([&] { ended.signal(y.read()[0]); });
  });
  EXPECT_TRUE(ended.wait(7, 60s));
}

TEST_P(Page, ASizePastThirtyTwoBitsIsRefused) {
  EXPECT_ERROR(device.buffer<float>((std::size_t{1} << 30) + 1), Errc::out_of_memory, "");
  EXPECT_ERROR(device.buffer(DType::u8, {(std::int64_t{1} << 32) + 1}), Errc::out_of_memory, "");
  EXPECT_ERROR(device.commands().temporary(DType::f32, {1 << 15, 1 << 15}), Errc::out_of_memory,
               "");
  const auto one = device.buffer<float>(1);
  EXPECT_ERROR(one.broadcast({1 << 16, 1 << 16}), Errc::invalid_argument, "");
  EXPECT_ERROR(one.subview({std::int64_t{1} << 32}, {1}), Errc::invalid_argument, "");
  EXPECT_ERROR(one.view({2}, {std::int64_t{1} << 30}), Errc::invalid_argument, "");
}

uint32_t canvas_pixel(int x, int y) {
  return EM_ASM_INT(({
                      const copy = new OffscreenCanvas(8, 8).getContext('2d');
                      copy.drawImage(document.querySelector('#view'), 0, 0);
                      return new Int32Array(copy.getImageData($0, $1, 1, 1).data.buffer)[0];
                    }),
                    x, y);
}

TEST_P(Page, AFrameReachesTheCanvas) {
  const Surface surface = device.surface({Canvas{"#view"}});
  EXPECT_THAT(surface.size(), ElementsAre(8, 8));
  const Texture frame = device.texture({.format = Format::rgba8_unorm, .width = 2, .height = 2});
  for (const uint32_t corner : {0xff0000ffU, 0xff204060U}) {
    frame.write(std::vector<uint32_t>{corner, 0xff00ff00, 0xffff0000, 0xff000000});
    EXPECT_TRUE(surface.present(frame));
    EXPECT_EQ(canvas_pixel(0, 0), corner);
    EXPECT_EQ(canvas_pixel(7, 0), 0xff00ff00);
    EXPECT_EQ(canvas_pixel(0, 7), 0xffff0000);
  }
  EM_ASM(document.querySelector('#view').width = 0);
  EXPECT_FALSE(surface.present(frame));
  EM_ASM(document.querySelector('#view').width = 8);
  EXPECT_TRUE(surface.present(frame));
}

TEST_P(Page, WithVsyncEachFrameWaitsForThePage) {
  const Surface surface = device.surface({Canvas{"#view"}});
  const Texture frame = device.texture({.format = Format::rgba8_unorm, .width = 2, .height = 2});
  for (int turn = 0; turn < 3; ++turn) {
    surface.present(frame);
    EXPECT_TRUE(turn == 0 || EM_ASM_INT(return globalThis.drawn));
    EM_ASM({
      globalThis.drawn = false;
      requestAnimationFrame(function() { globalThis.drawn = true; });
    });
  }
}

TEST_P(Page, ASurfaceTakesOnlyACanvas) {
  EXPECT_ERROR(device.surface({Canvas{"#absent"}}), Errc::surface_lost, "#absent");
  EXPECT_ERROR(device.surface({Canvas{"%"}}), Errc::surface_lost, "no element");
  EXPECT_ERROR(device.surface({Canvas{"#text"}}), Errc::unsupported, "is no canvas");
  EXPECT_ERROR(device.surface({XlibWindow{this, 1}}), Errc::unsupported, "takes a Canvas");
}

// The disabled tests run in pages of their own.

TEST(DISABLED_Alone, ThereIsOnlyWebGpu) {
  ASSERT_EQ(devices().size(), 1U);
  EXPECT_EQ(Device::open().info().id, "webgpu:0");
  EXPECT_ERROR(Device::open("cpu"), Errc::backend_not_compiled, "only 'webgpu'");
}

TEST(DISABLED_Alone, ALossFailsAllWorkAndAnotherDeviceOpens) {
  const Device device = Device::open();
  const auto y = device.buffer_from(iota(4));
  const Event never = device.event();
  auto list = device.commands();
  list.wait(never, 1);
  list.fill(y, 1);
  const Submission held = list.submit();
  const auto z = device.buffer_from(iota(4));
  EXPECT_THAT(z.read(), ElementsAre(0, 1, 2, 3));

  EM_ASM(latestDevice.destroy());
  EXPECT_ERROR(z.read(), Errc::device_lost, "lost");
  EXPECT_ERROR(held.wait(), Errc::device_lost, "lost");
  EXPECT_ERROR(device.buffer<float>(1), Errc::device_lost, "lost");
  EXPECT_THAT(Device::open().buffer_from(iota(2)).read(), ElementsAre(0, 1));
}

TEST(DISABLED_NoWebGpu, IsUnavailable) {
  EXPECT_THAT(devices(), testing::IsEmpty());
  EXPECT_ERROR(Device::open(), Errc::backend_unavailable, "no WebGPU");
}

}  // namespace
}  // namespace plait::test
