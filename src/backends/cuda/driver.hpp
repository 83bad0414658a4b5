// The CUDA driver, loaded at run time.
#pragma once

#include <cuda.h>

#include <string>

// cuda.h has macros that rename some of these to their current versions. They apply both to this
// list and to every call, so the names agree.
// clang-format off
#define PLAIT_CUDA_FUNCTIONS(X) \
  X(cuInit) X(cuThreadExchangeStreamCaptureMode) X(cuGetErrorName) X(cuGetErrorString) \
  X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceTotalMem) \
  X(cuDeviceGetAttribute) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) \
  X(cuCtxGetCurrent) X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuMemAlloc) X(cuMemFree) \
  X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemcpyAsync) X(cuPointerGetAttributes) \
  X(cuModuleLoadDataEx) X(cuModuleUnload) X(cuModuleGetFunction) X(cuFuncGetAttribute) \
  X(cuFuncSetAttribute) X(cuFuncGetParamInfo) X(cuLaunchKernelEx) X(cuStreamCreate) \
  X(cuStreamDestroy) X(cuStreamGetCtx) X(cuStreamQuery) X(cuStreamSynchronize) \
  X(cuStreamWaitEvent) X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuEventCreate) \
  X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize) X(cuGraphCreate) \
  X(cuGraphDestroy) X(cuGraphAddKernelNode) X(cuGraphAddEmptyNode) X(cuGraphAddChildGraphNode) \
  X(cuGraphAddNode) X(cuGraphConditionalHandleCreate) \
  X(cuGraphAddDependencies) X(cuGraphInstantiate) X(cuGraphExecDestroy) X(cuGraphLaunch) \
  X(cuGraphExecKernelNodeSetParams) X(cuGraphExecChildGraphNodeSetParams) X(cuStreamBatchMemOp) \
  X(cuStreamIsCapturing) X(cuCtxRecordEvent) X(cuCtxWaitEvent) X(cuCtxSynchronize) \
  X(cuStreamGetCaptureInfo) X(cuUserObjectCreate) X(cuUserObjectRelease) X(cuGraphRetainUserObject)
// clang-format on

namespace plait::cuda {

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define PLAIT_DECLARE(name) decltype(&::name) name;
  PLAIT_CUDA_FUNCTIONS(PLAIT_DECLARE)
#undef PLAIT_DECLARE
};

/// Loads and initialises the driver on first use. Throws backend_unavailable.
const Driver& driver();

std::string describe(const Driver& api, CUresult result);
[[noreturn]] void refuse(CUresult result, const char* doing);
/// Throws the Error for `result`: device_lost if the process can no longer use CUDA.
inline void check(CUresult result, const char* doing) {
  if (result != CUDA_SUCCESS) refuse(result, doing);
}

int attribute(CUdevice device, CUdevice_attribute which);

}  // namespace plait::cuda
