// A fixture that sees the back end below its device.
#pragma once

#include <gtest/gtest.h>

#include <mutex>

#include <plait/plait.hpp>

#include "backends/vulkan/device.hpp"
#include "backends/vulkan/provider.hpp"

namespace plait::vulkan_test {

using vulkan::CommandBufferCache;

/// The Vulkan provider under another name, which lets a test see the device that it opened last.
class Watched final : public hal::Provider {
 public:
  std::vector<DeviceInfo> devices() override { return inner_->devices(); }
  std::unique_ptr<hal::Device> open(std::size_t ordinal, const DeviceOptions& options) override {
    auto device = inner_->open(ordinal, options);
    latest = static_cast<vulkan::Device*>(device.get());
    return device;
  }

  static inline vulkan::Device* latest = nullptr;

 private:
  std::shared_ptr<hal::Provider> inner_ = vulkan::make_provider();
};

class WatchedDevice : public testing::Test {
 protected:
  static Device open() {
    static std::once_flag once;
    std::call_once(once, [] { hal::register_provider("watched", std::make_shared<Watched>()); });
    return Device::open("watched");
  }

  /// What running the list added to the counts.
  template <class List>
  CommandBufferCache::Stats run(List&& list) {
    device.synchronize();
    const auto before = backend.cache_stats();
    list.submit().wait();
    const auto after = backend.cache_stats();
    return {after.recorded - before.recorded, after.patched - before.patched,
            after.replayed - before.replayed, after.idle};
  }

  Device device = open();
  vulkan::Device& backend = *Watched::latest;
};

}  // namespace plait::vulkan_test
