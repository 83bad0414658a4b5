#include <atomic>
#include <future>
#include <thread>

#include <plait/hal/device.hpp>

#include "conformance/fixture.hpp"

namespace plait::test {
namespace {

// Its batches succeed until the plug is pulled. They run nothing.
struct Unreliable final : hal::Provider {
  struct Fence final : hal::Fence {
    bool done() override {
      if (unplugged) throw Error(Errc::device_lost, "unplugged");
      return false;
    }
    void wait() override {
      while (!done()) std::this_thread::yield();
    }
  };
  struct Device final : hal::Device {
    const hal::Traits& traits() const override { return own; }
    std::unique_ptr<hal::Memory> allocate(hal::Heap heap, std::size_t bytes) override {
      if (heap != hal::Heap::device || bytes > 2 << 20) return nullptr;
      auto memory = std::make_unique<hal::Memory>();
      memory->bytes = bytes;
      memory->address = 256;
      return memory;
    }
    std::unique_ptr<hal::Kernel> create_kernel(
        std::shared_ptr<const hal::Artifact> artifact) override {
      return std::make_unique<hal::Kernel>(std::move(artifact));
    }
    std::unique_ptr<hal::Fence> submit(const hal::Batch& /*batch*/,
                                       std::span<hal::Fence* const> /*after*/) override {
      return std::make_unique<Fence>();
    }

    hal::Traits own = {.info = {.memory = 1 << 30, .max_buffer_bytes = 1 << 30}};
  };

  std::vector<DeviceInfo> devices() override { return {{}}; }
  std::unique_ptr<hal::Device> open(std::size_t /*ordinal*/,
                                    const DeviceOptions& /*options*/) override {
    return std::make_unique<Device>();
  }

  static inline std::atomic<bool> unplugged = false;
};

TEST(Provider, OpensLikeAnyOtherButIsNeverChosen) {
  const Device device = Device::open("serial:0");
  EXPECT_EQ(device.info().backend, "serial");
  EXPECT_THAT(device.buffer_from(std::vector{1, 2}).read(), ElementsAre(1, 2));
  EXPECT_THAT(devices(), testing::Contains(testing::Field(&DeviceInfo::id, "serial:0")));
  EXPECT_NE(Device::open().info().backend, "serial");
}

TEST(Provider, NeedsAFreeNameAndTheRightVersion) {
  const auto provider = std::make_shared<Unreliable>();
  EXPECT_ERROR(hal::register_provider("cpu", provider), Errc::invalid_argument, "already");
  EXPECT_ERROR(hal::register_provider("a:b", provider), Errc::invalid_argument, "name");
  EXPECT_ERROR(hal::register_provider("none", nullptr), Errc::invalid_argument, "null");
  EXPECT_ERROR(hal::register_provider("future", provider, hal::kVersion + 1), Errc::unsupported,
               "version");
}

// Of its two devices, the first `too_old` cannot be opened.
struct Dated final : hal::Provider {
  explicit Dated(std::size_t count) : too_old(count) {}
  std::vector<DeviceInfo> devices() override { return {{}, {}}; }
  void check_usable(std::size_t ordinal) override {
    if (ordinal < too_old) throw Error(Errc::backend_unavailable, "it is too old");
  }
  std::unique_ptr<hal::Device> open(std::size_t ordinal, const DeviceOptions& options) override {
    return Unreliable().open(ordinal, options);
  }

  std::size_t too_old;
};

TEST(Provider, ADeviceThatCannotBeOpenedKeepsItsOrdinalButIsNotListed) {
  hal::register_provider("mixed", std::make_shared<Dated>(1));
  hal::register_provider("old", std::make_shared<Dated>(2));
  std::vector<std::string> listed;
  for (const DeviceInfo& info : devices()) {
    if (info.backend == "mixed" || info.backend == "old") listed.push_back(info.id);
  }
  EXPECT_THAT(listed, ElementsAre("mixed:1"));
  EXPECT_EQ(Device::open("mixed").info().id, "mixed:1");
  EXPECT_ERROR(Device::open("mixed:0"), Errc::backend_unavailable, "too old");
  EXPECT_ERROR(Device::open("old"), Errc::backend_unavailable, "too old");
}

TEST(Provider, ItsFaultsReachTheUser) {
  hal::register_provider("unreliable", std::make_shared<Unreliable>());
  const Device device = Device::open("unreliable");
  EXPECT_ERROR(device.buffer<char>(3 << 20), Errc::out_of_memory, "the system has no more");
  auto a = device.buffer<uint32_t>(1);
  auto list = device.commands();
  list.fill(a, 1);
  const Submission behind = list.submit();
  std::promise<Errc> told;
  behind.then([&](const Error* error) { told.set_value(error->code()); });
  Unreliable::unplugged = true;
  EXPECT_EQ(told.get_future().get(), Errc::device_lost);
  EXPECT_ERROR(behind.wait(), Errc::device_lost, "unplugged");
  EXPECT_ERROR(list.fill(a, 1), Errc::device_lost, "unplugged");
  EXPECT_ERROR(device.synchronize(), Errc::device_lost, "unplugged");
}

}  // namespace
}  // namespace plait::test
