// Slang's buffer types over a plain pointer, for the targets that have pointers.

public typealias PlaitIndex = int64_t;
public typealias PlaitPtr<T> = Ptr<T, Access.ReadWrite, AddressSpace.Device, CDataLayout>;

// Slang 2026.12 lowers `return x` in a ref accessor to the value of x, where its caller expects the
// address. Intrinsic 0 is the identity, so this hands the address over under the value's type.
__intrinsic_op(0) public T plait_place<T>(PlaitPtr<T> address);

#define PLAIT_STRUCTURED_BUFFER                                                    \
  public PlaitPtr<T> plait_data;                                                   \
  public uint64_t plait_count;                                                     \
  [ForceInline] public __init(uint64_t address, uint64_t count) {                  \
    plait_data = PlaitPtr<T>(address);                                             \
    plait_count = count;                                                           \
  }                                                                                \
  [ForceInline] public int getCount() { return int(plait_count); }                 \
  [ForceInline] public void GetDimensions(out uint count, out uint stride) {       \
    count = uint(plait_count);                                                     \
    stride = uint(sizeof(T, CDataLayout));                                         \
  }                                                                                \
  [ForceInline] public T Load<I : __BuiltinIntegerType>(I index) { return plait_data[index]; }

public struct StructuredBuffer<T, L : IBufferDataLayout = DefaultDataLayout> : IArray<T> {
  PLAIT_STRUCTURED_BUFFER
  public __subscript<I : __BuiltinIntegerType>(I index) -> T {
    [__unsafeForceInlineEarly] get { return plait_data[index]; }
  }
}

public struct RWStructuredBuffer<T, L : IBufferDataLayout = DefaultDataLayout> : IRWArray<T> {
  PLAIT_STRUCTURED_BUFFER
  public __subscript<I : __BuiltinIntegerType>(I index) -> T {
    [__unsafeForceInlineEarly] [nonmutating] ref { return plait_place<T>(plait_data + index); }
  }
}
