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

// In checked mode an access that is out of bounds goes to a sink; see watch.slang.
#ifdef PLAIT_CHECKED
#define PLAIT_WATCH public PlaitWatch plait_watch = PlaitWatch();
#define PLAIT_AT(AT, writable, index)                                                              \
  (plait_watch.admits_element(__intCast<int64_t>(index), plait_count)                              \
       ? AT(plait_data, index)                                                                     \
       : plait_watch.sink<T>(writable))
#define PLAIT_ADMITS(place, bytes) plait_watch.admits_bytes(place, uint(bytes), plait_count)
#define PLAIT_WORD(T, writable, place, address)                                                    \
  (PLAIT_ADMITS((place) & ~3u, 4) ? (address) : plait_watch.sink<T>(writable))
#define PLAIT_UNLESS_OUTSIDE(T, place, result)                                                     \
  if (!PLAIT_ADMITS(place, sizeof(T, CDataLayout))) return result;
#else
#define PLAIT_WATCH
#define PLAIT_AT(AT, writable, index) AT(plait_data, index)
#define PLAIT_WORD(T, writable, place, address) address
#define PLAIT_UNLESS_OUTSIDE(T, place, result)
#endif

#define PLAIT_STRUCTURED_BUFFER(AT, writable)                                                      \
  public PlaitPtr<T> plait_data;                                                                   \
  public uint64_t plait_count;                                                                     \
  PLAIT_WATCH                                                                                      \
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
  [ForceInline] public T Load<I : __BuiltinIntegerType>(I index) {                                 \
    return *PLAIT_AT(AT, writable, index);                                                         \
  }

public struct StructuredBuffer<T, L : IBufferDataLayout = DefaultDataLayout> : IArray<T> {
  PLAIT_STRUCTURED_BUFFER(PLAIT_INPUT, false)
  public __subscript<I : __BuiltinIntegerType>(I index) -> T {
    [__unsafeForceInlineEarly] get { return *PLAIT_AT(PLAIT_INPUT, false, index); }
  }
}

public struct RWStructuredBuffer<T, L : IBufferDataLayout = DefaultDataLayout> : IRWArray<T> {
  PLAIT_STRUCTURED_BUFFER(PLAIT_ELEMENT, true)
  public __subscript<I : __BuiltinIntegerType>(I index) -> T {
    [__unsafeForceInlineEarly] [nonmutating]
    ref { return plait_place<T>(PLAIT_AT(PLAIT_ELEMENT, true, index)); }
  }
}

#ifdef PLAIT_BYTE_BUFFERS

#define PLAIT_BYTE_BUFFER(writable)                                                                \
  public PlaitPtr<uint> plait_data;                                                                \
  public uint64_t plait_count;                                                                     \
  PLAIT_WATCH                                                                                      \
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
  [__unsafeForceInlineEarly] PlaitPtr<uint> word(uint place) {                                     \
    return PLAIT_WORD(uint, writable, place, plait_data + place / 4);                              \
  }                                                                                                \
  [ForceInline] public void GetDimensions(out uint bytes) { bytes = uint(plait_count); }           \
  [ForceInline] public uint Load(int place) { return *word(uint(place)); }                         \
  [ForceInline] public uint2 Load2(uint place) { return uint2(Load(place), Load(place + 4)); }     \
  [ForceInline] public uint3 Load3(uint place) { return uint3(Load2(place), Load(place + 8)); }    \
  [ForceInline] public uint4 Load4(uint place) { return uint4(Load2(place), Load2(place + 8)); }   \
  [ForceInline] public T Load<T>(uint place) {                                                     \
    PLAIT_UNLESS_OUTSIDE(T, place, __default<T>())                                                 \
    return *at<T>(place);                                                                          \
  }

#define PLAIT_BYTE_ATOMIC(Name)                                                                    \
  [ForceInline] public void Name(uint place, uint value, out uint original) {                      \
    ::Name(*word(place), value, original);                                                         \
  }                                                                                                \
  [ForceInline] public void Name(uint place, uint value) {                                         \
    uint original;                                                                                 \
    Name(place, value, original);                                                                  \
  }

public struct ByteAddressBuffer { PLAIT_BYTE_BUFFER(false) }

public struct RWByteAddressBuffer {
  PLAIT_BYTE_BUFFER(true)
  [__unsafeForceInlineEarly] PlaitPtr<Atomic<float>> real(uint place) {
    return PLAIT_WORD(Atomic<float>, true, place, at<Atomic<float>>(place));
  }
  [ForceInline] public void Store(uint place, uint value) { *word(place) = value; }
  [ForceInline] public void Store<T>(uint place, T value) {
    PLAIT_UNLESS_OUTSIDE(T, place, )
    *at<T>(place) = value;
  }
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
    original = (*real(place)).add(value);
  }
  [ForceInline] public void InterlockedAddF32(uint place, float value) {
    (*real(place)).add(value);
  }
}

#endif
