// What dialect.hpp asks of a platform, for NVIDIA's GPUs.
#define PLAIT_WAVE 32u
typedef u32 plait_lanes;
#define plait_arguments_at(block) const_cast<address>(block.bytes)

// The arithmetic that c/prelude.h asks for. NVIDIA's header for halves takes longer to compile than
// most kernels, so they are written in PTX.
PLAIT_FUNCTION f32 plait_from_half(u16 half) {
  f32 value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
}
PLAIT_FUNCTION u16 plait_to_half(f32 value) {
  u16 half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
  return half;
}
// A stated rounding keeps the assembler from contracting.
#define PLAIT_HALF(name)                                               \
  PLAIT_FUNCTION u16 plait_half_##name(u16 a, u16 b) {                 \
    asm(#name ".rn.f16 %0, %1, %2;" : "=h"(a) : "h"(a), "h"(b));       \
    return a;                                                          \
  }
PLAIT_HALF(add) PLAIT_HALF(sub) PLAIT_HALF(mul)
PLAIT_FUNCTION u16 plait_half_fma(u16 a, u16 b, u16 c) {
  asm("fma.rn.f16 %0, %1, %2, %3;" : "=h"(a) : "h"(a), "h"(b), "h"(c));
  return a;
}

// As templates, they cost nothing in a kernel that does not use them.
#define PLAIT_MATH(name, function)                                     \
  template <class T, class... Rest>                                    \
  PLAIT_FUNCTION T plait_##name(T first, Rest... rest) {               \
    if constexpr (sizeof(T) == 4) return function##f(first, rest...);  \
    else return function(first, rest...);                              \
  }
#define PLAIT_SAME(name) PLAIT_MATH(name, name)
PLAIT_MATH(abs, fabs) PLAIT_MATH(min, fmin) PLAIT_MATH(max, fmax)
PLAIT_SAME(fma) PLAIT_SAME(fmod) PLAIT_SAME(rint) PLAIT_SAME(trunc) PLAIT_SAME(floor)
PLAIT_SAME(ceil) PLAIT_SAME(sqrt) PLAIT_SAME(rsqrt) PLAIT_SAME(pow) PLAIT_SAME(exp)
PLAIT_SAME(exp2) PLAIT_SAME(log) PLAIT_SAME(log2) PLAIT_SAME(sin) PLAIT_SAME(cos) PLAIT_SAME(tan)
PLAIT_SAME(asin) PLAIT_SAME(acos) PLAIT_SAME(atan) PLAIT_SAME(atan2) PLAIT_SAME(sinh)
PLAIT_SAME(cosh) PLAIT_SAME(tanh) PLAIT_SAME(asinh) PLAIT_SAME(acosh) PLAIT_SAME(atanh)

// The functions that the Profile lists.
PLAIT_MATH(native_plait_erf, erf)
PLAIT_FUNCTION f32 plait_native_plait_quick_exp(f32 x) { return __expf(x); }

PLAIT_FUNCTION u32 plait_count_bits(u32 x) { return __popc(x); }
PLAIT_FUNCTION u32 plait_reverse_bits(u32 x) { return __brev(x); }
PLAIT_FUNCTION u32 plait_lowest_bit(u32 x) { return __ffs(x) - 1; }
PLAIT_FUNCTION u32 plait_highest_bit(u32 x) { return 31 - __clz(x); }

// PTX saturates, where a cast in C++ is undefined. It gives zero for NaN only from f32 to 32 bits.
template <class T, class From>
PLAIT_FUNCTION T plait_to_integer(From value) {
  constexpr bool with_sign = T(-1) < T(0);
  u32 word = 0;
  u64 wide = 0;
#define PLAIT_CONVERT(bits, to, from, out, in)                         \
  if constexpr (with_sign) asm("cvt.rzi.s" #bits "." #from " %0, %1;" : out(to) : in(value)); \
  else asm("cvt.rzi.u" #bits "." #from " %0, %1;" : out(to) : in(value));
  if constexpr (sizeof(T) <= 4 && sizeof(From) == 4) {
    PLAIT_CONVERT(32, word, f32, "=r", "f")
    return T(word);
  } else if constexpr (sizeof(T) <= 4) {
    PLAIT_CONVERT(32, word, f64, "=r", "d")
  } else if constexpr (sizeof(From) == 4) {
    PLAIT_CONVERT(64, wide, f32, "=l", "f")
  } else {
    PLAIT_CONVERT(64, wide, f64, "=l", "d")
  }
  return value != value ? T(0) : T(word | wide);
}

PLAIT_FUNCTION plait_half plait_atomic_add(plait_half* place, plait_half value) {
  u16 old;
  asm volatile("atom.add.noftz.f16 %0, [%1], %2;" : "=h"(old) : "l"(place), "h"(u16(value)) : "memory");
  return plait_half(old);
}

PLAIT_FUNCTION u32 plait_lane() {
  u32 lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

// Every grid waits for its predecessor: one that did not could finish first, and let its successor
// overtake that. The clobber keeps every access behind the wait.
PLAIT_FUNCTION void plait_native_wait() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// The successor may start once every group has released it or ended. An H100 takes about 1.2 ns for
// each group of 256 threads that releases, longer than a short kernel needs. So only the last groups
// do, as the others will have ended by then.
PLAIT_FUNCTION void plait_native_wait_and_release() {
#if __CUDA_ARCH__ >= 900
  const u32 rows = (gridDim.z - 1 - blockIdx.z) * gridDim.y + gridDim.y - blockIdx.y;
  const u32 groups_left = rows * gridDim.x - blockIdx.x;
  plait_native_wait();
  if (groups_left <= 2048) asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// Only the store is predicated, so that no warp enters the kernel divided.
PLAIT_FUNCTION void plait_store_time(u64* stamp) {
  asm volatile("{ .reg .pred first; .reg .u64 now; setp.eq.u32 first, %1, 0;"
               "@first mov.u64 now, %%globaltimer; @first st.u64 [%0], now; }"
               :: "l"(stamp), "r"(threadIdx.x | threadIdx.y | threadIdx.z) : "memory");
}

// Many prefetches of one line are slower than one, so only the load at the line's start makes it.
// Comparing lanes by a shuffle would take the norms' kernel from 80 registers to 127.
PLAIT_FUNCTION void plait_prefetch_line(address place, u32 bytes) {
  if ((u32(u64(place)) & 127) < bytes) asm volatile("prefetch.global.L2 [%0];" :: "l"(place));
}

// These three use the kernel's third parameter,
// which has a bit for each buffer that is worth prefetching. Later groups
// than these start only when the wait is over.
#define plait_native_prefetches_or_stamps() ((settled | plait_native_stamp_bits()) != 0)
#define plait_native_starts_early() \
  (settled != 0 && (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x < 2048)
#define plait_native_prefetch(place, buffer, bytes) \
  if (settled & buffer) plait_prefetch_line(place, bytes)

// For the back end's own kernel test_condition, which is given one more than the node's handle.
extern "C" __device__ void cudaGraphSetConditional(unsigned long long handle, unsigned value);
#define plait_native_plait_tell_conditional_node(low, high, runs) \
  cudaGraphSetConditional((u64(high) << 32 | low) - 1, runs)
