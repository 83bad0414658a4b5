// What only the CPU back end has: C++ kernels, which also show what runs at the same time.
#include <atomic>
#include <thread>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

using namespace std::chrono_literals;

class Cpu : public testing::Test {
 protected:
  // Each call writes 1 if another call begins while it runs.
  Kernel rendezvous() {
    const auto meet = [this](const CpuCall& call) {
      ++arrived_;
      const auto deadline = std::chrono::steady_clock::now() + 20s;
      while (arrived_ < 2 && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
      for (std::size_t at = call.begin; at < call.end; ++at)
        call.buffer<uint32_t>(0)[at] = arrived_ >= 2 ? 1 : 0;
    };
    return device.kernel({.entry = "meet",
                          .parameters = {writes<uint32_t>("met")},
                          .group_size = {1, 1, 1},
                          .cpu = meet});
  }
  bool has_one_thread() const { return device.info().adapter.ends_with(" 1 threads"); }

  Device device = Device::open("cpu");

 private:
  std::atomic<int> arrived_ = 0;
};

TEST_F(Cpu, CallableGetsItsArgumentsAndEveryThreadOnce) {
  const auto body = [](const CpuCall& call) {
    EXPECT_THAT(call.extent(), ElementsAre(100, 7, 3));
    for (std::size_t at = call.begin; at < call.end; ++at) {
      call.buffer<double>(1)[at] += call.buffer<const float>(0)[0] * call.value<std::int16_t>(2);
    }
  };
  const Kernel kernel = device.kernel(
      {.entry = "scale",
       .parameters = {reads<float>("x"), writes<double>("y"), value<std::int16_t>("a")},
       .cpu = body});
  auto y = device.buffer<double>(2100);
  auto list = device.commands();
  list.dispatch(kernel, threads(100, 7, 3), device.buffer_from(std::vector{0.5F}), y, -3);
  list.submit();
  EXPECT_THAT(y.read(), Each(-1.5));
}

TEST_F(Cpu, AKernelThatThrowsOrWaitsFailsItsList) {
  auto y = device.buffer<uint32_t>(10'000);
  const auto run = [&](const std::function<void(const CpuCall&)>& body) {
    auto list = device.commands();
    list.fill(y, 0);
    list.dispatch(
        device.kernel({.entry = "bad", .parameters = {writes<uint32_t>("y")}, .cpu = body}),
        threads(y.size()), y);
    list.submit().wait();
  };
  EXPECT_ERROR(run([](auto&) { throw std::range_error("no"); }), Errc::execution_failed,
               "kernel 'bad' threw: no");
  EXPECT_ERROR(y.read(), Errc::execution_failed, "kernel 'bad'");
  EXPECT_ERROR(run([](const CpuCall& call) { call.buffer<float>(0); }), Errc::invalid_argument,
               "declares a buffer of u32");
  EXPECT_ERROR(run([&](auto&) { y.read(); }), Errc::invalid_argument, "a C++ kernel must not");
}

TEST_F(Cpu, TheGroupsOfOneDispatchRunInParallel) {
  if (has_one_thread()) GTEST_SKIP();
  auto met = device.buffer<uint32_t>(2);
  auto list = device.commands();
  list.dispatch(rendezvous(), threads(2), met);
  list.submit();
  EXPECT_THAT(met.read(), Each(1U));
}

TEST_F(Cpu, IndependentCommandsRunInParallel) {
  if (has_one_thread()) GTEST_SKIP();
  auto met = device.buffer<uint32_t>(2);
  auto list = device.commands();
  for (const std::size_t own : {0, 1}) list.dispatch(rendezvous(), threads(1), met.slice(own, 1));
  list.submit();
  EXPECT_THAT(met.read(), Each(1U));
}

TEST_F(Cpu, IndependentListsRunInParallelWithNobodyWaitingOnThem) {
  if (has_one_thread()) GTEST_SKIP();
  auto met = device.buffer<uint32_t>(2);
  std::array events = {device.event(), device.event()};
  for (const std::size_t own : {0, 1}) {
    auto list = device.commands();
    list.dispatch(rendezvous(), threads(1), met.slice(own, 1));
    list.signal(events[own], 1);
    list.submit();
  }
  for (const Event& event : events) event.wait(1);
  EXPECT_THAT(met.read(), Each(1U));
}

TEST_F(Cpu, ImportsAnyHostMemory) {
  std::array<uint32_t, 4> values = {};
  auto list = device.commands();
  list.fill(device.import(&values[1], DType::u32, {2}).as<uint32_t>(), 7);
  list.submit().wait();
  EXPECT_THAT(values, ElementsAre(0, 7, 7, 0));
}

TEST(Choosing, NamedBackEndsNeverFallBack) {
  EXPECT_ERROR(Device::open("metal"), Errc::backend_not_compiled, "MoltenVK");
  EXPECT_ERROR(Device::open("d3d12"), Errc::backend_not_compiled, "'webgpu'");
  EXPECT_ERROR(Device::open("cpu:1"), Errc::no_device, "the last is 'cpu:0'");
  for (const char* id : {"", "gpu", "cpu:", "cpu:-1", "cpu:0x", "CPU"})
    EXPECT_ERROR(Device::open(id), Errc::invalid_argument, "");
  for (const BackendInfo& backend : backends()) {
    if (!backend.available) {
      EXPECT_ERROR(Device::open(backend.name), backend.code, backend.reason);
    }
  }
}

TEST(Choosing, AutoTakesTheFirstListedWhichIsNoSoftwareGpu) {
  unsetenv("PLAIT_DEVICE");
  EXPECT_EQ(Device::open().info().id, devices()[0].id);
  EXPECT_FALSE(devices()[0].software);
  EXPECT_EQ(Device::shared(), Device::shared());
  setenv("PLAIT_DEVICE", "cpu:9", 1);
  EXPECT_ERROR(Device::open(), Errc::no_device, "PLAIT_DEVICE");
  unsetenv("PLAIT_DEVICE");
}

}  // namespace
}  // namespace plait::test
