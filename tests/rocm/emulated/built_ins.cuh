// What AMD's compiler and device libraries give a kernel.
static EmulatedThread* emulated;

#define __AMDGCN__ 1
#define __device__
#define __host__
#define __global__
#define __shared__ static
#define __forceinline__ inline
#define __launch_bounds__(threads)
extern "C" int printf(const char* format, ...);

// For a user's kernel, from HIP's header.
#define blockIdx (emulated->group)
#define threadIdx (emulated->thread)
#define gridDim (emulated->groups)
#define blockDim (emulated->group_size)
typedef EmulatedThread::Index uint3;

#define __builtin_amdgcn_workgroup_id_x() emulated->group.x
#define __builtin_amdgcn_workgroup_id_y() emulated->group.y
#define __builtin_amdgcn_workgroup_id_z() emulated->group.z
#define __builtin_amdgcn_workitem_id_x() emulated->thread.x
#define __builtin_amdgcn_workitem_id_y() emulated->thread.y
#define __builtin_amdgcn_workitem_id_z() emulated->thread.z
#define __builtin_amdgcn_kernarg_segment_ptr() emulated->arguments
#define __builtin_amdgcn_fence(order, scope) void()
#define __builtin_amdgcn_s_barrier() emulated->barrier()
#define __builtin_amdgcn_is_shared(place) false
#define __builtin_amdgcn_mbcnt_lo(mask, sum) \
  (sum + __builtin_popcount(mask & unsigned((1ull << emulated->lane) - 1)))
#define __builtin_amdgcn_mbcnt_hi(mask, sum) \
  (sum + __builtin_popcount(mask & unsigned(((1ull << emulated->lane) - 1) >> 32)))
// On a GPU the running lanes take part. These take the mask `lanes` of the function that calls them.
#define __builtin_amdgcn_ballot_w64(vote) emulated->exchange(lanes, vote, 0).votes
#define __builtin_amdgcn_ballot_w32(vote) unsigned(emulated->exchange(lanes, vote, 0).votes)
#define __builtin_amdgcn_ds_bpermute(byte, bits) emulated->exchange(lanes, bits, (byte) / 4).value
#define __builtin_amdgcn_wave_barrier() emulated->exchange(lanes, 0, 0)
extern "C" inline unsigned long long __ockl_steadyctr_u64() { return emulated->clock(); }

#define __builtin_fmaf16(a, b, c) __builtin_fma(a, b, c)
inline unsigned __builtin_bitreverse32(unsigned bits) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= (bits >> bit & 1) << (31 - bit);
  return reversed;
}

#define EMULATED_UNARY(name)                                                           \
  extern "C" inline float __ocml_##name##_f32(float x) { return __builtin_##name##f(x); } \
  extern "C" inline double __ocml_##name##_f64(double x) { return __builtin_##name(x); }
#define EMULATED_BINARY(name)                                                                       \
  extern "C" inline float __ocml_##name##_f32(float x, float y) { return __builtin_##name##f(x, y); } \
  extern "C" inline double __ocml_##name##_f64(double x, double y) { return __builtin_##name(x, y); }
#define __builtin_rsqrtf(x) (1 / __builtin_sqrtf(x))
#define __builtin_rsqrt(x) (1 / __builtin_sqrt(x))
EMULATED_BINARY(fmod) EMULATED_BINARY(pow) EMULATED_BINARY(atan2) EMULATED_UNARY(rsqrt)
EMULATED_UNARY(erf) EMULATED_UNARY(exp) EMULATED_UNARY(exp2) EMULATED_UNARY(log) EMULATED_UNARY(log2)
EMULATED_UNARY(sin) EMULATED_UNARY(cos) EMULATED_UNARY(tan) EMULATED_UNARY(asin) EMULATED_UNARY(acos)
EMULATED_UNARY(atan) EMULATED_UNARY(sinh) EMULATED_UNARY(cosh) EMULATED_UNARY(tanh)
EMULATED_UNARY(asinh) EMULATED_UNARY(acosh) EMULATED_UNARY(atanh)
extern "C" inline float __ocml_native_exp_f32(float x) { return __builtin_expf(x); }

#define __HIP_MEMORY_SCOPE_AGENT 0
#define __hip_atomic_load(place, ...) (*(place))
#define EMULATED_ATOMIC(name, result)                    \
  template <class T>                                     \
  T __hip_atomic_##name(T* place, T value, int, int) {   \
    const T old = *place;                                \
    *place = result;                                     \
    return old;                                          \
  }
EMULATED_ATOMIC(exchange, value) EMULATED_ATOMIC(fetch_add, old + value)
EMULATED_ATOMIC(fetch_and, old & value) EMULATED_ATOMIC(fetch_or, old | value)
EMULATED_ATOMIC(fetch_xor, old ^ value) EMULATED_ATOMIC(fetch_min, value < old ? value : old)
EMULATED_ATOMIC(fetch_max, value > old ? value : old)
template <class T>
void __hip_atomic_compare_exchange_strong(T* place, T* expected, T value, int, int, int) {
  if (*place == *expected) *place = value;
  else *expected = *place;
}

// Makes an EmulatedKernel of a function.
template <auto Function, class = decltype(Function)>
struct Emulated;
template <auto Function, class... Parameters>
struct Emulated<Function, void (*)(Parameters...)> {
  template <unsigned... Index>
  struct Indices {
    static void run(void** parameters) { Function(*static_cast<Parameters*>(parameters[Index])...); }
  };
  static constexpr unsigned kSizes[] = {sizeof(Parameters)..., 0};
  static constexpr EmulatedKernel kernel(bool cooperates) {
    return {Indices<__integer_pack(sizeof...(Parameters))...>::run, kSizes, cooperates, &emulated};
  }
};
