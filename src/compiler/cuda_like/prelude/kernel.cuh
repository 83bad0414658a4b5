// Memory, and the start of a kernel. The compilers assume nothing from the types of accesses.
template <class T>
PLAIT_FUNCTION T plait_load(address from) { return *(const T*)from; }
template <class T>
PLAIT_FUNCTION void plait_store(address to, T value) { *(T*)to = value; }

template <int Size>
struct alignas(16) plait_arguments { u8 bytes[Size]; };

// A vector that one instruction moves.
template <class T, int Alignment>
struct alignas(Alignment) plait_wide { T value; };

template <class T>
struct plait_volatile {
  static PLAIT_FUNCTION T load(address from) { return *(const volatile T*)from; }
  static PLAIT_FUNCTION void store(address to, T value) { *(volatile T*)to = value; }
};
template <class T, int N>
struct plait_volatile<plait_vector<T, N>> {
  static PLAIT_FUNCTION plait_vector<T, N> load(address from) {
    plait_vector<T, N> value;
    for (int lane = 0; lane < N; ++lane) value.at[lane] = ((const volatile T*)from)[lane];
    return value;
  }
  static PLAIT_FUNCTION void store(address to, plait_vector<T, N> value) {
    for (int lane = 0; lane < N; ++lane) ((volatile T*)to)[lane] = value.at[lane];
  }
};
template <class T>
PLAIT_FUNCTION T plait_load_coherent(address from) { return plait_volatile<T>::load(from); }
template <class T>
PLAIT_FUNCTION void plait_store_coherent(address to, T value) { plait_volatile<T>::store(to, value); }

PLAIT_FUNCTION void plait_fence() { __threadfence(); }

#define plait_all_lanes (~plait_lanes(0))
// The lanes that a subgroup has, in a group of this many threads.
PLAIT_FUNCTION plait_lanes plait_native_whole_subgroup(u32 threads, u32 subgroup) {
  const bool full = threads % PLAIT_WAVE == 0 || subgroup != threads / PLAIT_WAVE;
  return full ? plait_all_lanes : (plait_lanes(1) << threads % PLAIT_WAVE) - 1;
}

// Whether the group is past the grid of the block, whose header starts with its threads. The first
// group of a layer never is, so the launch still waits for its predecessor.
PLAIT_FUNCTION bool plait_is_past_layer(address block, u32 size_x, u32 size_y) {
  return (blockIdx.x * size_x >= plait_load<u32>(block)) |
         (blockIdx.y * size_y >= plait_load<u32>(block + 4));
}

// The profiler's stamp is the time at which the wait was over.
PLAIT_FUNCTION void plait_wait_and_stamp(u64* stamp) {
  plait_native_wait();
  if (stamp == nullptr || (blockIdx.x | blockIdx.y | blockIdx.z) != 0) return;
  plait_store_time(stamp);
}

#define plait_native_seldom(bits) __builtin_expect(bits != 0, false)
// These two use the kernel's second parameter.
#define plait_native_stamp_bits() u32(u64(stamp) | u64(stamp) >> 32)
#define plait_native_wait_and_stamp() plait_wait_and_stamp(stamp)
