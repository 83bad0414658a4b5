// Atomics and fences. A group never leaves its OS thread, so an operation on groupshared memory is
// called with Contended = false and is an ordinary load and store.

template <size_t Bytes>
struct PlaitWord;
template <>
struct PlaitWord<2> {
  using Type = ushort;
};
template <>
struct PlaitWord<4> {
  using Type = uint;
};
template <>
struct PlaitWord<8> {
  using Type = ulonglong;
};

// Replaces the value by `change` of it, and returns the old one.
template <bool Contended, class T, class Change>
PLAIT_INLINE T plait_update(T* place, Change change) {
  if constexpr (Contended) {
    using Word = typename PlaitWord<sizeof(T)>::Type;
    Word old = __atomic_load_n((Word*)place, __ATOMIC_RELAXED);
    for (;;) {
      const Word next = slang_bit_cast<Word>(T(change(slang_bit_cast<T>(old))));
      if (next == old || __atomic_compare_exchange_n((Word*)place, &old, next, true,
                                                     __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        return slang_bit_cast<T>(old);
      }
    }
  } else {
    const T old = *place;
    *place = change(old);
    return old;
  }
}

template <class T, class = void>
constexpr bool kPlaitInteger = false;
template <class T>
constexpr bool kPlaitInteger<T, decltype(void(1 << T()))> = !__is_class(T);

#define PLAIT_ATOMIC(name, result)                                        \
  template <bool Contended = true, class T, class U>                      \
  PLAIT_INLINE T name(T* place, U operand) {                              \
    const T value = T(operand);                                           \
    return plait_update<Contended>(place, [=](T old) { return result; }); \
  }
#define PLAIT_FETCH(name, op, builtin)                                            \
  template <bool Contended = true, class T, class U>                              \
  PLAIT_INLINE T name(T* place, U operand) {                                      \
    const T value = T(operand);                                                   \
    if constexpr (Contended && kPlaitInteger<T>) {                                \
      return builtin(place, value, __ATOMIC_RELAXED);                             \
    } else {                                                                      \
      return plait_update<Contended>(place, [=](T old) { return old op value; }); \
    }                                                                             \
  }
PLAIT_FETCH(atomicAdd, +, __atomic_fetch_add)
PLAIT_FETCH(atomicAnd, &, __atomic_fetch_and)
PLAIT_FETCH(atomicOr, |, __atomic_fetch_or)
PLAIT_FETCH(atomicXor, ^, __atomic_fetch_xor)
PLAIT_ATOMIC(atomicMin, plait_min(old, value))
PLAIT_ATOMIC(atomicMax, plait_max(old, value))
PLAIT_ATOMIC(atomicExch, value)

template <bool Contended = true, class T, class U, class V>
PLAIT_INLINE T atomicCAS(T* place, U expected, V desired) {
  using Word = typename PlaitWord<sizeof(T)>::Type;
  return plait_update<Contended>(place, [=](T old) {
    return slang_bit_cast<Word>(old) == slang_bit_cast<Word>(T(expected)) ? T(desired) : old;
  });
}

#define __slang_atomic_reduce_add(place, value, order) atomicAdd(place, value)
#define __slang_atomic_reduce_and(place, value, order) atomicAnd(place, value)
#define __slang_atomic_reduce_or(place, value, order) atomicOr(place, value)
#define __slang_atomic_reduce_xor(place, value, order) atomicXor(place, value)
#define __slang_atomic_reduce_min(place, value, order) atomicMin(place, value)
#define __slang_atomic_reduce_max(place, value, order) atomicMax(place, value)
#define __slang_atomic_reduce_inc(place, order) atomicAdd(place, 1)
#define __slang_atomic_reduce_dec(place, order) atomicAdd(place, -1)

PLAIT_INLINE void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
PLAIT_INLINE void __threadfence_block() {}
