// The pages on lists, memory and devices.
#include <memory_resource>

#include "docs/fixture.hpp"

namespace docs {
namespace {

constexpr std::string_view kStages = R"(
  [shader("compute")] [numthreads(64, 1, 1)]
  void blur(uint id : SV_DispatchThreadID, StructuredBuffer<float> a, RWStructuredBuffer<float> b) {
    b[id] = a[id];
  }
  [shader("compute")] [numthreads(64, 1, 1)]
  void edges(uint id : SV_DispatchThreadID, StructuredBuffer<float> a, RWStructuredBuffer<float> b) {
    b[id] = 3 * a[id];
  }
  [shader("compute")] [numthreads(64, 1, 1)]
  void blend(uint id : SV_DispatchThreadID, StructuredBuffer<float> a, StructuredBuffer<float> b,
             RWStructuredBuffer<float> c) {
    c[id] = a[id] + b[id];
  }
  [shader("compute")] [numthreads(64, 1, 1)]
  void advance(uint id : SV_DispatchThreadID, StructuredBuffer<float> now,
               RWStructuredBuffer<float> next, uniform float dt) {
    next[id] = now[id] + dt;
  })";

/// Its one device has no memory, and so can only be opened.
struct MyProvider final : plait::hal::Provider {
  struct Opened final : plait::hal::Device {
    const plait::hal::Traits& traits() const override { return own; }
    std::unique_ptr<plait::hal::Memory> allocate(plait::hal::Heap /*heap*/,
                                                 std::size_t /*bytes*/) override {
      return nullptr;
    }
    std::unique_ptr<plait::hal::Kernel> create_kernel(
        std::shared_ptr<const plait::hal::Artifact> /*artifact*/) override {
      return nullptr;
    }
    std::unique_ptr<plait::hal::Fence> submit(
        const plait::hal::Batch& /*batch*/,
        std::span<plait::hal::Fence* const> /*after*/) override {
      return nullptr;
    }
    plait::hal::Traits own = {.info = {.adapter = "an idle device"}};
  };
  std::vector<plait::DeviceInfo> devices() override { return {Opened().own.info}; }
  std::unique_ptr<plait::hal::Device> open(std::size_t /*ordinal*/,
                                           const plait::DeviceOptions& /*options*/) override {
    return std::make_unique<Opened>();
  }
};

void receive(std::span<float> to) { std::ranges::fill(to, 7); }

TEST_P(Manual, readme) {
  const Floats xs = {1, 2, 3};
  const Floats ys = {10, 20, 30};
#include "readme/saxpy.inc"
  EXPECT_THAT(result, ElementsAre(12, 24, 36));
}

TEST_P(Manual, ordering) {
  const std::size_t n = 1024;
  {
    const auto blur = kernel(kStages, "blur");
    const auto edges = kernel(kStages, "edges");
    const auto blend = kernel(kStages, "blend");
    const auto image = floats(Floats(n, 1));
    const auto soft = device.buffer<float>(n, {.label = "soft"});
    const auto lines = device.buffer<float>(n, {.label = "lines"});
    const auto out = device.buffer<float>(n);
    testing::internal::CaptureStdout();
#include "ordering/list.inc"
    EXPECT_EQ(testing::internal::GetCapturedStdout(), block("schedule.text"));
    EXPECT_THAT(out.read(), Each(4));
  }
  const auto advance = kernel(kStages, "advance");
  const auto now = device.buffer<float>(n);
  const auto next = device.buffer<float>(n);
  const Floats time_steps = {1, 2, 4};
  auto list = device.commands();
#include "ordering/program.inc"
  EXPECT_THAT(now.read(), Each(3));
  EXPECT_THAT(next.read(), Each(7));
}

TEST_P(Manual, async) {
  {
    const auto saxpy = saxpy_kernel();
    const auto x = floats({1, 2});
    const auto y = floats({10, 20});
    auto list = device.commands();
#include "async/events.inc"
    EXPECT_EQ(ready.value(), 2U);
    EXPECT_THAT(y.read(), ElementsAre(12, 24));
  }
  {
    const auto halo = device.buffer<float>(4);
    auto list = device.commands();
#include "async/host.inc"
    list.submit();
    EXPECT_THAT(halo.read(), Each(7));
  }
  const auto cpu = plait::Device::open("cpu");
  const auto a = cpu.buffer_from(Floats{3, 1, 2});
  const auto b = cpu.buffer<float>(3);
  const auto library_sort = [](void* stream, void* from, void* to, std::size_t count) {
    EXPECT_EQ(stream, nullptr);
    std::ranges::partial_sort_copy(std::span(static_cast<float*>(from), count),
                                   std::span(static_cast<float*>(to), count));
  };
  auto list = cpu.commands();
#include "async/native.inc"
  list.submit();
  EXPECT_THAT(b.read(), ElementsAre(1, 2, 3));
}

TEST_P(Manual, memory) {
  const std::size_t n = 3;
  {
    const std::size_t rows = 2;
    const std::size_t columns = 4;
    const Floats values = {1, 2, 3};
#include "memory/buffers.inc"
    EXPECT_THAT(a.read(), ElementsAre(0, 0, 0));
    EXPECT_EQ(b.label(), "b");
    EXPECT_EQ(c.size_bytes(), 16U);
    EXPECT_EQ(d.read(), values);
  }
  {
    Floats used;
    const auto use = [&](std::span<const float> seen) { used.assign(seen.begin(), seen.end()); };
    auto list = device.commands();
#include "memory/mapping.inc"
    EXPECT_THAT(used, ElementsAre(1, 1, 1));
    EXPECT_ERROR(result.write(used), plait::Errc::buffer_in_use, "");
  }
#include "memory/unified.inc"
  auto list = device.commands();
  list.fill(buffer, 5);
  list.submit().wait();
  EXPECT_THAT(values, ElementsAre(5, 5, 5));
}

TEST_P(Manual, debugging) {
  const auto saxpy = device.load("saxpy.slang").kernel("saxpy");
  const auto x = device.buffer<float>(1001);
  const auto y = device.buffer<float>(1024).slice(0, 1000);
  auto list = device.commands();
  list.dispatch(saxpy, plait::threads(x.size()), x, y, 2.0F);
  const std::string errors = block("errors.text");
  EXPECT_ERROR(list.submit().wait(), plait::Errc::out_of_bounds,
               errors.substr(0, errors.find('\n')));
}

TEST_P(Manual, loops) {
  const auto x = device.buffer_from(std::vector{1.0F});
  plait::Commands list = device.commands();
#include "loops/doubling.inc"
  EXPECT_EQ(x.read(), std::vector{32.0F});
}

TEST_P(Manual, profiling) {
  const auto run = [](const plait::Device& on) {
    expect_saxpy(on, on.load("saxpy.slang").kernel("saxpy"));
  };
  const auto& warm_up = run;
  std::vector<std::string> plotted;
  const auto plot = [&](const std::string& name, auto /*mean*/, double /*rate*/) {
    plotted.push_back(name);
  };
  testing::internal::CaptureStdout();
#include "profiling/profile.inc"
  EXPECT_THAT(testing::internal::GetCapturedStdout(), HasSubstr("saxpy"));
  EXPECT_THAT(plotted, testing::Contains("saxpy"));
  for (const plait::ProfileRow& row : profile.rows) {
    EXPECT_TRUE(row.name != "saxpy" || row.calls == 1) << "The warm-up was counted.";
  }
  EXPECT_GT(std::filesystem::file_size("trace.json"), 0U);
}

TEST_P(Manual, providers) {
  if (GetParam() != plait::test::backends_under_test().front()) {
    GTEST_SKIP() << "a name is registered once in a process";
  }
#include "providers/register.inc"
  EXPECT_EQ(device.info().adapter, "an idle device");
}

}  // namespace
}  // namespace docs
