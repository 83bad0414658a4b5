// Loads, stores, atomics and what else reaches outside a kernel. An atomic on groupshared memory is
// called with Contended = false, and is an ordinary load and store.

template <class T>
PLAIT_FUNCTION T plait_load(address place) {
  return *(const T*)place;
}
template <class T>
PLAIT_FUNCTION void plait_store(address place, T value) {
  *(T*)place = value;
}
template <class T>
PLAIT_FUNCTION T plait_load_coherent(address place) {
  return *(const volatile T*)place;
}
template <class T>
PLAIT_FUNCTION void plait_store_coherent(address place, T value) {
  *(volatile T*)place = value;
}

PLAIT_FUNCTION void plait_fence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

// Replaces the value by `change` of it, and returns the old one.
template <bool Contended, class T, class Change>
PLAIT_FUNCTION T plait_update(T* place, Change change) {
  T old;
  if constexpr (Contended) {
    __atomic_load(place, &old, __ATOMIC_RELAXED);
    for (;;) {
      T next = change(old);
      if (__builtin_memcmp(&next, &old, sizeof old) == 0) break;
      if (__atomic_compare_exchange(place, &old, &next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        break;
      }
    }
  } else {
    old = *place;
    *place = change(old);
  }
  return old;
}

template <bool Contended = true, class T>
PLAIT_FUNCTION T plait_atomic_load(T* place) {
  return Contended ? __atomic_load_n(place, __ATOMIC_RELAXED) : *place;
}
template <bool Contended = true, class T>
PLAIT_FUNCTION void plait_atomic_store(T* place, T value) {
  Contended ? __atomic_store_n(place, value, __ATOMIC_RELAXED) : void(*place = value);
}
template <bool Contended = true, class T>
PLAIT_FUNCTION T plait_atomic_compare_exchange(T* place, T expected, T value) {
  return plait_update<Contended>(place, [=](T old) { return old == expected ? value : old; });
}

// The number that a value stands for.
template <class T>
PLAIT_FUNCTION T plait_number(T value) {
  return value;
}
PLAIT_FUNCTION f32 plait_number(plait_half value) { return plait_from_half(u16(value)); }

#define PLAIT_ATOMIC(name, result)                                           \
  template <bool Contended = true, class T>                                  \
  PLAIT_FUNCTION T name(T* place, T value) {                                 \
    return plait_update<Contended>(place, [b = plait_number(value)](T old) { \
      const auto a = plait_number(old);                                      \
      if constexpr (__is_enum(T))                                            \
        return T(plait_to_half(result));                                     \
      else                                                                   \
        return T(result);                                                    \
    });                                                                      \
  }
// The processor has these for integers.
#define PLAIT_FETCH(name, builtin, result)                                                  \
  PLAIT_ATOMIC(name##_by_parts, result)                                                     \
  template <bool Contended = true, class T>                                                 \
  PLAIT_FUNCTION T name(T* place, T value) {                                                \
    if constexpr (Contended && !__is_enum(T) && !__is_same(T, f32) && !__is_same(T, f64)) { \
      return builtin(place, value, __ATOMIC_RELAXED);                                       \
    } else {                                                                                \
      return name##_by_parts<Contended>(place, value);                                      \
    }                                                                                       \
  }
PLAIT_FETCH(plait_atomic_add, __atomic_fetch_add, a + b)
PLAIT_FETCH(plait_atomic_and, __atomic_fetch_and, (a & b))
PLAIT_FETCH(plait_atomic_or, __atomic_fetch_or, a | b)
PLAIT_FETCH(plait_atomic_xor, __atomic_fetch_xor, a ^ b)
PLAIT_FETCH(plait_atomic_exchange, __atomic_exchange_n, b)
PLAIT_ATOMIC(plait_atomic_min, plait_min(a, b))
PLAIT_ATOMIC(plait_atomic_max, plait_max(a, b))

// The processor's own count of time, whose rate does not follow its speed.
PLAIT_FUNCTION u64 plait_clock() {
#ifdef __aarch64__
  u64 ticks;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#else
  return __builtin_ia32_rdtsc();
#endif
}
