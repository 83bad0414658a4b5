// What kernels see on WGSL.
module plait_target;

public typealias PlaitIndex = int;

/// The word of the argument block that holds the byte at `offset`. The generator defines it.
[__readNone]
public uint plait_block_word(uint offset) {
  __target_switch {
  default: __intrinsic_asm "plait_block_word($0)";
  }
}

/// Where a stage's own `offset` lies in its pipeline's block. Linking defines it.
[__readNone]
public uint plait_linked(uint offset) {
  __target_switch {
  default: __intrinsic_asm "plait_linked($0)";
  }
}

public uint plait_block_bits(uint offset) { return plait_block_word(offset) >> (offset % 4 * 8); }

#ifdef PLAIT_CHECKED
// Only a tensor's axes are checked here. rewrite.cpp does the rest, and defines plait_along.
public static const PlaitIndex kPlaitOutside = 0x7fffffff;

bool plait_along<I>(uint site, I index, int extent) {
  __target_switch {
  default: __intrinsic_asm "plait_along($0, u32($1), u32((($1) >> 16u) >> 16u), u32($2))";
  }
}

public struct PlaitWatch {
  public uint parameter;  // Its index plus one, or zero if nobody watches.

  [ForceInline] public __init() { parameter = 0; }
  [ForceInline] public __init(RWStructuredBuffer<uint> to, uint number, uint words, bool tensor) {
    parameter = number;
  }
  [ForceInline]
  public bool admits_along<I : __BuiltinIntegerType>(int axis, I index, PlaitIndex extent) {
    return plait_along(parameter | uint(axis) << 8, index, extent);
  }
}

[__unsafeForceInlineEarly] public B plait_watched<B>(B buffer, PlaitWatch watch) { return buffer; }
#endif

#ifdef PLAIT_IN_PLACE
// Slang moves a load from a read-only buffer past any store, but not one from a writable buffer.
public struct StructuredBuffer<T, L : IBufferDataLayout = DefaultDataLayout> {
  RWStructuredBuffer<T> data;

  [ForceInline] public __init(RWStructuredBuffer<T> buffer) { data = buffer; }
  public __subscript<I : __BuiltinIntegerType>(I index) -> T {
    [ForceInline] get { return data[index]; }
  }
  [ForceInline] public T Load<I : __BuiltinIntegerType>(I index) { return data[index]; }
  [ForceInline] public void GetDimensions(out uint count, out uint stride) {
    data.GetDimensions(count, stride);
  }
  [ForceInline] public int getCount() { return data.getCount(); }
}

public typealias ByteAddressBuffer = RWByteAddressBuffer;
#endif

// Slang has no WGSL for these, or emits what wgpu does not take.

#define PLAIT_MEND [OverloadRank(1)] [ForceInline] public

PLAIT_MEND bool operator^(bool a, bool b) { return a != b; }
PLAIT_MEND uint countbits(uint64_t x) { return countbits(uint(x)) + countbits(uint(x >> 32)); }
PLAIT_MEND bool isnan(half x) { return isnan(float(x)); }
PLAIT_MEND bool isinf(half x) { return isinf(float(x)); }
PLAIT_MEND bool isfinite(half x) { return isfinite(float(x)); }

PLAIT_MEND bool WaveIsFirstLane() { return WavePrefixSum(1u) == 0; }
PLAIT_MEND uint WaveActiveCountBits(bool bit) { return WaveActiveSum(uint(bit)); }
PLAIT_MEND uint WavePrefixCountBits(bool bit) { return WavePrefixSum(uint(bit)); }
PLAIT_MEND bool WaveActiveAllEqual<T : __BuiltinArithmeticType>(T value) {
  return WaveActiveAllTrue(value == WaveReadLaneFirst(value));
}

#define PLAIT_DERIVATIVE(Name, Call)                                                               \
  [OverloadRank(1)] public float Name(float x) {                                                   \
    __target_switch { default: __intrinsic_asm Call; }                                             \
  }                                                                                                \
  [OverloadRank(1)] public vector<float, N> Name<let N : int>(vector<float, N> x) {                \
    __target_switch { default: __intrinsic_asm Call; }                                             \
  }
#ifdef PLAIT_FRAGMENT
PLAIT_DERIVATIVE(ddx_fine, "dpdxFine($0)")
PLAIT_DERIVATIVE(ddy_fine, "dpdyFine($0)")
PLAIT_DERIVATIVE(ddx_coarse, "dpdxCoarse($0)")
PLAIT_DERIVATIVE(ddy_coarse, "dpdyCoarse($0)")
#endif

// For these it would emit nothing at all.

#define PLAIT_REFUSE(Name) PLAIT_MEND void Name() { static_assert(false, "WGSL has no " #Name); }
PLAIT_REFUSE(AllMemoryBarrierWithWaveSync)
PLAIT_REFUSE(GroupMemoryBarrierWithWaveSync)

PLAIT_MEND void printf<each T>(NativeString format, expand each T values) {
  static_assert(false, "WGSL has no printf");
}
