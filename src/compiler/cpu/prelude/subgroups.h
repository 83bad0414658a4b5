// Subgroup operations, on 32 neighbouring lanes. Each takes two loops over the group: in the first
// every active lane offers its value, and in the second each works out its own result.

using WarpMask = uint;
constexpr uint warpSize = 32;

#define _getLaneId() uint(plait_lane % warpSize)
#define _getLaneLtMask() ((1U << _getLaneId()) - 1)
#define __popc __builtin_popcount
#define _popc __builtin_popcount

PLAIT_INLINE uint4 plait_ballot(uint mask) { return {mask, 0, 0, 0}; }

// The T whose every component is `value`.
template <class T>
PLAIT_INLINE T plait_filled(T, int value) {
  return T(value);
}
template <class T, int N>
PLAIT_INLINE Vector<T, N> plait_filled(Vector<T, N>, int value) {
  return plait_vector<T, N>(value);
}
template <class T, int Rows, int N>
PLAIT_INLINE Matrix<T, Rows, N> plait_filled(Matrix<T, Rows, N>, int value) {
  return makeMatrix<T, Rows, N>(value);
}

template <class T>
PLAIT_INLINE bool plait_equal(T a, T b) {
  return a == b;
}
template <class T, int N>
PLAIT_INLINE bool plait_equal(Vector<T, N> a, Vector<T, N> b) {
  bool equal = true;
  for (int i = 0; i < N; ++i) equal &= _slang_vector_get_element(a == b, i);
  return equal;
}
template <class T, int Rows, int N>
PLAIT_INLINE bool plait_equal(Matrix<T, Rows, N> a, Matrix<T, Rows, N> b) {
  bool equal = true;
  for (int i = 0; i < Rows; ++i) equal &= plait_equal(a[i], b[i]);
  return equal;
}

