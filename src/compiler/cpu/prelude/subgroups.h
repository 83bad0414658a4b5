// Subgroup operations, on 32 neighbouring lanes. In one loop over the group every active lane
// offers a value and a word. Then the group works out all results, which the lanes take in the next
// loop.

template <u32 Lanes>
class PlaitWave {
 public:
  template <class T>
  PLAIT_FUNCTION void offer(u64 lane, T value, u32 word) {
    ((T*)values_)[lane] = value;
    words_[lane] = word;
  }
  template <class T>
  PLAIT_FUNCTION T result(u64 lane) const {
    return ((const T*)results_)[lane];
  }

  // Without `waiting`, every lane is active.

  template <class T>
  __attribute__((noinline)) void ballot(const u32* waiting, T) {
    each<T, u32>(waiting, [](u32 active, const T* values, const u32*, u32* results) {
      const u32 found = matching(active, values, true);
      for (u32 lane = 0; lane < 32; ++lane) results[lane] = found;
    });
  }

  template <class T>
  __attribute__((noinline)) void match(const u32* waiting, T) {
    each<T, u32>(waiting, [](u32 active, const T* values, const u32*, u32* results) {
      while (active != 0) {
        // A NaN equals nothing, and is in a set by itself.
        u32 found = matching(active, values, values[__builtin_ctz(active)]) | (active & -active);
        active &= ~found;
        for (u32 rest = found; rest != 0; rest &= rest - 1) results[__builtin_ctz(rest)] = found;
      }
    });
  }

  // A lane that is not active has no value to read; the reader gets its own.
  template <class T>
  __attribute__((noinline)) void shuffle(const u32* waiting, T) {
    each<T, T>(waiting, [](u32 active, const T* values, const u32* sources, T* results) {
      for (u32 rest = active; rest != 0; rest &= rest - 1) {
        const u32 lane = __builtin_ctz(rest), source = sources[lane] % 32;
        results[lane] = values[active >> source & 1 ? source : lane];
      }
    });
  }

  // Values combine in the order of their lanes, so a lane whose set continues that of the lane
  // before it continues its total.
  template <class T, T (*Combine)(T, T)>
  __attribute__((noinline)) void fold(const u32* waiting, T identity) {
    each<T, T>(waiting, [=](u32 active, const T* values, const u32* sets, T* results) {
      T total = identity;
      u32 done = 0;
      for (u32 rest = active; rest != 0; rest &= rest - 1) {
        const u32 lane = __builtin_ctz(rest), set = sets[lane] & active;
        u32 more = set & ~done;
        if ((set & ((more & -more) - 1)) != done) total = identity, done = 0, more = set;
        for (; more != 0; more &= more - 1) {
          const T value = values[__builtin_ctz(more)];
          total = done == 0 ? value : Combine(total, value);
          done = set;
        }
        results[lane] = total;
      }
    });
  }

 private:
  static constexpr u32 kRoom = (Lanes + 31) / 32 * 32;

  template <class T, class Result, class Work>
  PLAIT_FUNCTION void each(const u32* waiting, Work work) {
    for (u32 first = 0; first < Lanes; first += 32) {
      const u32 size = plait_min(32u, Lanes - first);
      u32 active = ~0u >> (32 - size);
      for (u32 lane = 0; waiting != nullptr && lane < size; ++lane) {
        active ^= u32(waiting[u64(first) + lane] != 0) << lane;
      }
      work(active, (const T*)values_ + first, words_ + first, (Result*)results_ + first);
    }
  }

  template <class T>
  static PLAIT_FUNCTION u32 matching(u32 lanes, const T* values, T value) {
    u32 found = 0;
    for (; lanes != 0; lanes &= lanes - 1) {
      found |= values[__builtin_ctz(lanes)] == value ? lanes & -lanes : 0;
    }
    return found;
  }

  u64 values_[kRoom];
  u64 results_[kRoom];
  u32 words_[kRoom];
};
