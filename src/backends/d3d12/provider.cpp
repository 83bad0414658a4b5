#include "backends/d3d12/provider.hpp"

#include <algorithm>

#include "backends/d3d12/device.hpp"

namespace plait::d3d12 {
namespace {

class Provider final : public hal::Provider {
 public:
  std::vector<DeviceInfo> devices() override {
    std::vector<DeviceInfo> infos(adapters().size());
    std::ranges::transform(adapters(), infos.begin(),
                           [](const auto& one) { return one.traits.info; });
    return infos;
  }

  std::unique_ptr<hal::Device> open(std::size_t ordinal, const DeviceOptions& options) override {
    return std::make_unique<Device>(adapters().at(ordinal), options.profile);
  }

 private:
  // Never destroyed: drivers may be gone by the time static destructors run.
  static const std::vector<Adapter>& adapters() {
    static const auto& found = *new std::vector<Adapter>(find_adapters());
    return found;
  }
};

}  // namespace

std::shared_ptr<hal::Provider> make_provider() { return std::make_shared<Provider>(); }

}  // namespace plait::d3d12