template <uint Lanes>
class PlaitWave {
 public:
  template <class T>
  PLAIT_INLINE void offer(size_t lane, T value) {
    ((T*)offered_)[lane] = value;
  }
  // Runs between the two loops. Without `waiting`, every lane is active.
  __attribute__((noinline)) void count(const uint* waiting) {
    for (uint first = 0; first < Lanes; first += warpSize) {
      const uint size = plait_min(warpSize, Lanes - first);
      uint mask = ~0U >> (warpSize - size);
      for (size_t i = 0; waiting != nullptr && i < size; ++i) {
        mask ^= uint(waiting[first + i] != 0) << uint(i);
      }
      active_[first / warpSize] = mask;
    }
    key_ = ~0ULL;
  }
  PLAIT_INLINE uint active(size_t lane) const { return active_[lane / warpSize]; }

#define PLAIT_FOLD(name, identity, combined)                                       \
  template <class T>                                                               \
  PLAIT_INLINE T _wave##name(size_t lane, uint mask, T mine) {                     \
    return fold(lane, mask, ~0U, mine, [](T a, T b) -> T { return combined; });    \
  }                                                                                \
  template <class T>                                                               \
  PLAIT_INLINE T _wavePrefixInclusive##name(size_t lane, uint mask, T mine) {      \
    const uint upto = (2U << lane % warpSize) - 1;                                 \
    return fold(lane, mask, upto, mine, [](T a, T b) -> T { return combined; });   \
  }                                                                                \
  template <class T>                                                               \
  PLAIT_INLINE T _wavePrefix##name(size_t lane, uint mask, T mine) {               \
    const uint below = (1U << lane % warpSize) - 1;                                \
    const T empty = plait_filled(mine, identity);                                  \
    return fold(lane, mask, below, empty, [](T a, T b) -> T { return combined; }); \
  }
  PLAIT_FOLD(Sum, 0, a + b)
  PLAIT_FOLD(Product, 1, (a * b))
  PLAIT_FOLD(And, -1, (a & b))
  PLAIT_FOLD(Or, 0, a | b)
  PLAIT_FOLD(Xor, 0, a ^ b)
  // Slang never asks for these two's plain prefix, which has no such identity.
  PLAIT_FOLD(Min, 0, plait_min(a, b))
  PLAIT_FOLD(Max, 0, plait_max(a, b))

  // A lane that is not active has no value to read; the reader gets its own.
  template <class T>
  PLAIT_INLINE T _waveShuffle(size_t lane, uint, T mine, uint from) const {
    return active(lane) >> from % warpSize & 1 ? values<T>(lane)[from % warpSize] : mine;
  }
  template <class T>
  PLAIT_INLINE T __shfl_sync(size_t lane, uint mask, T mine, uint from) const {
    return _waveShuffle(lane, mask, mine, from);
  }
  template <class T>
  PLAIT_INLINE T _waveReadFirst(size_t lane, uint mask, T mine) const {
    return _waveShuffle(lane, mask, mine, __builtin_ctz((mask & active(lane)) | 1U << 31));
  }
  template <class T>
  PLAIT_INLINE T _slang_waveRotate(size_t lane, T mine, uint by) const {
    return _waveShuffle(lane, ~0U, mine, lane + by);
  }
  template <class T>
  PLAIT_INLINE T _slang_waveClusteredRotate(size_t lane, T mine, uint by, uint size) const {
    return _waveShuffle(lane, ~0U, mine, (lane & ~(size - 1)) | ((lane + by) & (size - 1)));
  }

  template <class T>
  PLAIT_INLINE uint4 _waveMatch(size_t lane, uint mask, T mine) const {
    return plait_ballot(matching(lane, mask, mine));
  }
  template <class T>
  PLAIT_INLINE bool _waveAllEqual(size_t lane, uint mask, T mine) {
    if (is_new(lane, mask)) folded_ = matching(lane, mask, mine) == (mask & active(lane));
    return folded_;
  }
  PLAIT_INLINE uint __ballot_sync(size_t lane, uint mask, bool) {
    if (is_new(lane, mask)) folded_ = matching(lane, mask, true);
    return folded_;
  }
  PLAIT_INLINE bool __any_sync(size_t lane, uint mask, bool mine) {
    return __ballot_sync(lane, mask, mine) != 0;
  }
  PLAIT_INLINE bool __all_sync(size_t lane, uint mask, bool mine) {
    return __ballot_sync(lane, mask, mine) == (mask & active(lane));
  }
  PLAIT_INLINE bool _slang_quadAny(size_t lane, bool mine) {
    return __any_sync(lane, 15U << (lane & 28), mine);
  }
  PLAIT_INLINE bool _slang_quadAll(size_t lane, bool mine) {
    return __all_sync(lane, 15U << (lane & 28), mine);
  }

 private:
  static constexpr size_t kLargest = sizeof(Matrix<double, 4, 4>);

  template <class T>
  PLAIT_INLINE const T* values(size_t lane) const {
    return (const T*)offered_ + lane / warpSize * warpSize;
  }

  // Lanes ask in order, so one that has the subgroup and the mask of the last continues its work.
  PLAIT_INLINE bool is_new(size_t lane, uint mask) {
    const ulonglong key = ulonglong(lane / warpSize) << 32 | mask;
    if (key == key_) return false;
    key_ = key;
    return true;
  }

  template <class T>
  __attribute__((noinline)) uint matching(size_t lane, uint mask, T value) const {
    uint found = 0;
    for (uint rest = mask & active(lane); rest != 0; rest &= rest - 1) {
      if (plait_equal(values<T>(lane)[__builtin_ctz(rest)], value)) found |= rest & -rest;
    }
    return found;
  }

  template <class T, class Combine>
  PLAIT_INLINE T fold(size_t lane, uint mask, uint range, T empty, Combine combine) {
    if (is_new(lane, mask)) folded_ = 0;
    const uint rest = mask & active(lane) & range & ~folded_;
    if (rest != 0) fold_in(values<T>(lane), rest, combine);
    return folded_ == 0 ? empty : *(T*)total_;
  }
  template <class T, class Combine>
  __attribute__((noinline)) void fold_in(const T* offered, uint rest, Combine combine) {
    T total = offered[__builtin_ctz(rest)];
    if (folded_ != 0) total = combine(*(T*)total_, total);
    folded_ |= rest;
    while ((rest &= rest - 1) != 0) total = combine(total, offered[__builtin_ctz(rest)]);
    *(T*)total_ = total;
  }

  alignas(64) char offered_[Lanes * kLargest];
  alignas(8) char total_[kLargest];
  uint active_[(Lanes + warpSize - 1) / warpSize];
  ulonglong key_;
  uint folded_;  // The lanes that are in total_, or the answer of a vote.
};
