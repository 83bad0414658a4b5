// The atomics that c/prelude.h asks for. What the hardware lacks is a loop of comparisons.
// The platform has the sum of halves.
template <class T>
PLAIT_FUNCTION T plait_atomic_load(T* place) { return *(volatile T*)place; }
template <class T>
PLAIT_FUNCTION void plait_atomic_store(T* place, T value) { *(volatile T*)place = value; }
template <class T>
PLAIT_FUNCTION T plait_atomic_compare_exchange(T* place, T expected, T value) {
  return atomicCAS(place, expected, value);
}

template <class Bits, class T, class Update>
PLAIT_FUNCTION T plait_atomic_update(T* place, Update update) {
  Bits seen = plait_atomic_load((Bits*)place), expected;
  do {
    expected = seen;
    seen = atomicCAS((Bits*)place, expected, plait_bits<Bits>(T(update(plait_bits<T>(expected)))));
  } while (seen != expected);
  return plait_bits<T>(seen);
}

#define PLAIT_ATOMIC(name, function, result)                                        \
  template <class T>                                                                \
  PLAIT_FUNCTION T plait_atomic_##name(T* place, T value) {                         \
    if constexpr (sizeof(T) > 2) return function(place, value);                     \
    else return plait_atomic_update<u16>(place, [=](T old) { return result; });     \
  }
PLAIT_ATOMIC(exchange, atomicExch, value)
PLAIT_ATOMIC(add, atomicAdd, old + value)
PLAIT_ATOMIC(and, atomicAnd, old & value)
PLAIT_ATOMIC(or, atomicOr, old | value)
PLAIT_ATOMIC(xor, atomicXor, old ^ value)
PLAIT_ATOMIC(min, atomicMin, value < old ? value : old)
PLAIT_ATOMIC(max, atomicMax, value > old ? value : old)

#define PLAIT_REAL_ATOMIC(name)                                                           \
  PLAIT_FUNCTION f32 plait_atomic_##name(f32* place, f32 value) {                         \
    return plait_atomic_update<u32>(place, [=](f32 old) { return plait_##name(old, value); }); \
  }                                                                                       \
  PLAIT_FUNCTION f64 plait_atomic_##name(f64* place, f64 value) {                         \
    return plait_atomic_update<u64>(place, [=](f64 old) { return plait_##name(old, value); }); \
  }                                                                                       \
  PLAIT_FUNCTION plait_half plait_atomic_##name(plait_half* place, plait_half value) {    \
    return plait_atomic_update<u16>(place, [=](plait_half old) {                          \
      return plait_to_half(plait_##name(plait_from_half(u16(old)), plait_from_half(u16(value)))); \
    });                                                                                   \
  }
PLAIT_REAL_ATOMIC(min) PLAIT_REAL_ATOMIC(max)
