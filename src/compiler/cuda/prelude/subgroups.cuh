// Subgroup operations. `lanes` is the mask of the lanes that make the call together.

// Calls `move` on the bits of a value as a u32 or a u64, the types that warps exchange.
template <class T, class Move>
PLAIT_FUNCTION T plait_move(T value, Move move) {
  if constexpr (sizeof(T) == 8) return plait_bits<T>(move(plait_bits<u64>(value)));
  else if constexpr (sizeof(T) == 4) return plait_bits<T>(move(plait_bits<u32>(value)));
  else return T(move(u32(value)));
}

#define PLAIT_SHUFFLE(name, function)                                                  \
  template <class T>                                                                   \
  PLAIT_FUNCTION T name(u32 lanes, T value, u32 other) {                               \
    return plait_move(value, [=](auto bits) { return function(lanes, bits, other); }); \
  }
PLAIT_SHUFFLE(plait_shuffle, __shfl_sync)
PLAIT_SHUFFLE(plait_shuffle_xor, __shfl_xor_sync)
PLAIT_SHUFFLE(plait_shuffle_up, __shfl_up_sync)
PLAIT_SHUFFLE(plait_shuffle_down, __shfl_down_sync)

// The lanes whose value has the same bits.
template <class T>
PLAIT_FUNCTION u32 plait_match(u32 lanes, T value) {
  if constexpr (sizeof(T) == 8) return __match_any_sync(lanes, plait_bits<u64>(value));
  else if constexpr (sizeof(T) == 4) return __match_any_sync(lanes, plait_bits<u32>(value));
  else return __match_any_sync(lanes, u32(value));
}
template <class T, int N>
PLAIT_FUNCTION u32 plait_match(u32 lanes, plait_vector<T, N> value) {
  u32 same = lanes;
  for (int part = 0; part < N; ++part) same &= plait_match(lanes, value.at[part]);
  return same;
}

// Combines the values of `members`, which each lane chooses for itself, from the lowest lane up.
template <class T, class Combine>
PLAIT_FUNCTION T plait_gather(u32 lanes, u32 members, T value, T identity, Combine combine) {
  T total = identity;
  members &= lanes;
  // With a known mask NVRTC would unroll this, and take minutes for a kernel with many.
#pragma unroll 1
  for (u32 left = lanes; left != 0; left &= left - 1) {
    const u32 lane = plait_lowest_bit(left);
    const T other = plait_shuffle(lanes, value, lane);
    if ((members >> lane & 1) == 0) continue;
    total = lane == plait_lowest_bit(members) ? other : combine(total, other);
  }
  return total;
}

// Over each aligned run of `Cluster` lanes.
template <u32 Cluster, class T, class Combine>
PLAIT_FUNCTION T plait_reduce(u32 lanes, T value, Combine combine) {
  if (lanes != ~0u) {
    const u32 members = ~0u >> (32 - Cluster) << (plait_lane() & ~(Cluster - 1));
    return plait_gather(lanes, members, value, value, combine);
  }
#pragma unroll
  for (u32 distance = 1; distance < Cluster; distance *= 2) {
    value = combine(value, plait_shuffle_xor(~0u, value, distance));
  }
  return value;
}

#if __CUDA_ARCH__ >= 800
#define plait_reduce_word(function, T, lanes, value, ...) u32(function(lanes, T(value)))
#else
#define plait_reduce_word(function, T, lanes, value, ...) plait_reduce<32>(lanes, value, __VA_ARGS__)
#endif

template <bool Inclusive, class T, class Combine>
PLAIT_FUNCTION T plait_scan(u32 lanes, T value, T identity, Combine combine) {
  const u32 own = plait_lane();
  if (lanes != ~0u) {
    return plait_gather(lanes, ((Inclusive ? 2u : 1u) << own) - 1, value, identity, combine);
  }
#pragma unroll
  for (u32 distance = 1; distance < 32; distance *= 2) {
    const T before = plait_shuffle_up(~0u, value, distance);
    if (own >= distance) value = combine(before, value);
  }
  if (Inclusive) return value;
  const T before = plait_shuffle_up(~0u, value, 1);
  return own == 0 ? identity : before;
}
