// CUDA's keywords, for AMD's compiler when it is run without HIP's header.
#ifdef __AMDGCN__
#ifndef __device__
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
extern "C" __device__ int printf(const char* format, ...);
#endif
#undef __align__
#define __align__(bytes) __attribute__((aligned(bytes)))
#undef __grid_constant__
#define __grid_constant__
#endif
