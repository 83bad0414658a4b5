// What the loops over lanes are made of: the walk over the grid, storage, and masks.

// Visits the groups [first, last) of a grid whose groups are X by Y by Z threads. The runtime
// applies indirect counts beforehand, and never splits a host grid.
template <u32 X, u32 Y, u32 Z>
struct PlaitGroups {
  u32 threads[3];
  u32 counts[3];
  u32 group[3];
  u64 left;

  PLAIT_FUNCTION PlaitGroups(address block, u64 first, u64 last)
      : threads{plait_load<u32>(block), plait_load<u32>(block + 4), plait_load<u32>(block + 8)},
        counts{(threads[0] - 1) / X + 1, (threads[1] - 1) / Y + 1, (threads[2] - 1) / Z + 1},
        group{u32(first), 0, 0},
        left(last - first) {
    if (left == 0 || first < counts[0]) return;
    const u64 row = first / counts[0];
    group[0] = u32(first % counts[0]);
    group[1] = u32(row % counts[1]);
    group[2] = u32(row / counts[1]);
  }
  // Moves on by `groups`, which reach no further than the end of the row.
  PLAIT_FUNCTION void advance(u32 groups) {
    left -= groups;
    if ((group[0] += groups) < counts[0]) return;
    group[0] = 0;
    if (++group[1] < counts[1]) return;
    group[1] = 0;
    ++group[2];
  }
  // How many of the next groups lie in one row, up to `most`.
  PLAIT_FUNCTION u32 run(u32 most) const {
    return u32(plait_min(u64(plait_min(most, counts[0] - group[0])), left));
  }
  static PLAIT_FUNCTION u32 size(int axis) { return axis == 0 ? X : axis == 1 ? Y : Z; }
  PLAIT_FUNCTION u32 start(int axis) const { return group[axis] * size(axis); }
  // The threads of the next `groups` groups that are inside the grid.
  PLAIT_FUNCTION u32 extent(int axis, u32 groups) const {
    return plait_min(threads[axis] - start(axis), groups * size(axis));
  }
  static PLAIT_FUNCTION bool is_inside(u32 lane, u32 x_end, u32 y_end, u32 z_end) {
    return (lane % X < x_end) & (lane / X % Y < y_end) & (lane / X / Y < z_end);
  }
};

extern "C" void* aligned_alloc(__SIZE_TYPE__, __SIZE_TYPE__);
extern "C" void free(void*);
extern "C" int dprintf(int, const char*, ...);

// An uninitialised T, on the stack unless it is large.
template <class T, bool Large = (sizeof(T) > 32768)>
struct PlaitStorage {
  alignas(64) T value;
  PLAIT_FUNCTION T& operator*() { return value; }
};
template <class T>
struct PlaitStorage<T, true> {
  T* value = (T*)aligned_alloc(64, (sizeof(T) + 63) / 64 * 64);
  PLAIT_FUNCTION ~PlaitStorage() { free(value); }
  PLAIT_FUNCTION T& operator*() {
    if (value != nullptr) return *value;
    dprintf(2, "plait: a kernel could not get %zu bytes for its variables\n", sizeof(T));
    __builtin_abort();
  }
};

// Where lanes part ways, `waiting` has for each the label at which it resumes, or 0 if it is
// active. Makes those that wait for `label` active, and says whether any lane now is.
template <u32 Lanes>
PLAIT_FUNCTION bool plait_resume(u32 (&waiting)[Lanes], u32 label) {
  u32 active = 0;
  for (u32& lane : waiting) {
    lane = lane == label ? 0 : lane;
    active |= lane == 0;
  }
  return active != 0;
}

// What only follows a call of this is compiled for size, which is quick.
__attribute__((cold, noinline)) inline void plait_rarely() { __asm__ volatile(""); }
