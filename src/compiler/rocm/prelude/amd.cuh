// What cuda_like/dialect.hpp asks of a platform, for AMD's GPUs. It uses only the compiler's built-in
// functions and ROCm's device libraries. CUDA's names are macros, which also hide those of HIP's
// header if that is there. PLAIT_WAVE comes from the command line.
#if PLAIT_WAVE == 64
typedef u64 plait_lanes;
#define plait_amd_votes __builtin_amdgcn_ballot_w64
#else
typedef u32 plait_lanes;
#define plait_amd_votes __builtin_amdgcn_ballot_w32
#endif

// Arithmetic. A product and a sum that must not be contracted are made by these functions.
#define PLAIT_UNCONTRACTED(name, sign)                                           \
  template <class T>                                                             \
  PLAIT_FUNCTION T plait_amd_##name(T a, T b) {                                  \
    _Pragma("clang fp contract(off)") return a sign b;                           \
  }                                                                              \
  PLAIT_FUNCTION u16 plait_half_##name(u16 a, u16 b) {                           \
    return plait_bits<u16>(plait_amd_##name(plait_bits<_Float16>(a), plait_bits<_Float16>(b))); \
  }
PLAIT_UNCONTRACTED(add, +) PLAIT_UNCONTRACTED(sub, -) PLAIT_UNCONTRACTED(mul, *)
#define __fadd_rn plait_amd_add
#define __fsub_rn plait_amd_sub
#define __fmul_rn plait_amd_mul
#define __dadd_rn plait_amd_add
#define __dsub_rn plait_amd_sub
#define __dmul_rn plait_amd_mul

PLAIT_FUNCTION f32 plait_from_half(u16 half) { return plait_bits<_Float16>(half); }
PLAIT_FUNCTION u16 plait_to_half(f32 value) { return plait_bits<u16>(_Float16(value)); }
PLAIT_FUNCTION u16 plait_half_fma(u16 a, u16 b, u16 c) {
  return plait_bits<u16>(_Float16(__builtin_fmaf16(plait_bits<_Float16>(a), plait_bits<_Float16>(b),
                                                   plait_bits<_Float16>(c))));
}

#define PLAIT_MATH(name, for_f32, for_f64)                         \
  template <class T, class... Rest>                                \
  PLAIT_FUNCTION T plait_##name(T first, Rest... rest) {           \
    if constexpr (sizeof(T) == 4) return for_f32(first, rest...);  \
    else return for_f64(first, rest...);                           \
  }
#define PLAIT_BUILT_IN(name, function) PLAIT_MATH(name, __builtin_##function##f, __builtin_##function)
PLAIT_BUILT_IN(abs, fabs) PLAIT_BUILT_IN(min, fmin) PLAIT_BUILT_IN(max, fmax)
PLAIT_BUILT_IN(fma, fma) PLAIT_BUILT_IN(rint, rint) PLAIT_BUILT_IN(trunc, trunc)
PLAIT_BUILT_IN(floor, floor) PLAIT_BUILT_IN(ceil, ceil) PLAIT_BUILT_IN(sqrt, sqrt)

