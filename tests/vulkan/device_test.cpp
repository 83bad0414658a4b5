// The back end below the core: its queues, its pipeline cache, and the validation of the tests.
#include <gmock/gmock.h>

#include <chrono>
#include <filesystem>
#include <set>
#include <thread>

#include <plait/plait.hpp>

#include "backends/vulkan/device.hpp"
#include "common/environment.hpp"
#include "common/errors.hpp"
#include "common/loss.hpp"
#include "os/files.hpp"
#include "vulkan/kernels.hpp"

namespace plait::vulkan {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using enum QueueRole;

constexpr VkQueueFlags kTransfer = VK_QUEUE_TRANSFER_BIT;
constexpr VkQueueFlags kCompute = VK_QUEUE_COMPUTE_BIT | kTransfer;
constexpr VkQueueFlags kUniversal = VK_QUEUE_GRAPHICS_BIT | kCompute;
constexpr std::uint32_t kAmd = 0x1002, kNvidia = 0x10de;

TEST(Queues, EveryKindOfEngineIsUsed) {
  using Families = std::vector<VkQueueFamilyProperties>;
  using Place = QueuePlace;
  EXPECT_THAT(choose_queues(Families{{kUniversal, 1}}, kNvidia), ElementsAre(Place{0, 0, compute}));
  EXPECT_THAT(choose_queues(Families{{kUniversal, 16},
                                     {kTransfer | VK_QUEUE_VIDEO_DECODE_BIT_KHR, 7},
                                     {kTransfer, 3},
                                     {kCompute, 2}},
                            kNvidia),
              ElementsAre(Place{0, 0, compute}, Place{3, 0, compute}, Place{3, 1, compute},
                          Place{2, 0, upload}, Place{2, 1, download}));
  EXPECT_EQ(choose_queues(Families{{kCompute, 64}, {kTransfer, 64}}, kAmd).size(), kMaxQueues);
  EXPECT_THAT(choose_queues(Families{{kTransfer, 2}}, kAmd), IsEmpty());
}

TEST(Queues, OnAmdComputeStaysOffTheGraphicsQueueIfThereIsAnother) {
  using Families = std::vector<VkQueueFamilyProperties>;
  EXPECT_THAT(choose_queues(Families{{kUniversal, 1}}, kAmd),
              ElementsAre(QueuePlace{0, 0, compute}));
  EXPECT_THAT(choose_queues(Families{{kUniversal, 1}, {kCompute, 1}}, kAmd),
              ElementsAre(QueuePlace{0, 0, graphics}, QueuePlace{1, 0, compute}));

  SharedState shared(adapters().front());
  const std::uint32_t family = shared.context.queues[0].family;
  shared.context.queues = {{family, 0, graphics}, {family, 0, compute}};
  Queues queues(shared.context);
  EXPECT_EQ(&queues.choose(graphics, {}).queue(), &queues.graphics());
  for (const QueueRole role : {compute, upload, download}) {
    EXPECT_NE(&queues.choose(role, {}).queue(), &queues.graphics());
  }
}

/// Fills of one buffer, all in one level.
struct Fills {
  Fills(hal::Memory& memory, std::uint32_t count, std::uint32_t value) {
    data.transfer = {.to = memory.address, .run = memory.bytes, .pattern_bytes = sizeof value};
    data.value = value;
    binding = {&memory, 0, memory.bytes, Access::write};
    commands.assign(count, {.data_bytes = sizeof data, .binding_count = 1, .op = hal::Op::fill});
    for (std::uint32_t index = 0; index < count; ++index) graph.nodes.push_back({index, 0, 0});
    graph.level_ends = {count};
  }
  hal::Batch batch() const {
    return {&graph, commands, {&binding, 1}, std::as_bytes(std::span(&data, 1))};
  }

