
// In text, Slang 2026.12 writes its own bitfieldExtract and bitfieldInsert without parentheses, and
// with shifts that fail for an empty or a full field. Macros send the calls here.

public T plait_extract<T : __BuiltinIntegerType>(T value, uint offset, uint bits) {
  let width = uint(8 * sizeof(T));
  if (bits == 0) return T(0);
  return (value << (width - offset - bits)) >> (width - bits);
}

public T plait_insert<T : __BuiltinIntegerType>(T base, T insert, uint offset, uint bits) {
  if (bits == 0) return base;
  let mask = ((T(2) << (bits - 1)) - T(1)) << offset;
  return base ^ ((base ^ (insert << offset)) & mask);
}

public vector<T, N> plait_extract<T : __BuiltinIntegerType, let N : int>(vector<T, N> value,
                                                                         uint offset, uint bits) {
  [ForceUnroll] for (int i = 0; i < N; ++i) value[i] = plait_extract<T>(value[i], offset, bits);
  return value;
}

public vector<T, N> plait_insert<T : __BuiltinIntegerType, let N : int>(
    vector<T, N> base, vector<T, N> insert, uint offset, uint bits) {
  [ForceUnroll]
  for (int i = 0; i < N; ++i) base[i] = plait_insert<T>(base[i], insert[i], offset, bits);
  return base;
}
