// Subgroup operations. `lanes` is the mask of the lanes that make the call together.

PLAIT_FUNCTION plait_lanes plait_native_lanes_of(plait_vector<u32, 4> votes) {
  return plait_lanes(votes.at[0] | u64(votes.at[1]) << 32);
}
PLAIT_FUNCTION plait_vector<u32, 4> plait_votes_of(plait_lanes lanes) {
  return {{u32(lanes), u32(u64(lanes) >> 32), 0, 0}};
}

// Calls `move` on the bits of a value as a u32 or a u64, the types that warps exchange.
template <class T, class Move>
PLAIT_FUNCTION T plait_move(T value, Move move) {
  if constexpr (sizeof(T) == 8) return plait_bits<T>(move(plait_bits<u64>(value)));
  else if constexpr (sizeof(T) == 4) return plait_bits<T>(move(plait_bits<u32>(value)));
  else return T(move(u32(value)));
}

#define PLAIT_SHUFFLE(name, function)                                                  \
  template <class T>                                                                   \
  PLAIT_FUNCTION T name(plait_lanes lanes, T value, u32 other) {                               \
    return plait_move(value, [=](auto bits) { return function(lanes, bits, other); }); \
  }
PLAIT_SHUFFLE(plait_shuffle, __shfl_sync)
PLAIT_SHUFFLE(plait_shuffle_xor, __shfl_xor_sync)
PLAIT_SHUFFLE(plait_shuffle_up, __shfl_up_sync)
PLAIT_SHUFFLE(plait_shuffle_down, __shfl_down_sync)

// The lanes whose value has the same bits.
template <class T>
PLAIT_FUNCTION plait_lanes plait_match(plait_lanes lanes, T value) {
  if constexpr (sizeof(T) == 8) return __match_any_sync(lanes, plait_bits<u64>(value));
  else if constexpr (sizeof(T) == 4) return __match_any_sync(lanes, plait_bits<u32>(value));
  else return __match_any_sync(lanes, u32(value));
}
template <class T, int N>
PLAIT_FUNCTION plait_lanes plait_match(plait_lanes lanes, plait_vector<T, N> value) {
  plait_lanes same = lanes;
  for (int part = 0; part < N; ++part) same &= plait_match(lanes, value.at[part]);
  return same;
}

// Combines the values of `members`, which each lane chooses for itself, from the lowest lane up.
template <class T, class Combine>
PLAIT_FUNCTION T plait_gather(plait_lanes lanes, plait_lanes members, T value, T identity, Combine combine) {
  T total = identity;
  members &= lanes;
  // With a known mask NVRTC would unroll this, and take minutes for a kernel with many.
#pragma unroll 1
  for (plait_lanes left = lanes; left != 0; left &= left - 1) {
    const u32 lane = plait_lowest_bit(left);
    const T other = plait_shuffle(lanes, value, lane);
    if ((members >> lane & 1) == 0) continue;
    total = lane == plait_lowest_bit(members) ? other : combine(total, other);
  }
  return total;
}

// Over each aligned run of `Most` lanes, or over the subgroup if that is smaller.
template <u32 Most, class T, class Combine>
PLAIT_FUNCTION T plait_reduce(plait_lanes lanes, T value, Combine combine) {
  constexpr u32 Cluster = Most < PLAIT_WAVE ? Most : PLAIT_WAVE;
  if (lanes != plait_all_lanes) {
    const plait_lanes members = plait_all_lanes >> (PLAIT_WAVE - Cluster) << (plait_lane() & ~(Cluster - 1));
    return plait_gather(lanes, members, value, value, combine);
  }
#pragma unroll
  for (u32 distance = 1; distance < Cluster; distance *= 2) {
    value = combine(value, plait_shuffle_xor(plait_all_lanes, value, distance));
  }
  return value;
}

#if __CUDA_ARCH__ >= 800
#define plait_reduce_word(function, T, lanes, value, ...) u32(function(lanes, T(value)))
#else
#define plait_reduce_word(function, T, lanes, value, ...) plait_reduce<64>(lanes, value, __VA_ARGS__)
#endif

template <bool Inclusive, class T, class Combine>
PLAIT_FUNCTION T plait_scan(plait_lanes lanes, T value, T identity, Combine combine) {
  const u32 own = plait_lane();
  if (lanes != plait_all_lanes) {
    return plait_gather(lanes, (plait_lanes(Inclusive ? 2 : 1) << own) - 1, value, identity, combine);
  }
#pragma unroll
  for (u32 distance = 1; distance < PLAIT_WAVE; distance *= 2) {
    const T before = plait_shuffle_up(plait_all_lanes, value, distance);
    if (own >= distance) value = combine(before, value);
  }
  if (Inclusive) return value;
  const T before = plait_shuffle_up(plait_all_lanes, value, 1);
  return own == 0 ? identity : before;
}