#define PLAIT_UNARY(name)                                                                 \
  extern "C" __device__ f32 __ocml_##name##_f32(f32);                                     \
  extern "C" __device__ f64 __ocml_##name##_f64(f64);                                     \
  PLAIT_MATH(name, __ocml_##name##_f32, __ocml_##name##_f64)
#define PLAIT_BINARY(name)                                                                \
  extern "C" __device__ f32 __ocml_##name##_f32(f32, f32);                                \
  extern "C" __device__ f64 __ocml_##name##_f64(f64, f64);                                \
  PLAIT_MATH(name, __ocml_##name##_f32, __ocml_##name##_f64)
PLAIT_BINARY(fmod) PLAIT_BINARY(pow) PLAIT_BINARY(atan2) PLAIT_UNARY(rsqrt) PLAIT_UNARY(erf)
PLAIT_UNARY(exp) PLAIT_UNARY(exp2) PLAIT_UNARY(log) PLAIT_UNARY(log2) PLAIT_UNARY(sin)
PLAIT_UNARY(cos) PLAIT_UNARY(tan) PLAIT_UNARY(asin) PLAIT_UNARY(acos) PLAIT_UNARY(atan)
PLAIT_UNARY(sinh) PLAIT_UNARY(cosh) PLAIT_UNARY(tanh) PLAIT_UNARY(asinh) PLAIT_UNARY(acosh)
PLAIT_UNARY(atanh)

// The functions that the Profile lists.
extern "C" __device__ f32 __ocml_native_exp_f32(f32);
#define plait_native_plait_erf plait_erf
#define plait_native_plait_quick_exp __ocml_native_exp_f32

PLAIT_FUNCTION u32 plait_reverse_bits(u32 x) { return __builtin_bitreverse32(x); }
PLAIT_FUNCTION u32 plait_count_bits(u32 x) { return __builtin_popcount(x); }
PLAIT_FUNCTION u32 plait_count_bits(u64 x) { return __builtin_popcountll(x); }
PLAIT_FUNCTION u32 plait_lowest_bit(u32 x) { return x != 0 ? __builtin_ctz(x) : ~0u; }
PLAIT_FUNCTION u32 plait_lowest_bit(u64 x) { return x != 0 ? __builtin_ctzll(x) : ~0u; }
PLAIT_FUNCTION u32 plait_highest_bit(u32 x) { return x != 0 ? 31 - __builtin_clz(x) : ~0u; }
PLAIT_FUNCTION u32 plait_highest_bit(u64 x) { return x != 0 ? 63 - __builtin_clzll(x) : ~0u; }

template <class T, class From>
PLAIT_FUNCTION T plait_to_integer(From value) { return T(value); }

// Where a thread is, and its arguments. The block is the first parameter. Taking that parameter's
// own address could make the compiler copy it to each thread's stack.
struct plait_amd_index { u32 x, y, z; };
#undef blockIdx
#undef threadIdx
#define blockIdx (plait_amd_index{__builtin_amdgcn_workgroup_id_x(), \
                                  __builtin_amdgcn_workgroup_id_y(), __builtin_amdgcn_workgroup_id_z()})
#define threadIdx (plait_amd_index{__builtin_amdgcn_workitem_id_x(), \
                                   __builtin_amdgcn_workitem_id_y(), __builtin_amdgcn_workitem_id_z()})
#define plait_arguments_at(block) ((address)__builtin_amdgcn_kernarg_segment_ptr())

PLAIT_FUNCTION u32 plait_lane() {
  const u32 below = __builtin_amdgcn_mbcnt_lo(~0u, 0);
  return PLAIT_WAVE == 64 ? __builtin_amdgcn_mbcnt_hi(~0u, below) : below;
}

// A kernel starts only when the one before it has ended.
PLAIT_FUNCTION void plait_native_wait() {}
PLAIT_FUNCTION void plait_native_wait_and_release() {}

// This clock has a fixed rate. The counter of cycles has only 20 bits on some chips.
extern "C" __device__ u64 __ockl_steadyctr_u64();
#define clock64 __ockl_steadyctr_u64
PLAIT_FUNCTION void plait_store_time(u64* stamp) {
  if ((threadIdx.x | threadIdx.y | threadIdx.z) == 0) *stamp = __ockl_steadyctr_u64();
}

#define __threadfence() __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent")
#define __threadfence_block() __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup")
#define __syncthreads()                                                                \
  (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(), \
   __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))

