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

// Holds a range of groups, and perhaps others.
struct PlaitBox {
  u32 first[3], last[3], counts[3];
};

// Runs the groups [from, to) by `usual` where `fits` holds for a box around them, and the others by
// `checked`. Ranges halve until one fits, and double while they keep the same answer.
template <u32 X, u32 Y, u32 Z, class Fits, class Usual, class Checked>
PLAIT_FUNCTION void plait_split(address block, u64 from, u64 to, Fits fits, Usual usual,
                                Checked checked) {
  for (u64 size = to - from, failed = 1; from < to;) {
    size = plait_min(size, to - from);
    const PlaitGroups<X, Y, Z> a(block, from, to), b(block, from + size - 1, to);
    const bool plane = a.group[2] == b.group[2], row = plane && a.group[1] == b.group[1];
    if (fits(PlaitBox{
            {row ? a.group[0] : 0, plane ? a.group[1] : 0, a.group[2]},
            {row ? b.group[0] : a.counts[0] - 1, plane ? b.group[1] : a.counts[1] - 1, b.group[2]},
            {a.counts[0], a.counts[1], a.counts[2]}})) {
      usual(block, from, from + size);
      from += size;
      size *= 2;
      failed = 1;
    } else if (size > 1) {
      size /= 2;
    } else {
      const u64 end = from + plait_min(failed / 4 + 1, to - from);
      checked(block, from, end);
      failed += end - from;
      from = end;
    }
  }
}

// An index that was outside, and the number of the place in the code. That is zero if there is
// none.
struct PlaitNote {
  u32 site, low, high;
  PLAIT_FUNCTION u64 index() const { return u64(high) << 32 | low; }
};

// The runtime sets it when it loads the kernel, and fails the list once it has been called.
extern "C" {
PLAIT_EXPORT void (*plait_on_no_memory)(__SIZE_TYPE__ bytes);
}

// An uninitialised T, on the stack unless it is large.
template <class T, bool Large = (sizeof(T) > 32768)>
struct PlaitStorage {
  alignas(64) T value;
  PLAIT_FUNCTION bool is_there() const { return true; }
  PLAIT_FUNCTION T& operator*() { return value; }
};
template <class T>
struct PlaitStorage<T, true> {
  T* value = (T*)aligned_alloc(64, (sizeof(T) + 63) / 64 * 64);
  PLAIT_FUNCTION ~PlaitStorage() { free(value); }
  PLAIT_FUNCTION bool is_there() const {
    if (value == nullptr) plait_on_no_memory(sizeof(T));
    return value != nullptr;
  }
  PLAIT_FUNCTION T& operator*() { return *value; }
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
