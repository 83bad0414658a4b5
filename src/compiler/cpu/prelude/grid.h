// What the loops over lanes are made of: the walk over the grid, storage, and indexing.

// hal::GridHeader. The runtime applies indirect counts beforehand, and never splits a host grid.
struct PlaitHeader {
  uint3 threads;
  uint3 first_group;
  ulonglong indirect;
};

// Visits the groups [first, last) of a grid whose groups are X by Y by Z threads.
template <uint X, uint Y, uint Z>
struct PlaitGroups {
  uint3 threads;
  uint3 counts;
  uint3 group;
  ulonglong left;

  PLAIT_INLINE PlaitGroups(const char* block, ulonglong first, ulonglong last)
      : threads(plait_load<PlaitHeader>(block).threads),
        counts{(threads.x - 1) / X + 1, (threads.y - 1) / Y + 1, (threads.z - 1) / Z + 1},
        group{uint(first), 0, 0},
        left(last - first) {
    if (left == 0 || first < counts.x) return;
    const ulonglong row = first / counts.x;
    group = {uint(first % counts.x), uint(row % counts.y), uint(row / counts.y)};
  }
  // Moves on by `groups`, which reach no further than the end of the row.
  PLAIT_INLINE void advance(uint groups) {
    left -= groups;
    if ((group.x += groups) < counts.x) return;
    group.x = 0;
    if (++group.y < counts.y) return;
    group.y = 0;
    ++group.z;
  }
  // How many of the next groups lie in one row, up to `most`.
  PLAIT_INLINE uint run(uint most) const {
    return plait_min(ulonglong(plait_min(most, counts.x - group.x)), left);
  }
  PLAIT_INLINE uint3 start() const { return group * uint3{X, Y, Z}; }
  // The threads of the next `groups` groups that are inside the grid.
  PLAIT_INLINE uint3 extent(uint groups) const {
    return plait_min(threads - start(), uint3{groups * X, Y, Z});
  }
};

extern "C" void* aligned_alloc(size_t, size_t);
extern "C" void free(void*);
extern "C" int dprintf(int, const char*, ...);

// An uninitialised T, on the stack unless it is large.
template <class T, bool Large = (sizeof(T) > 32768)>
struct PlaitStorage {
  alignas(64) T value;
  PLAIT_INLINE T& operator*() { return value; }
};
template <class T>
struct PlaitStorage<T, true> {
  T* value = (T*)aligned_alloc(64, (sizeof(T) + 63) / 64 * 64);
  PLAIT_INLINE ~PlaitStorage() { free(value); }
  PLAIT_INLINE T& operator*() {
    if (value != nullptr) return *value;
    dprintf(2, "plait: a kernel could not get %zu bytes for its variables\n", sizeof(T));
    __builtin_abort();
  }
};

// Where lanes part ways, `waiting` has for each the label at which it resumes, or 0 if it is
// active. Makes those that wait for `label` active, and says whether any lane now is.
template <size_t Lanes>
PLAIT_INLINE bool plait_resume(uint (&waiting)[Lanes], uint label) {
  uint active = 0;
  for (uint& lane : waiting) {
    lane = lane == label ? 0 : lane;
    active |= lane == 0;
  }
  return active != 0;
}

// A lane past the edge of the grid waits for ever.
PLAIT_INLINE uint plait_outside(uint lane, uint3 size, uint3 extent) {
  const uint row = lane / size.x;
  return lane % size.x < extent.x && row % size.y < extent.y && row / size.y < extent.z ? 0 : ~0U;
}

template <class T, class Index>
PLAIT_INLINE T* plait_element(T* data, Index index) {
  return data + index;
}
template <class T, class Index>
PLAIT_INLINE T* plait_input(T* data, Index index) {
  return data + index;
}

template <class Index>
PLAIT_INLINE longlong plait_axis(Index index) {
  return index;
}
// A tensor's innermost stride.
template <bool General>
PLAIT_INLINE longlong plait_stride(const char* place) {
  return General ? plait_load<longlong>(place) : 1;
}

// A 32-bit index may wrap from one lane to the next, so a compiler cannot load a row of lanes as
// one vector. But where `index` equals `origin + step` modulo 2^32, and the step is within the
// margin, the origin can be widened once for the row. One that is just below 2^32 is taken to be
// negative, which is right unless the buffer has that many elements: then General is set.
constexpr uint kPlaitMargin = 1 << 21;
constexpr ulonglong kPlaitHugeCount = (1ULL << 32) - 2 * kPlaitMargin;

template <bool General, class Index>
PLAIT_INLINE longlong plait_along(Index index, uint origin, longlong step) {
  return General ? longlong(index) : longlong(origin + kPlaitMargin) - kPlaitMargin + step;
}

// What only follows a call of this is compiled for size, which is quick.
__attribute__((cold, noinline)) inline void plait_rarely() { __asm__ volatile(""); }
