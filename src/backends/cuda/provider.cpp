#include "backends/cuda/provider.hpp"

#include <array>

#include "backends/cuda/loop_cache.hpp"
#include "backends/cuda_like/device.hpp"
#include "base/error.hpp"
#include "os/detection.hpp"

namespace plait::cuda {
namespace {

CUdevice device_at(std::size_t ordinal) {
  CUdevice device = 0;
  check(driver().cuDeviceGet(&device, static_cast<int>(ordinal)), "finding a device");
  return device;
}

// 75 for compute capability 7.5.
int generation_of_device(CUdevice device) {
  return 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

EarlyLaunch early_launch_for(CUdevice device, Capabilities mask) {
  const bool on = generation_of_device(device) >= 90 && mask.contains(Capability::hopper);
  return on ? EarlyLaunch::on : EarlyLaunch::off;
}

DeviceInfo describe(CUdevice device) {
  DeviceInfo info;
  std::array<char, 256> name = {};
  check(driver().cuDeviceGetName(name.data(), name.size() - 1, device), "naming a device");
  check(driver().cuDeviceTotalMem(&info.memory, device), "sizing a device");
  info.adapter = name.data();
  info.max_buffer_bytes = info.max_binding_bytes = info.memory;
  info.max_group_threads = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  info.subgroup_size = attribute(device, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  const int generation = generation_of_device(device);
  info.capabilities.detected = nvidia_capabilities(generation / 10, generation % 10);
  return info;
}

hal::Traits traits_of(CUdevice device, EarlyLaunch early) {
  const int generation = generation_of_device(device);
  hal::Traits traits;
  traits.info = describe(device);
  traits.target = {hal::Format::cuda, text("sm_{}", generation)};
  if (generation >= 90 && early == EarlyLaunch::off) traits.target.arch = "compute_80";
  traits.features = {
      Feature::float16, Feature::float64,   Feature::int8,           Feature::int16,
      Feature::int64,   Feature::subgroups, Feature::native_interop, Feature::cooperative_matrices};
  if (generation >= 80) traits.features.add(Feature::bfloat16);
  return traits;
}

class Provider final : public hal::Provider {
 public:
  std::vector<DeviceInfo> devices() override {
    int count = 0;
    if (driver().cuDeviceGetCount(&count) != CUDA_SUCCESS) {
      fail(Errc::backend_unavailable,
           "NVIDIA's driver cannot list devices; it does not survive fork()");
    }
    std::vector<DeviceInfo> found(count);
    for (std::size_t ordinal = 0; ordinal < found.size(); ++ordinal)
      found[ordinal] = describe(device_at(ordinal));
    return found;
  }

  // Driver 580 still runs older GPUs, for which CUDA 13 compiles nothing. They keep their ordinals,
  // so that "cuda:N" is the device that other CUDA libraries call N.
  void check_usable(std::size_t ordinal) override {
    const int generation = generation_of_device(device_at(ordinal));
    if (generation >= 75) return;
    fail(Errc::backend_unavailable,
         "{} has compute capability {}.{}, and CUDA 13 needs 7.5 or later; open it as 'vulkan'",
         describe(device_at(ordinal)).adapter, generation / 10, generation % 10);
  }

  std::unique_ptr<hal::Device> open(std::size_t ordinal, const DeviceOptions& options) override {
    const CUdevice device = device_at(ordinal);
    const EarlyLaunch early = early_launch_for(device, options.capabilities);
    const auto context = std::make_shared<Context>(device, early);
    return cuda_like::open_device(context, traits_of(device, early),
                                  context->built_in(BuiltIn::transfer),
                                  std::make_shared<LoopCache>(context), options);
  }
};

}  // namespace

std::shared_ptr<hal::Provider> make_provider() { return std::make_shared<Provider>(); }

}  // namespace plait::cuda
