#include "core/device/capabilities.hpp"

#include <vector>

#include "base/error.hpp"
#include "ops/cpu/compiled.hpp"
#include "os/detection.hpp"
#include "os/library.hpp"
#include "os/rocm.hpp"
#include "os/system.hpp"
#ifdef PLAIT_HAS_CUDA
#include "backends/cuda/provider.hpp"
#endif

namespace plait {
namespace {

using enum Capability;

// SPIR-V and WGSL are the same for every vendor and generation.
constexpr Capabilities kVendors = {nvidia, amd, apple, intel};

Capabilities compiled_for(const DeviceInfo& info) {
  if (info.backend == "cpu") return serial | ops::cpu::compiled_capabilities();
  if (info.backend == "cuda") return {nvidia, hopper};  // The PTX for compute_75 and compute_90.
  if (info.backend == "rocm") return {amd, cdna3, cdna4, cdna5};  // Kernels are for the very chip.
  if (info.backend == "vulkan") return kVendors | cooperative_matrices;
  if (info.backend == "webgpu") return kVendors;
  return info.capabilities.compiled;
}

CapabilitySets settled(const std::string& backend, Capabilities detected) {
  DeviceInfo info;
  info.backend = backend;
  info.capabilities.detected = detected;
  detail::settle_capabilities(info, environment_mask());
  return info.capabilities;
}

std::vector<Capabilities> detect_through_cuda() {
  std::vector<Capabilities> found;
#ifdef PLAIT_HAS_CUDA
  for (const DeviceInfo& info : cuda::make_provider()->devices()) {
    found.push_back(info.capabilities.detected);
  }
#endif
  return found;
}

// These calls have kept their form through every release of HIP, unlike its struct of properties.
std::vector<Capabilities> detect_through_hip() {
  const SharedLibrary hip("HIP", rocm_library_paths("amdhip64"));
  int (*count_devices)(int* count) = nullptr;
  int (*generation)(int* major, int* minor, int device) = nullptr;
  hip.bind(count_devices, "hipGetDeviceCount");
  hip.bind(generation, "hipDeviceComputeCapability");
  int count = 0;
  if (count_devices(&count) != 0) return {};
  std::vector<Capabilities> found;
  for (int device = 0; device < count; ++device) {
    int major = 0, minor = 0;
    found.push_back(generation(&major, &minor, device) == 0 ? amd_capabilities(major, minor) : amd);
  }
  return found;
}

std::vector<Capabilities> detect_gpus(GpuVendor vendor) {
  try {
    if (vendor == GpuVendor::nvidia) return detect_through_cuda();
    if (vendor == GpuVendor::amd) return detect_through_hip();
    if (vendor == GpuVendor::apple) return metal_gpus();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): without its runtime, it has none.
  }
  return {};
}

}  // namespace

void detail::settle_capabilities(DeviceInfo& info, Capabilities mask) {
  CapabilitySets& sets = info.capabilities;
  sets.compiled = compiled_for(info);
  sets.enabled = sets.detected & sets.compiled & (mask | serial);
}

DeviceOptions detail::narrowed(DeviceOptions options, std::string_view backend) {
  options.capabilities &= environment_mask();
  if (backend == "cpu" && try_configure_thread(options.capabilities) != 0) {
    options.capabilities = options.capabilities.without(kAllAmx);
  }
  return options;
}

CapabilitySets cpu_capabilities() { return settled("cpu", detect_cpu()); }

std::size_t gpu_count(GpuVendor vendor) { return detect_gpus(vendor).size(); }

CapabilitySets gpu_capabilities(GpuVendor vendor, std::size_t ordinal) {
  const std::vector<Capabilities> found = detect_gpus(vendor);
  if (ordinal >= found.size()) {
    fail(Errc::no_device, "gpu_capabilities: there is no device {}; this vendor's runtime has {}",
         ordinal, found.size());
  }
  return settled(vendor == GpuVendor::nvidia ? "cuda" : "rocm", found[ordinal]);
}

}  // namespace plait
