// `import plait;` gives kernels strided views.
module plait;

/// Extents, strides and offsets. It is int64_t, or int where the target has nothing wider.
#ifdef PLAIT_WORDS
public typealias TensorIndex = int;
#else
public typealias TensorIndex = int64_t;
#endif

// Slang lowers `return x` in a ref accessor to the value of x, where its caller expects the address.
// Intrinsic 0 is the identity, so this hands the address over under the value's type.
__intrinsic_op(0) T place<T>(__ref T element);

// The compiler knows a tensor by its name and its first field. The two arrays are laid out as in the
// argument block.
#define PLAIT_TENSOR(Buffer, ACCESSORS)                                                            \
  Buffer<T> plait_data;                                                                            \
  int64_t plait_extents[N];                                                                        \
  int64_t plait_strides[N];                                                                        \
                                                                                                   \
  [ForceInline] public TensorIndex extent(int axis) { return TensorIndex(plait_extents[axis]); }   \
  [ForceInline] public TensorIndex stride(int axis) { return TensorIndex(plait_strides[axis]); }   \
  [ForceInline] public TensorIndex count() {                                                       \
    TensorIndex product = 1;                                                                       \
    [ForceUnroll] for (int axis = 0; axis < N; ++axis) product *= extent(axis);                    \
    return product;                                                                                \
  }                                                                                                \
  [ForceInline] public TensorIndex[N] unravel<I : __BuiltinIntegerType>(I flat) {                  \
    return unravel_in<N>(__intCast<TensorIndex>(flat), plait_extents);                             \
  }                                                                                                \
                                                                                                   \
  public __subscript<each I : __BuiltinIntegerType>(expand each I indices) -> T {                  \
    ACCESSORS(offset_of_each(plait_extents, plait_strides, indices))                               \
  }                                                                                                \
  public __subscript<I : __BuiltinIntegerType>(vector<I, N> indices) -> T {                        \
    ACCESSORS(offset_of_lanes(plait_extents, plait_strides, indices))                              \
  }                                                                                                \
  public __subscript<I : __BuiltinIntegerType>(I indices[N]) -> T {                                \
    ACCESSORS(offset_of_array(plait_extents, plait_strides, indices))                              \
  }

#define PLAIT_READ(offset) [ForceInline] get { return plait_data[offset]; }
#define PLAIT_WRITE(offset)                                                                        \
  [__unsafeForceInlineEarly] [nonmutating] ref { return place<T>(plait_data[offset]); }

/// A read-only view of rank N with any strides. Index it as t[i, j], by a vector or by an array.
public struct Tensor<T, let N : int> { PLAIT_TENSOR(StructuredBuffer, PLAIT_READ) }

/// The same, and writable.
public struct RWTensor<T, let N : int> { PLAIT_TENSOR(RWStructuredBuffer, PLAIT_WRITE) }

// For generated kernels, whose source may have a Tensor of its own.
public typealias PlaitTensor<T, let N : int> = Tensor<T, N>;
public typealias PlaitRWTensor<T, let N : int> = RWTensor<T, N>;

// The compiler knows this by its name, and checks the index in checked mode. `given` is that index
// in its own type, which may be wider.
[noinline]
TensorIndex plait_axis<I>(TensorIndex index, TensorIndex extent, I given) { return index; }

[ForceInline]
TensorIndex offset_along<I : __BuiltinIntegerType>(I index, int64_t extent, int64_t stride) {
  return plait_axis(__intCast<TensorIndex>(index), TensorIndex(extent), index) *
         TensorIndex(stride);
}

[ForceInline]
void advance<let N : int, I : __BuiltinIntegerType>(inout TensorIndex offset, inout int axis,
                                                    int64_t extents[N], int64_t strides[N], I index) {
  offset += offset_along(index, extents[axis], strides[axis]);
  ++axis;
}

[ForceInline]
TensorIndex offset_of_each<let N : int, each I : __BuiltinIntegerType>(
    int64_t extents[N], int64_t strides[N], expand each I indices) {
  static_assert(countof(I) == N, "a tensor takes one index for each of its dimensions");
  TensorIndex offset = 0;
  int axis = 0;
  expand advance(offset, axis, extents, strides, each indices);
  return offset;
}

#define PLAIT_SUM_OF_AXES                                                                          \
  TensorIndex offset = 0;                                                                          \
  [ForceUnroll] for (int i = 0; i < N; ++i) {                                                      \
    offset += offset_along(indices[i], extents[i], strides[i]);                                    \
  }                                                                                                \
  return offset;

[ForceInline]
TensorIndex offset_of_lanes<let N : int, I : __BuiltinIntegerType>(
    int64_t extents[N], int64_t strides[N], vector<I, N> indices) {
  PLAIT_SUM_OF_AXES
}

[ForceInline]
TensorIndex offset_of_array<let N : int, I : __BuiltinIntegerType>(
    int64_t extents[N], int64_t strides[N], I indices[N]) {
  PLAIT_SUM_OF_AXES
}

// The indices of the element that is number `flat` when the last axis runs fastest.
[ForceInline]
TensorIndex[N] unravel_in<let N : int>(TensorIndex flat, int64_t extents[N]) {
  TensorIndex indices[N];
  [ForceUnroll] for (int axis = N - 1; axis > 0; --axis) {
    let extent = TensorIndex(extents[axis]);
    let outer = flat / extent;
    indices[axis] = flat - outer * extent;
    flat = outer;
  }
  indices[0] = flat;
  return indices;
}