  struct alignas(16) {
    hal::Transfer transfer;
    std::uint32_t value;
  } data = {};
  hal::Binding binding = {};
  std::vector<hal::Command> commands;
  hal::Graph graph;
};

TEST(Queues, APartGoesByItsOwnCommandsAndNotByItsLists) {
  SharedState shared(adapters().front());
  const auto memory = shared.allocator.allocate(hal::Heap::shared, 256);
  Fills part(*memory, 1, 1);
  part.commands.push_back({.op = hal::Op::render});
  EXPECT_EQ(role_for(part.batch()), compute);
  part.graph.nodes[0].command = 1;
  EXPECT_EQ(role_for(part.batch()), QueueRole::graphics);
}

// A software device has one queue, so here it stands in for four.
TEST(Queues, IndependentWorkSpreadsOutAndDependentWorkFollows) {
  SharedState shared(adapters().front());
  const std::uint32_t family = shared.context.queues[0].family;
  shared.context.queues = {
      {family, 0, compute}, {family, 0, compute}, {family, 0, upload}, {family, 0, download}};
  const auto memory = shared.allocator.allocate(hal::Heap::shared, 1 << 20);
  CommandBufferCache cache(shared);
  const auto ones = cache.take(Fills(*memory, 1, 1).batch(), family);
  const auto twos = cache.take(Fills(*memory, 1, 2).batch(), family);
  Queues queues(shared.context);

  Point first;
  Queue* idle = nullptr;
  {
    const auto a = queues.choose(compute, {});
    const auto b = queues.choose(compute, {});
    const auto up = queues.choose(upload, {});
    const auto down = queues.choose(download, {});
    idle = &a.queue();
    EXPECT_EQ(std::set({idle, &b.queue(), &up.queue(), &down.queue()}).size(), 4);
    first = b.queue().submit(ones->commands(), {});
  }
  EXPECT_EQ(&queues.choose(compute, {}).queue(), idle);
  EXPECT_EQ(&queues.choose(compute, {&first, 1}).queue(), first.queue);

  const std::array after = {first, first};
  const Point second = idle->submit(twos->commands(), after);
  queues.wait(second);
  EXPECT_TRUE(queues.reached(first));
  EXPECT_EQ(memory->host[memory->bytes - 4], std::byte{2});
}

TEST(Queues, ALossThatNoWaiterIsToldOfEndsTheWait) {
  SharedState shared(adapters().front());
  Queues queues(shared.context);
  // This driver takes one batch and never runs it.
  VolkDeviceTable& vk = shared.context.vk;
  vk.vkQueueSubmit = [](auto...) { return VK_SUCCESS; };
  const Point end = queues.graphics().submit(VK_NULL_HANDLE, {});
  vk.vkQueueSubmit = [](auto...) { return VK_ERROR_DEVICE_LOST; };
  EXPECT_THAT([&] { queues.wait(end); }, test::FailsWith(Errc::device_lost, "running a list"));
}

TEST(Faults, DISABLED_AnIllegalAccessLosesTheDevice) {
  if (adapters().front().traits.info.software) {
    GTEST_SKIP() << "a software device's kernels run in the process";
  }
  constexpr const char* kSource = R"(
    [shader("compute")] [numthreads(1, 1, 1)]
    void stray(RWStructuredBuffer<uint> y) {
      for (uint step = 1; step < 128; ++step) y[0] += y[step << 24];
    })";
  const auto stray = [](const plait::Device& device) {
    return device.compile(kSource).kernel("stray");
  };
  // NVIDIA's driver finds this fault as a context switch that times out, so one has to be wanted.
  std::jthread bystander([](const std::stop_token& stop) {
    const auto device = plait::Device::open("vulkan");
    for (int tick = 1; !stop.stop_requested(); ++tick) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      if (tick % 120 != 0) continue;
      EXPECT_EQ(device.buffer_from(std::vector{tick}).read()[0], tick);
    }
  });
  const auto child = [&] {
    bystander = {};
    test::lose_and_exit("vulkan", stray, "VkResult -4");
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

TEST(Adapters, RayTracingCanBeLeftOut) {
  const test::ScopedVariable no_rays("PLAIT_VULKAN_RAYS", "0");
  const auto device = plait::Device::open("vulkan");
  EXPECT_FALSE(device.supports(Feature::ray_tracing));
  EXPECT_FALSE(device.supports(Feature::ray_query));
  EXPECT_EQ(device.supports(Feature::raster), adapters().front().draws);
}

TEST(Adapters, ADeviceWorksWithoutRaysOrGraphics) {
  const Adapter& whole = adapters().front();
  Adapter plain = whole.without_rays ? *whole.without_rays : whole;
  plain.draws = false;
  Device device(plain, {});
  EXPECT_EQ(device.family(hal::Rays::kName), nullptr);
  EXPECT_EQ(device.family(hal::Raster::kName), nullptr);

  const auto memory = device.allocate(hal::Heap::shared, 256);
  Fills fill(*memory, 1, 9);
  fill.data.transfer.to += 1;  // Which takes the built-in kernel.
  fill.data.transfer.run = 8;
  device.submit(fill.batch(), {})->wait();
  EXPECT_EQ(memory->host[5], std::byte{9});
}

// CTest runs this one on its own, and expects the validation layer to object.
TEST(Validation, DISABLED_ProvokesAHazard) {
  Device device(adapters().front(), {});
  const auto memory = device.allocate(hal::Heap::shared, 256);
  const Fills fills(*memory, 2, 9);
  device.submit(fills.batch(), {})->wait();
  EXPECT_EQ(memory->host[0], std::byte{9});
}

class PipelineCache : public testing::Test {
 protected:
  /// Runs a kernel on a new device, and returns the one file in the cache.
  std::string run() const {
    const auto device = plait::Device::open("vulkan");
    const auto y = device.buffer_from(std::vector<float>{3});
    auto list = device.commands();
    list.dispatch(device.kernel(vulkan_test::saxpy()), groups(1), y, 2.0F, y);
    list.submit();
    EXPECT_THAT(y.read(), ElementsAre(9));
    const std::vector<std::filesystem::path> files(
        std::filesystem::directory_iterator(folder / "vulkan"), {});
    EXPECT_EQ(files.size(), 1);
    return files.at(0);
  }

  const TemporaryFolder folder;
  const test::ScopedVariable variable = {"PLAIT_CACHE_DIR", folder.path()};
};

TEST_F(PipelineCache, KeepsAGoodEntryAndRebuildsADamagedOne) {
  const std::string path = run();
  const std::string stamp = file_stamp(path);
  EXPECT_EQ(file_stamp(run()), stamp);

  std::string flipped = read_file(path);
  flipped.back() ^= 1;
  for (const std::string& damaged : {flipped, std::string("short"), std::string()}) {
    write_file_atomically(path, damaged);
    EXPECT_NE(read_file(run()), damaged);
  }
}

}  // namespace
}  // namespace plait::vulkan