// Operations across lanes. The hardware takes whichever lanes are running, and the compiler may let
// more run together than the kernel's structure says. So `lanes` selects among them.
PLAIT_FUNCTION void plait_amd_meet(plait_lanes lanes) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
PLAIT_FUNCTION plait_lanes plait_amd_ballot(plait_lanes lanes, bool vote) {
  return plait_amd_votes(vote) & lanes;
}
PLAIT_FUNCTION u32 plait_amd_read(plait_lanes lanes, u32 value, u32 lane) {
  return __builtin_amdgcn_ds_bpermute(lane % PLAIT_WAVE * 4, value);
}
PLAIT_FUNCTION u64 plait_amd_read(plait_lanes lanes, u64 value, u32 lane) {
  const u64 low = plait_amd_read(lanes, u32(value), lane);
  return low | u64(plait_amd_read(lanes, u32(value >> 32), lane)) << 32;
}
template <class T>
PLAIT_FUNCTION T plait_amd_read_or_own(plait_lanes lanes, T value, u32 lane) {
  return plait_amd_read(lanes, value, lane < PLAIT_WAVE ? lane : plait_lane());
}
template <class T>
PLAIT_FUNCTION plait_lanes plait_amd_match(plait_lanes lanes, T value) {
  plait_lanes same = 0;
  for (plait_lanes left = lanes; left != 0;) {
    const bool equal = value == plait_amd_read(lanes, value, plait_lowest_bit(left));
    const plait_lanes alike = plait_amd_ballot(lanes, equal);
    if (equal) same = alike;
    left &= ~alike & (left - 1);
  }
  return same;
}
#define __syncwarp plait_amd_meet
#define __ballot_sync plait_amd_ballot
#define __any_sync(lanes, vote) (plait_amd_ballot(lanes, vote) != 0)
#define __all_sync(lanes, ...) (plait_amd_ballot(lanes, !(__VA_ARGS__)) == 0)
#define __match_any_sync plait_amd_match
#define __shfl_sync plait_amd_read
#define __shfl_xor_sync(lanes, value, bits) plait_amd_read(lanes, value, plait_lane() ^ (bits))
#define __shfl_up_sync(lanes, value, by) plait_amd_read_or_own(lanes, value, plait_lane() - (by))
#define __shfl_down_sync(lanes, value, by) plait_amd_read_or_own(lanes, value, plait_lane() + (by))

// Atomics. A buffer may be in the host's memory, as every report is. Before CDNA 3, a GPU passes an
// atomic on that to the bus, which has only exchange, comparison and integer addition, and may drop
// any other. So the others are loops of comparisons, except in groupshared memory.
#define PLAIT_RELAXED __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT
#ifdef PLAIT_CDNA3
#define plait_amd_has_every_atomic(place) true
#else
#define plait_amd_has_every_atomic(place) __builtin_amdgcn_is_shared(place)
#endif

template <class T>
PLAIT_FUNCTION T plait_amd_compare_exchange(T* place, T expected, T value) {
  __hip_atomic_compare_exchange_strong(place, &expected, value, __ATOMIC_RELAXED, PLAIT_RELAXED);
  return expected;
}
// It stores nothing where the value would stay as it is, so few threads of a maximum contend.
template <class Bits, class T, class Update>
PLAIT_FUNCTION T plait_amd_update(T* place, Update update) {
  Bits seen = __hip_atomic_load((Bits*)place, PLAIT_RELAXED);
  for (;;) {
    const Bits expected = seen, wanted = plait_bits<Bits>(T(update(plait_bits<T>(seen))));
    if (wanted != expected) seen = plait_amd_compare_exchange((Bits*)place, expected, wanted);
    if (seen == expected) return plait_bits<T>(seen);
  }
}
#define PLAIT_AMD_ATOMIC(name, result, on_the_bus)                                        \
  template <class T>                                                                      \
  PLAIT_FUNCTION T plait_amd_atomic_##name(T* place, T value) {                           \
    if (on_the_bus || plait_amd_has_every_atomic(place)) {                                \
      return __hip_atomic_fetch_##name(place, value, PLAIT_RELAXED);                      \
    }                                                                                     \
    const auto update = [=](T old) { return result; };                                    \
    if constexpr (sizeof(T) == 4) return plait_amd_update<u32>(place, update);            \
    else return plait_amd_update<u64>(place, update);                                     \
  }
PLAIT_AMD_ATOMIC(add, old + value, T(0.5) == T(0))
PLAIT_AMD_ATOMIC(and, old & value, false)
PLAIT_AMD_ATOMIC(or, old | value, false)
PLAIT_AMD_ATOMIC(xor, old ^ value, false)
PLAIT_AMD_ATOMIC(min, value < old ? value : old, false)
PLAIT_AMD_ATOMIC(max, value > old ? value : old, false)
#define atomicCAS plait_amd_compare_exchange
#define atomicExch(place, value) __hip_atomic_exchange(place, value, PLAIT_RELAXED)
#define atomicAdd plait_amd_atomic_add
#define atomicAnd plait_amd_atomic_and
#define atomicOr plait_amd_atomic_or
#define atomicXor plait_amd_atomic_xor
#define atomicMin plait_amd_atomic_min
#define atomicMax plait_amd_atomic_max

PLAIT_FUNCTION plait_half plait_atomic_add(plait_half* place, plait_half value) {
  return plait_amd_update<u16>(place, [=](plait_half old) {
    return plait_half_add(u16(old), u16(value));
  });
}
