// Slang's buffer types over a plain pointer, for the targets that have pointers.

public typealias PlaitIndex = int64_t;
public typealias PlaitPtr<T> = Ptr<T, Access.ReadWrite, AddressSpace.Device, CDataLayout>;

// Slang 2026.12 lowers `return x` in a ref accessor to the value of x, where its caller expects the
// address. Intrinsic 0 is the identity, so this hands the address over under the value's type.
__intrinsic_op(0) public T plait_place<T>(PlaitPtr<T> address);

// The address of an element, read-only or writable. A target may define them to see each index.
#ifndef PLAIT_INPUT
#define PLAIT_INPUT(data, index) ((data) + (index))
#endif
#ifndef PLAIT_ELEMENT
#define PLAIT_ELEMENT(data, index) ((data) + (index))
#endif

#define PLAIT_STRUCTURED_BUFFER(AT)                                                                \
  public PlaitPtr<T> plait_data;                                                                   \
  public uint64_t plait_count;                                                                     \
  [ForceInline] public __init(uint64_t address, uint64_t count) {                                  \
    plait_data = PlaitPtr<T>(address);                                                             \
    plait_count = count;                                                                           \
  }                                                                                                \
  [ForceInline] public __init(PlaitPtr<T> data, uint64_t count) {                                  \
    plait_data = data;                                                                             \
    plait_count = count;                                                                           \
  }                                                                                                \
  [ForceInline] public int getCount() { return int(plait_count); }                                 \
  [ForceInline] public void GetDimensions(out uint count, out uint stride) {                       \
    count = uint(plait_count);                                                                     \
    stride = uint(sizeof(T, CDataLayout));                                                         \
  }                                                                                                \
  [ForceInline] public T Load<I : __BuiltinIntegerType>(I index) { return *AT(plait_data, index); }

public struct StructuredBuffer<T, L : IBufferDataLayout = DefaultDataLayout> : IArray<T> {
  PLAIT_STRUCTURED_BUFFER(PLAIT_INPUT)
  public __subscript<I : __BuiltinIntegerType>(I index) -> T {
    [__unsafeForceInlineEarly] get { return *PLAIT_INPUT(plait_data, index); }
  }
}

public struct RWStructuredBuffer<T, L : IBufferDataLayout = DefaultDataLayout> : IRWArray<T> {
  PLAIT_STRUCTURED_BUFFER(PLAIT_ELEMENT)
  public __subscript<I : __BuiltinIntegerType>(I index) -> T {
    [__unsafeForceInlineEarly] [nonmutating]
    ref { return plait_place<T>(PLAIT_ELEMENT(plait_data, index)); }
  }
}

#ifdef PLAIT_BYTE_BUFFERS

#define PLAIT_BYTE_BUFFER                                                                          \
  public PlaitPtr<uint> plait_data;                                                                \
  public uint64_t plait_count;                                                                     \
  [ForceInline] public __init(uint64_t address, uint64_t count) {                                  \
    plait_data = PlaitPtr<uint>(address);                                                          \
    plait_count = count;                                                                           \
  }                                                                                                \
  [ForceInline] public __init(PlaitPtr<uint> data, uint64_t count) {                               \
    plait_data = data;                                                                             \
    plait_count = count;                                                                           \
  }                                                                                                \
  [__unsafeForceInlineEarly] PlaitPtr<T> at<T>(uint place) {                                       \
    return PlaitPtr<T>(uint64_t(plait_data) + place);                                              \
  }                                                                                                \
  [__unsafeForceInlineEarly] PlaitPtr<uint> word(uint place) { return plait_data + place / 4; }    \
  [ForceInline] public void GetDimensions(out uint bytes) { bytes = uint(plait_count); }           \
  [ForceInline] public uint Load(int place) { return *word(uint(place)); }                         \
  [ForceInline] public uint2 Load2(uint place) { return uint2(Load(place), Load(place + 4)); }     \
  [ForceInline] public uint3 Load3(uint place) { return uint3(Load2(place), Load(place + 8)); }    \
  [ForceInline] public uint4 Load4(uint place) { return uint4(Load2(place), Load2(place + 8)); }   \
  [ForceInline] public T Load<T>(uint place) { return *at<T>(place); }

#define PLAIT_BYTE_ATOMIC(Name)                                                                    \
  [ForceInline] public void Name(uint place, uint value, out uint original) {                      \
    ::Name(*word(place), value, original);                                                         \
  }                                                                                                \
  [ForceInline] public void Name(uint place, uint value) {                                         \
    uint original;                                                                                 \
    Name(place, value, original);                                                                  \
  }

public struct ByteAddressBuffer { PLAIT_BYTE_BUFFER }

public struct RWByteAddressBuffer {
  PLAIT_BYTE_BUFFER
  [ForceInline] public void Store(uint place, uint value) { *word(place) = value; }
  [ForceInline] public void Store<T>(uint place, T value) { *at<T>(place) = value; }
  [ForceInline] public void Store2(uint place, uint2 value) {
    Store(place, value.x);
    Store(place + 4, value.y);
  }
  [ForceInline] public void Store3(uint place, uint3 value) {
    Store2(place, value.xy);
    Store(place + 8, value.z);
  }
  [ForceInline] public void Store4(uint place, uint4 value) {
    Store2(place, value.xy);
    Store2(place + 8, value.zw);
  }
  PLAIT_BYTE_ATOMIC(InterlockedAdd)
  PLAIT_BYTE_ATOMIC(InterlockedAnd)
  PLAIT_BYTE_ATOMIC(InterlockedOr)
  PLAIT_BYTE_ATOMIC(InterlockedXor)
  PLAIT_BYTE_ATOMIC(InterlockedMin)
  PLAIT_BYTE_ATOMIC(InterlockedMax)
  PLAIT_BYTE_ATOMIC(InterlockedExchange)
  [ForceInline]
  public void InterlockedCompareExchange(uint place, uint expected, uint value, out uint original) {
    ::InterlockedCompareExchange(*word(place), expected, value, original);
  }
  [ForceInline] public void InterlockedCompareStore(uint place, uint expected, uint value) {
    ::InterlockedCompareStore(*word(place), expected, value);
  }
  [ForceInline] public void InterlockedAddF32(uint place, float value, out float original) {
    original = (*at<Atomic<float>>(place)).add(value);
  }
  [ForceInline] public void InterlockedAddF32(uint place, float value) {
    (*at<Atomic<float>>(place)).add(value);
  }
}

#endif
