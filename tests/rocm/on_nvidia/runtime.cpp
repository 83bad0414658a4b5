// Each call arrives as AMD's library takes it, and goes to the function of the same name in HIP's
// NVIDIA platform. Most only need casts. The namespace `own` has those in which the platforms
// differ.
#include "rocm/on_nvidia/exports.hpp"

// HIP shows its graphs only to nvcc, though they need nothing of it. CUDA's headers must not be
// misled, so they come first.
#include <cuda.h>
#include <cuda_fp16.h>
#include <cuda_profiler_api.h>
#include <cuda_runtime.h>
#define cudaGraphExecUpdate(...) cudaErrorNotSupported  // CUDA 12 changed it; it is not used.
#define __CUDACC__                                      // NOLINT(bugprone-reserved-identifier)
#include <hip/hip_runtime_api.h>
#undef __CUDACC__

#include <cstdio>
#include <cstring>
#include <map>
#include <string_view>
#include <type_traits>

#include "rocm/amd_limits.hpp"

namespace plait::test {
namespace {

using namespace rocm;

// These pass through as they are. hipError_t is one type on both platforms.
static_assert(kStreamNonBlocking == hipStreamNonBlocking);
static_assert(kEventDisableTiming == hipEventDisableTiming);
static_assert(kUserObjectNoDestructorSync == hipUserObjectNoDestructorSync);
static_assert(kMemcpyDefault == hipMemcpyDefault);
static_assert(kCaptureModeRelaxed == hipStreamCaptureModeRelaxed);
static_assert(kCaptureStatusNone == hipStreamCaptureStatusNone);
static_assert(kCaptureStatusActive == hipStreamCaptureStatusActive);
static_assert(kFunctionMaxThreadsPerBlock == HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
static_assert(kFunctionSharedSizeBytes == HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
static_assert(static_cast<int>(Result::not_ready) == hipErrorNotReady);

template <class To, class From>
To converted(From from) {
  static_assert(sizeof(To) == sizeof(From));
  if constexpr (std::is_pointer_v<From>) {
    return reinterpret_cast<To>(from);
  } else {
    return static_cast<To>(from);
  }
}

// AMD's runtime gives every thread a device from its first call on. CUDA's driver does not.
void bind_thread() {
  CUcontext current = nullptr;
  int device = 0;
  if ((cuCtxGetCurrent(&current) != CUDA_SUCCESS || current == nullptr) &&
      hipGetDevice(&device) == hipSuccess) {
    static_cast<void>(hipSetDevice(device));
  }
}

template <class Ours>
struct Export;
template <class... Ours>
struct Export<Result(Ours...)> {
  template <class... Theirs>
  static hipError_t convert(hipError_t (*function)(Theirs...), Ours... arguments) {
    return function(converted<Theirs>(arguments)...);
  }
  template <auto Function>
  static Result call(Ours... arguments) {
    bind_thread();
    return static_cast<Result>(convert(Function, arguments...));
  }
};

// Those that take their arguments otherwise. Each hides the platform's function of its name.
namespace own {

// The headers are of 5.7, and the library stands for a later runtime.
hipError_t hipRuntimeGetVersion(int* version) {
  *version = kHipVersion;
  return hipSuccess;
}

// NVIDIA's platform leaves the name of the architecture unset.
hipError_t hipGetDevicePropertiesR0600(Properties* out, int device) {
  hipDeviceProp_t found = {};
  const hipError_t result = hipGetDeviceProperties(&found, device);
  *out = {.memory = found.totalGlobalMem,
          .shared_bytes_of_group = found.sharedMemPerBlock,
          .wave_size = found.warpSize,
          .group_threads = found.maxThreadsPerBlock,
          .major = found.major,
          .minor = found.minor};
  std::memcpy(out->name.data(), found.name, out->name.size());
  std::snprintf(out->arch.data(), out->arch.size(), "compute_%d%d", found.major, found.minor);
  return result;
}

// It lacks this attribute. The clock that kernels read there counts nanoseconds.
hipError_t hipDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  *value = 1'000'000;
  return attribute == kDeviceWallClockRate ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipHostMalloc(void** memory, std::size_t bytes, unsigned flags) {
  return ::hipHostMalloc(memory, bytes,
                         ((flags & kHostMallocMapped) != 0 ? hipHostMallocMapped : 0U) |
                             ((flags & kHostMallocCoherent) != 0 ? hipHostMallocCoherent : 0U));
}

hipError_t hipPointerGetAttributes(PointerAttributes* out, const void* pointer) {
  hipPointerAttribute_t found = {};
  const hipError_t result = ::hipPointerGetAttributes(&found, pointer);
  *out = {.type = found.type == hipMemoryTypeHost     ? kMemoryTypeHost
                  : found.type == hipMemoryTypeDevice ? kMemoryTypeDevice
                                                      : kMemoryTypeManaged,
          .device = found.device,
          .device_pointer = found.devicePointer,
          .host_pointer = found.hostPointer};
  return result;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned x, unsigned y, unsigned z,
                                 unsigned width, unsigned height, unsigned depth, unsigned shared,
                                 hipStream_t stream, void** parameters, void** extra) {
  if (!amd_accepts({x, y, z}, {width, height, depth})) return hipErrorInvalidConfiguration;
  return ::hipModuleLaunchKernel(function, x, y, z, width, height, depth, shared, stream,
                                 parameters, extra);
}

// The platform's function takes only a host function, where AMD's also takes that of a module. So
// this one call goes to the driver.
hipError_t hipGraphAddKernelNode(hipGraphNode_t* node, hipGraph_t graph,
                                 const hipGraphNode_t* before, std::size_t count,
                                 const KernelNode* kernel) {
  if (!amd_accepts(kernel->groups, kernel->group_size)) return hipErrorInvalidConfiguration;
  const auto [x, y, z] = kernel->groups;
  const auto [width, height, depth] = kernel->group_size;
  auto* const function = static_cast<hipFunction_t>(kernel->function);
  const CUDA_KERNEL_NODE_PARAMS parameters = {
      function,     x, y, z, width, height, depth, kernel->shared_bytes, kernel->parameters,
      kernel->extra};
  return hipCUResultTohipError(cuGraphAddKernelNode(node, graph, before, count, &parameters));
}

// This one is overloaded.
hipError_t hipMalloc(void** memory, std::size_t bytes) { return ::hipMalloc(memory, bytes); }

std::map<std::string_view, void*> exports() {
#define PLAIT_ROW(name, ...) \
  {#name, reinterpret_cast<void*>(&Export<Result(__VA_ARGS__)>::call<&name>)},
  return {
      PLAIT_HIP_EXPORTS(PLAIT_ROW){"hipGetErrorName", reinterpret_cast<void*>(&hipGetErrorName)},
      {"hipGetErrorString", reinterpret_cast<void*>(&hipGetErrorString)}};
}

}  // namespace own
}  // namespace

void* on_nvidia(const char* name) { return own::exports().at(name); }

}  // namespace plait::test
