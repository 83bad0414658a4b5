// Compares backends/rocm/api.hpp with AMD's own headers. scripts/test-rocm compiles it, which is
// the whole test.
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>

#include <type_traits>

#include "backends/rocm/api.hpp"

namespace plait::rocm {
namespace {

// AMD's type for one of Plait's, or for an enumeration the integer that is passed in its place.
template <class T>
struct Theirs {
  using Type = std::conditional_t<std::is_enum_v<T>, int, T>;
};
template <class T>
using Seen = typename Theirs<T>::Type;
template <class T>
struct Theirs<T*> {
  using Type = Seen<T>*;
};
template <class T>
struct Theirs<const T> {
  using Type = const Seen<T>;
};
template <class Returned, class... Parameters>
struct Theirs<Returned(Parameters...)> {
  using Type = Seen<Returned>(Seen<Parameters>...);
};
#define SAME_TYPE(ours, theirs) \
  template <>                   \
  struct Theirs<ours> {         \
    using Type = theirs;        \
  };
SAME_TYPE(NativeStream, hipStream_t)
SAME_TYPE(NativeEvent, hipEvent_t)
SAME_TYPE(NativeModule, hipModule_t)
SAME_TYPE(NativeFunction, hipFunction_t)
SAME_TYPE(NativeGraph, hipGraph_t)
SAME_TYPE(NativeNode, hipGraphNode_t)
SAME_TYPE(NativeExec, hipGraphExec_t)
SAME_TYPE(UserObject, hipUserObject_t)
SAME_TYPE(Properties, hipDeviceProp_tR0600)
SAME_TYPE(PointerAttributes, hipPointerAttribute_t)
SAME_TYPE(KernelNode, hipKernelNodeParams)

#define SAME_FUNCTION(name, ours) \
  static_assert(std::is_same_v<Seen<ours>, Seen<decltype(::name)>>, #name);
#define SAME_CALL(name, ...) SAME_FUNCTION(name, Result(__VA_ARGS__))
PLAIT_HIP_FUNCTIONS(SAME_CALL)
SAME_FUNCTION(hipRuntimeGetVersion, GetVersion)
SAME_FUNCTION(hipGetLastError, GetLastError)
SAME_FUNCTION(hipGetErrorName, DescribeError)
SAME_FUNCTION(hipGetErrorString, DescribeError)

#define SAME_FIELD(Ours, field, theirs)                                  \
  static_assert(sizeof(Ours) == sizeof(Seen<Ours>) &&                    \
                offsetof(Ours, field) == offsetof(Seen<Ours>, theirs) && \
                sizeof(Ours::field) == sizeof(Seen<Ours>::theirs));
SAME_FIELD(Properties, name, name)
SAME_FIELD(Properties, memory, totalGlobalMem)
SAME_FIELD(Properties, shared_bytes_of_group, sharedMemPerBlock)
SAME_FIELD(Properties, wave_size, warpSize)
SAME_FIELD(Properties, group_threads, maxThreadsPerBlock)
SAME_FIELD(Properties, major, major)
SAME_FIELD(Properties, minor, minor)
SAME_FIELD(Properties, arch, gcnArchName)
SAME_FIELD(PointerAttributes, type, type)
SAME_FIELD(PointerAttributes, device, device)
SAME_FIELD(PointerAttributes, device_pointer, devicePointer)
SAME_FIELD(PointerAttributes, host_pointer, hostPointer)
SAME_FIELD(KernelNode, group_size, blockDim)
SAME_FIELD(KernelNode, extra, extra)
SAME_FIELD(KernelNode, function, func)
SAME_FIELD(KernelNode, groups, gridDim)
SAME_FIELD(KernelNode, parameters, kernelParams)
SAME_FIELD(KernelNode, shared_bytes, sharedMemBytes)

#define SAME_VALUE(ours, theirs) \
  static_assert(static_cast<long>(ours) == static_cast<long>(theirs));
SAME_VALUE(Result::success, hipSuccess)
SAME_VALUE(Result::invalid_value, hipErrorInvalidValue)
SAME_VALUE(Result::out_of_memory, hipErrorOutOfMemory)
SAME_VALUE(Result::deinitialized, hipErrorDeinitialized)
SAME_VALUE(Result::invalid_configuration, hipErrorInvalidConfiguration)
SAME_VALUE(Result::no_device, hipErrorNoDevice)
SAME_VALUE(Result::ecc_not_correctable, hipErrorECCNotCorrectable)
SAME_VALUE(Result::not_found, hipErrorNotFound)
SAME_VALUE(Result::not_ready, hipErrorNotReady)
SAME_VALUE(Result::illegal_address, hipErrorIllegalAddress)
SAME_VALUE(Result::launch_timeout, hipErrorLaunchTimeOut)
SAME_VALUE(Result::context_is_destroyed, hipErrorContextIsDestroyed)
SAME_VALUE(Result::assertion, hipErrorAssert)
SAME_VALUE(Result::launch_failure, hipErrorLaunchFailure)
SAME_VALUE(Result::capture_implicit, hipErrorStreamCaptureImplicit)
SAME_VALUE(kStreamNonBlocking, hipStreamNonBlocking)
SAME_VALUE(kEventDisableTiming, hipEventDisableTiming)
SAME_VALUE(kHostMallocMapped, hipHostMallocMapped)
SAME_VALUE(kHostMallocCoherent, hipHostMallocCoherent)
SAME_VALUE(kUserObjectNoDestructorSync, hipUserObjectNoDestructorSync)
SAME_VALUE(kMemcpyDefault, hipMemcpyDefault)
SAME_VALUE(kMemoryTypeHost, hipMemoryTypeHost)
SAME_VALUE(kMemoryTypeDevice, hipMemoryTypeDevice)
SAME_VALUE(kMemoryTypeManaged, hipMemoryTypeManaged)
SAME_VALUE(kCaptureModeRelaxed, hipStreamCaptureModeRelaxed)
SAME_VALUE(kCaptureStatusNone, hipStreamCaptureStatusNone)
SAME_VALUE(kCaptureStatusActive, hipStreamCaptureStatusActive)
SAME_VALUE(kFunctionMaxThreadsPerBlock, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
SAME_VALUE(kFunctionSharedSizeBytes, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
SAME_VALUE(kDeviceWallClockRate, hipDeviceAttributeWallClockRate)

}  // namespace
}  // namespace plait::rocm
