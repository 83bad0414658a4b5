#include "backends/vulkan/provider.hpp"

#include <plait/error.hpp>

#include "backends/vulkan/adapter.hpp"
#include "backends/vulkan/device.hpp"

namespace plait::vulkan {
namespace {

class Provider final : public hal::Provider {
 public:
  std::vector<DeviceInfo> devices() override {
    std::vector<DeviceInfo> found;
    for (const Adapter& adapter : adapters()) found.push_back(adapter.traits.info);
    return found;
  }

  std::unique_ptr<hal::Device> open(std::size_t ordinal, const DeviceOptions&) override {
    const Adapter& adapter = adapters().at(ordinal);
    try {
      return std::make_unique<Device>(adapter);
    } catch (const Error&) {
      if (!adapter.without_rays) throw;
      return std::make_unique<Device>(*adapter.without_rays);
    }
  }
};

}  // namespace

std::shared_ptr<hal::Provider> make_provider() { return std::make_shared<Provider>(); }

}  // namespace plait::vulkan
