#include "backends/vulkan/provider.hpp"

#include <cstdlib>
#include <string_view>

#include <plait/error.hpp>

#include "backends/vulkan/adapter.hpp"
#include "backends/vulkan/device.hpp"

namespace plait::vulkan {
namespace {

bool wants_rays() {
  const char* setting = std::getenv("PLAIT_VULKAN_RAYS");
  return setting == nullptr || std::string_view(setting) != "0";
}

class Provider final : public hal::Provider {
 public:
  std::vector<DeviceInfo> devices() override {
    std::vector<DeviceInfo> found;
    for (const Adapter& adapter : adapters()) found.push_back(adapter.traits.info);
    return found;
  }

  std::unique_ptr<hal::Device> open(std::size_t ordinal, const DeviceOptions& options) override {
    const Adapter& adapter = adapters().at(ordinal);
    if (!adapter.without_rays) return std::make_unique<Device>(adapter, options);
    try {
      if (wants_rays()) return std::make_unique<Device>(adapter, options);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): any other cause recurs below.
    }
    return std::make_unique<Device>(*adapter.without_rays, options);
  }
};

}  // namespace

std::shared_ptr<hal::Provider> make_provider() { return std::make_shared<Provider>(); }

}  // namespace plait::vulkan
