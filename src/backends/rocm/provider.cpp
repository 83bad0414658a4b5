#include "backends/rocm/provider.hpp"

#include "backends/common/built_ins.hpp"
#include "backends/cuda_like/device.hpp"
#include "backends/rocm/context.hpp"
#include "base/error.hpp"
#include "base/hip_target.hpp"
#include "os/detection.hpp"

namespace plait::rocm {
namespace {

// Code that names neither xnack nor sramecc runs whatever those are set to.
std::string chip_of(const Properties& properties) {
  const std::string arch = properties.arch.data();
  return arch.substr(0, arch.find(':'));
}

DeviceInfo info_of(const Properties& properties) {
  DeviceInfo info;
  // The name is empty where libdrm's list of names lacks the card.
  info.adapter = properties.name[0] != '\0' ? properties.name.data() : chip_of(properties);
  info.memory = info.max_buffer_bytes = info.max_binding_bytes = properties.memory;
  info.max_group_threads = properties.group_threads;
  info.subgroup_size = properties.wave_size;
  info.capabilities.detected = amd_capabilities(properties.major, properties.minor);
  return info;
}

class Provider final : public hal::Provider {
 public:
  explicit Provider(Compile compile) : compile_(compile) {}

  std::vector<DeviceInfo> devices() override {
    int count = 0;
    if (const Result result = hip().hipGetDeviceCount(&count); result != Result::success) {
      fail(Errc::backend_unavailable, "HIP cannot list devices: {}", describe(result));
    }
    std::vector<DeviceInfo> found(count);
    for (int ordinal = 0; ordinal < count; ++ordinal)
      found[ordinal] = info_of(properties_of(ordinal));
    return found;
  }

  void check_usable(std::size_t ordinal) override {
    const Properties properties = properties_of(static_cast<int>(ordinal));
    const std::string chip = chip_of(properties);
    if (static_cast<std::uint32_t>(properties.wave_size) == hip_wave_size(chip)) return;
    fail(Errc::backend_unavailable, "HIP runs waves of {} on {}, and Plait compiles for {}",
         properties.wave_size, chip, hip_wave_size(chip));
  }

  std::unique_ptr<hal::Device> open(std::size_t ordinal, const DeviceOptions& options) override {
    const Properties properties = properties_of(static_cast<int>(ordinal));
    hal::Traits traits;
    traits.info = info_of(properties);
    traits.target = {hal::Format::hip, chip_of(properties)};
    if (traits.info.capabilities.detected.contains(Capability::cdna3) &&
        !options.capabilities.contains(Capability::cdna3)) {
      traits.target.arch += kHipPortableSuffix;
    }
    traits.features = {Feature::float16,   Feature::bfloat16,      Feature::float64,
                       Feature::int8,      Feature::int16,         Feature::int64,
                       Feature::subgroups, Feature::native_interop};
    auto context = std::make_shared<Context>(static_cast<int>(ordinal), traits.target.arch,
                                             properties.shared_bytes_of_group, compile_);
    // HIP has no conditional nodes, so the core runs loops.
    return cuda_like::open_device(std::move(context), std::move(traits),
                                  built_in_artifact(BuiltIn::transfer, {hal::Format::hip}), nullptr,
                                  options);
  }

 private:
  Compile compile_;
};

}  // namespace

std::shared_ptr<hal::Provider> make_provider(Compile compile) {
  return std::make_shared<Provider>(compile);
}

}  // namespace plait::rocm
