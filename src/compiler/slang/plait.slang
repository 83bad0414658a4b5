// `import plait;` gives kernels strided views.
module plait;

import plait_target;

/// Extents, strides and offsets. It is int64_t, or int where the target has nothing wider.
public typealias TensorIndex = PlaitIndex;

// Makes a TensorIndex of the index along one axis. A target may define it to see each such index.
#ifndef PLAIT_AXIS
#define PLAIT_AXIS widen
#endif

// Has Slang evaluate an index where it stands; see subscripts.hpp.
#ifndef PLAIT_KEEP
#define PLAIT_KEEP(index) index
#endif

// In checked mode each index is compared with its extent, and the buffer is told if one is outside.
#ifdef PLAIT_CHECKED
#define PLAIT_OFFSET(offset_of, inside)                                                            \
  (plait_watch.parameter == 0 || inside(plait_watch, plait_extents, indices)                       \
       ? offset_of(plait_strides, indices)                                                         \
       : kPlaitOutside)
#define PLAIT_WATCH(Buffer)                                                                        \
  PlaitWatch plait_watch = PlaitWatch();                                                           \
  [ForceInline] public __init(Buffer<T> data, TensorIndex extents[N], TensorIndex strides[N],      \
                              PlaitWatch watch) {                                                  \
    plait_data = data;                                                                             \
    plait_extents = extents;                                                                       \
    plait_strides = strides;                                                                       \
    plait_watch = watch;                                                                           \
  }
#else
#define PLAIT_OFFSET(offset_of, inside) offset_of(plait_strides, indices)
#define PLAIT_WATCH(Buffer)
#endif

// A ref accessor has to return the address under the value's type; see pointer_buffers.slang.
__intrinsic_op(0) T place<T>(__ref T element);

#define PLAIT_TENSOR(Buffer, ACCESSORS)                                                            \
  public Buffer<T> plait_data;                                                                     \
  public TensorIndex plait_extents[N];                                                             \
  public TensorIndex plait_strides[N];                                                             \
  PLAIT_WATCH(Buffer)                                                                              \
                                                                                                   \
  [ForceInline] public __init(Buffer<T> data, TensorIndex extents[N], TensorIndex strides[N]) {    \
    plait_data = data;                                                                             \
    plait_extents = extents;                                                                       \
    plait_strides = strides;                                                                       \
  }                                                                                                \
  [ForceInline] public TensorIndex extent(int axis) { return plait_extents[axis]; }                \
  [ForceInline] public TensorIndex stride(int axis) { return plait_strides[axis]; }                \
  [ForceInline] public TensorIndex count() {                                                       \
    TensorIndex product = 1;                                                                       \
    [ForceUnroll] for (int axis = 0; axis < N; ++axis) product *= plait_extents[axis];             \
    return product;                                                                                \
  }                                                                                                \
  [ForceInline] public TensorIndex[N] unravel<I : __BuiltinIntegerType>(I flat) {                  \
    return unravel_in<N>(widen(flat), plait_extents);                                              \
  }                                                                                                \
                                                                                                   \
  public __subscript<each I : __BuiltinIntegerType>(expand each I indices) -> T {                  \
    ACCESSORS(PLAIT_OFFSET(offset_of_each, each_inside))                                           \
  }                                                                                                \
  public __subscript<I : __BuiltinIntegerType>(vector<I, N> indices) -> T {                        \
    ACCESSORS(PLAIT_OFFSET(offset_of_lanes, lanes_inside))                                         \
  }                                                                                                \
  public __subscript<I : __BuiltinIntegerType>(I indices[N]) -> T {                                \
    ACCESSORS(PLAIT_OFFSET(offset_of_array, array_inside))                                         \
  }

#define PLAIT_READ(offset) [ForceInline] get { return plait_data[PLAIT_KEEP(offset)]; }
#define PLAIT_WRITE(offset)                                                                        \
  [__unsafeForceInlineEarly] [nonmutating] ref { return place<T>(plait_data[PLAIT_KEEP(offset)]); }

/// A read-only view of rank N with any strides. Index it as t[i, j], by a vector or by an array.
public struct Tensor<T, let N : int> { PLAIT_TENSOR(StructuredBuffer, PLAIT_READ) }

/// The same, and writable.
public struct RWTensor<T, let N : int> { PLAIT_TENSOR(RWStructuredBuffer, PLAIT_WRITE) }

[ForceInline]
TensorIndex widen<I : __BuiltinIntegerType>(I index) { return __intCast<TensorIndex>(index); }

[ForceInline]
void advance<let N : int, I : __BuiltinIntegerType>(inout TensorIndex offset, inout int axis,
                                                 TensorIndex strides[N], I index) {
  offset += PLAIT_AXIS(index) * strides[axis++];
}

[ForceInline]
TensorIndex offset_of_each<let N : int, each I : __BuiltinIntegerType>(TensorIndex strides[N],
                                                                       expand each I indices) {
  static_assert(countof(I) == N, "a tensor takes one index for each of its dimensions");
  TensorIndex offset = 0;
  int axis = 0;
  expand advance(offset, axis, strides, each indices);
  return offset;
}

[ForceInline]
TensorIndex offset_of_lanes<let N : int, I : __BuiltinIntegerType>(TensorIndex strides[N],
                                                                   vector<I, N> indices) {
  TensorIndex offset = 0;
  [ForceUnroll] for (int i = 0; i < N; ++i) offset += PLAIT_AXIS(indices[i]) * strides[i];
  return offset;
}

[ForceInline]
TensorIndex offset_of_array<let N : int, I : __BuiltinIntegerType>(TensorIndex strides[N],
                                                                   I indices[N]) {
  TensorIndex offset = 0;
  [ForceUnroll] for (int i = 0; i < N; ++i) offset += PLAIT_AXIS(indices[i]) * strides[i];
  return offset;
}

#ifdef PLAIT_CHECKED
[ForceInline]
void check_next<let N : int, I : __BuiltinIntegerType>(inout bool inside, inout int axis,
                                                    PlaitWatch watch, TensorIndex extents[N], I index) {
  inside = inside && watch.admits_along(axis, index, extents[axis]);
  ++axis;
}

[ForceInline]
bool each_inside<let N : int, each I : __BuiltinIntegerType>(PlaitWatch watch, TensorIndex extents[N],
                                                             expand each I indices) {
  bool inside = true;
  int axis = 0;
  expand check_next(inside, axis, watch, extents, each indices);
  return inside;
}

#define PLAIT_ALL_INSIDE(Name, INDICES)                                                            \
  [ForceInline] bool Name<let N : int, I : __BuiltinIntegerType>(PlaitWatch watch,                 \
                                                                 TensorIndex extents[N], INDICES) { \
    bool inside = true;                                                                            \
    int axis = 0;                                                                                  \
    [ForceUnroll] for (int i = 0; i < N; ++i) check_next(inside, axis, watch, extents, indices[i]); \
    return inside;                                                                                 \
  }
#define PLAIT_LANES vector<I, N> indices
PLAIT_ALL_INSIDE(lanes_inside, PLAIT_LANES)
PLAIT_ALL_INSIDE(array_inside, I indices[N])
#endif

// The indices of the element that is number `flat` when the last axis runs fastest.
[ForceInline]
TensorIndex[N] unravel_in<let N : int>(TensorIndex flat, TensorIndex extents[N]) {
  TensorIndex indices[N];
  [ForceUnroll] for (int axis = N - 1; axis > 0; --axis) {
    let outer = flat / extents[axis];
    indices[axis] = flat - outer * extents[axis];
    flat = outer;
  }
  indices[0] = flat;
  return indices;
}
