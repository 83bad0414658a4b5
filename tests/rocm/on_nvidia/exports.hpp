// A libamdhip64 and a libhiprtc for NVIDIA's GPUs, with which the ROCm back end is tested on one.
//
// HIP's NVIDIA platform is only headers, whose inline functions have the names that these libraries
// must export. So runtime.cpp and hiprtc.cpp include the headers, and exports.cpp has the names.
#pragma once

#include "backends/rocm/api.hpp"

// clang-format off
#define PLAIT_HIP_EXPORTS(X) \
  PLAIT_HIP_FUNCTIONS(X) X(hipRuntimeGetVersion, int*) X(hipGetLastError) \
  X(hipDeviceComputeCapability, int*, int*, int)
#define PLAIT_HIPRTC_EXPORTS(X) \
  X(hiprtcVersion) X(hiprtcGetErrorString) X(hiprtcCreateProgram) X(hiprtcDestroyProgram) \
  X(hiprtcAddNameExpression) X(hiprtcCompileProgram) X(hiprtcGetLoweredName) \
  X(hiprtcGetProgramLogSize) X(hiprtcGetProgramLog) X(hiprtcGetCodeSize) X(hiprtcGetCode)
// clang-format on

namespace plait::test {

/// The function to export under that name.
void* on_nvidia(const char* name);

}  // namespace plait::test
