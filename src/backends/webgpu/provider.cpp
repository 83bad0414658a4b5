#include "backends/webgpu/provider.hpp"

#include "backends/webgpu/device.hpp"

namespace plait::webgpu {
namespace {

class Provider final : public hal::Provider {
 public:
  std::vector<DeviceInfo> devices() override {
    std::vector<DeviceInfo> infos;
    for (const Adapter& adapter : adapters()) infos.push_back(adapter.traits.info);
    return infos;
  }

  std::unique_ptr<hal::Device> open(std::size_t ordinal, const DeviceOptions& options) override {
    return std::make_unique<Device>(adapters().at(ordinal), options.profile);
  }
};

}  // namespace

std::shared_ptr<hal::Provider> make_provider() { return std::make_shared<Provider>(); }

}  // namespace plait::webgpu
