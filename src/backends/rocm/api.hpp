// The part of HIP that Plait calls, as libamdhip64 has it from version 6 on. The declarations are
// Plait's own, so that building needs nothing of ROCm. tests/rocm/amd_abi.cpp compares each with
// AMD's headers.
//
// HIP 5 numbers the types of memory otherwise, and has another struct of properties. HIP's NVIDIA
// platform has other layouts again, and no library; tests/rocm/on_nvidia makes one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/cuda_like/context.hpp"

namespace plait::rocm {

using cuda_like::NativeEvent;
using cuda_like::NativeExec;
using cuda_like::NativeFunction;
using cuda_like::NativeGraph;
using cuda_like::NativeModule;
using cuda_like::NativeNode;
using cuda_like::NativeStream;
using UserObject = struct OpaqueUserObject*;

// NOLINTNEXTLINE(performance-enum-size): it is hipError_t.
enum class Result : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  deinitialized = 4,
  invalid_configuration = 9,
  no_device = 100,
  ecc_not_correctable = 214,
  not_found = 500,
  not_ready = 600,
  illegal_address = 700,
  launch_timeout = 702,
  context_is_destroyed = 709,
  assertion = 710,
  launch_failure = 719,
  capture_implicit = 906,
};

// These are HIP's constants of like names.
inline constexpr unsigned kStreamNonBlocking = 1, kEventDisableTiming = 2;
inline constexpr unsigned kHostMallocMapped = 2, kHostMallocCoherent = 0x40000000;
inline constexpr unsigned kUserObjectNoDestructorSync = 1;
inline constexpr int kMemcpyDefault = 4;
inline constexpr int kMemoryTypeHost = 1, kMemoryTypeDevice = 2, kMemoryTypeManaged = 3;
inline constexpr int kCaptureModeRelaxed = 2, kCaptureStatusNone = 0, kCaptureStatusActive = 1;
inline constexpr int kFunctionMaxThreadsPerBlock = 0, kFunctionSharedSizeBytes = 1;
inline constexpr int kDeviceWallClockRate = 10017;
inline constexpr std::uintptr_t kStreamLegacy = 1;

/// hipDeviceProp_tR0600.
struct Properties {
  std::array<char, 256> name;
  std::array<std::byte, 32> identifiers;
  std::size_t memory, shared_bytes_of_group;
  int registers_of_group, wave_size;
  std::size_t pitch;
  int group_threads;
  std::array<std::byte, 36> sizes;
  int major, minor;
  std::array<std::byte, 792> other_limits;
  std::array<char, 256> arch;  ///< Such as "gfx942:sramecc+:xnack-".
  std::array<std::byte, 56> rest;
};

/// hipPointerAttribute_t.
struct PointerAttributes {
  int type, device;
  void *device_pointer, *host_pointer;
  int is_managed;
  unsigned flags;
};

/// hipKernelNodeParams. AMD's runtime takes a module's function in the place of a host function.
struct KernelNode {
  GroupCounts group_size;
  void** extra;
  void* function;
  GroupCounts groups;
  void** parameters;
  unsigned shared_bytes;
};

/// The functions that return a Result, each with its parameters.
// clang-format off
#define PLAIT_HIP_FUNCTIONS(X) \
  X(hipGetDeviceCount, int*) \
  X(hipGetDevicePropertiesR0600, Properties*, int) \
  X(hipDeviceGetAttribute, int*, int, int) \
  X(hipGetDevice, int*) \
  X(hipSetDevice, int) \
  X(hipDeviceSynchronize) \
  X(hipThreadExchangeStreamCaptureMode, int*) \
  X(hipMalloc, void**, std::size_t) \
  X(hipFree, void*) \
  X(hipHostMalloc, void**, std::size_t, unsigned) \
  X(hipHostFree, void*) \
  X(hipPointerGetAttributes, PointerAttributes*, const void*) \
  X(hipMemGetAddressRange, void**, std::size_t*, void*) \
  X(hipMemcpyAsync, void*, const void*, std::size_t, int, NativeStream) \
  X(hipMemsetD32Async, void*, int, std::size_t, NativeStream) \
  X(hipStreamCreateWithFlags, NativeStream*, unsigned) \
  X(hipStreamDestroy, NativeStream) \
  X(hipStreamGetDevice, NativeStream, int*) \
  X(hipStreamQuery, NativeStream) \
  X(hipStreamSynchronize, NativeStream) \
  X(hipStreamWaitEvent, NativeStream, NativeEvent, unsigned) \
  X(hipEventCreateWithFlags, NativeEvent*, unsigned) \
  X(hipEventDestroy, NativeEvent) \
  X(hipEventRecord, NativeEvent, NativeStream) \
  X(hipEventQuery, NativeEvent) \
  X(hipModuleLoadData, NativeModule*, const void*) \
  X(hipModuleUnload, NativeModule) \
  X(hipModuleGetFunction, NativeFunction*, NativeModule, const char*) \
  X(hipModuleGetGlobal, void**, std::size_t*, NativeModule, const char*) \
  X(hipFuncGetAttribute, int*, int, NativeFunction) \
  X(hipModuleLaunchKernel, NativeFunction, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, unsigned, NativeStream, void**, void**) \
  X(hipStreamBeginCapture, NativeStream, int) \
  X(hipStreamEndCapture, NativeStream, NativeGraph*) \
  X(hipStreamIsCapturing, NativeStream, int*) \
  X(hipStreamGetCaptureInfo_v2, NativeStream, int*, unsigned long long*, NativeGraph*, \
    const NativeNode**, std::size_t*) \
  X(hipUserObjectCreate, UserObject*, void*, void (*)(void*), unsigned, unsigned) \
  X(hipUserObjectRelease, UserObject, unsigned) \
  X(hipGraphRetainUserObject, NativeGraph, UserObject, unsigned, unsigned) \
  X(hipGraphCreate, NativeGraph*, unsigned) \
  X(hipGraphDestroy, NativeGraph) \
  X(hipGraphAddKernelNode, NativeNode*, NativeGraph, const NativeNode*, std::size_t, \
    const KernelNode*) \
  X(hipGraphAddChildGraphNode, NativeNode*, NativeGraph, const NativeNode*, std::size_t, \
    NativeGraph) \
  X(hipGraphAddEmptyNode, NativeNode*, NativeGraph, const NativeNode*, std::size_t) \
  X(hipGraphAddDependencies, NativeGraph, const NativeNode*, const NativeNode*, std::size_t) \
  X(hipGraphInstantiateWithFlags, NativeExec*, NativeGraph, unsigned long long) \
  X(hipGraphExecDestroy, NativeExec) \
  X(hipGraphLaunch, NativeExec, NativeStream)
// clang-format on

// These have had one form in every version.
using GetVersion = Result(int* version);           ///< hipRuntimeGetVersion
using GetLastError = Result();                     ///< hipGetLastError
using DescribeError = const char*(Result result);  ///< hipGetErrorName and hipGetErrorString

}  // namespace plait::rocm
