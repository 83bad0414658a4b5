// Parameters that take any view: of any type, with any strides and at any alignment. The compiler
// knows them by name. The view is ordered by its exact footprint, and a kernel reaches it by signed
// byte offsets from its first element, so it has to be told the type and the strides by a value.
// They need no Feature. Every access must be aligned to its own size.
#pragma once

#if defined(PLAIT_WGSL) || defined(PLAIT_REFLECTING)
#define OPS_WORDS 1
typealias Index = int;  // A binding has less than 2 GiB.
#else
typealias Index = int64_t;
#endif

/// An int64_t in a value. Declaring one outright would need Feature::int64.
struct Wide {
  uint low;
  uint high;
#ifdef OPS_WORDS
  [ForceInline] Index get() { return int(low); }
#else
  [ForceInline] Index get() { return int64_t(uint64_t(high) << 32 | low); }
#endif
}

#ifdef OPS_WORDS

// plait_data[0] is the word that holds the first element.
#define OPS_LOADS                                                                                  \
  [ForceInline] int word(Index at) { return (at + int(address & 3)) >> 2; }                        \
  [ForceInline] uint shift(Index at) { return (uint(at) + address & 3) * 8; }                      \
  [ForceInline] uint load32(Index at) { return plait_data[word(at)]; }                             \
  [ForceInline] uint load8(Index at) { return load32(at) >> shift(at) & 0xff; }                    \
  [ForceInline] uint load16(Index at) { return load32(at) >> shift(at) & 0xffff; }                 \
  [ForceInline] uint2 load64(Index at) { return uint2(load32(at), load32(at + 4)); }               \
  [ForceInline] uint4 load128(Index at) { return uint4(load64(at), load64(at + 8)); }
// Another thread may be writing the rest of the word.
#define OPS_STORES                                                                                 \
  [ForceInline] void store_part(Index at, uint bits, uint mask) {                                  \
    InterlockedOr(plait_data[word(at)], (bits & mask) << shift(at));                               \
    InterlockedAnd(plait_data[word(at)], ~((~bits & mask) << shift(at)));                          \
  }                                                                                                \
  [ForceInline] void store8(Index at, uint bits) { store_part(at, bits, 0xff); }                   \
  [ForceInline] void store16(Index at, uint bits) { store_part(at, bits, 0xffff); }                \
  [ForceInline] void store32(Index at, uint bits) { plait_data[word(at)] = bits; }                 \
  [ForceInline] void store64(Index at, uint2 bits) {                                               \
    store32(at, bits.x);                                                                           \
    store32(at + 4, bits.y);                                                                       \
  }                                                                                                \
  [ForceInline] void store128(Index at, uint4 bits) {                                              \
    store64(at, bits.xy);                                                                          \
    store64(at + 8, bits.zw);                                                                      \
  }

#else

#if defined(PLAIT_CUDA) || defined(PLAIT_HOST)
#define OPS_AT(T) PlaitPtr<T>(PlaitPtr<uint8_t>(plait_data.plait_data) + at)
#define OPS_LOAD(T, bytes) *OPS_AT(T)
#define OPS_STORE(T, bytes) *OPS_AT(T) = bits
#else
// A driver splits a vector unless it is told the alignment.
#define OPS_AT(T) Ptr<T>(uint64_t(plait_data.plait_data) + uint64_t(at))
#define OPS_LOAD(T, bytes) loadAligned<bytes>(OPS_AT(T))
#define OPS_STORE(T, bytes) storeAligned<bytes>(OPS_AT(T), bits)
#endif
#define OPS_LOADS                                                                                  \
  [ForceInline] uint load8(Index at) { return uint(*OPS_AT(uint8_t)); }                            \
  [ForceInline] uint load16(Index at) { return uint(*OPS_AT(uint16_t)); }                          \
  [ForceInline] uint load32(Index at) { return *OPS_AT(uint); }                                    \
  [ForceInline] uint2 load64(Index at) { return OPS_LOAD(uint2, 8); }                              \
  [ForceInline] uint4 load128(Index at) { return OPS_LOAD(uint4, 16); }
#define OPS_STORES                                                                                 \
  [ForceInline] void store8(Index at, uint bits) { *OPS_AT(uint8_t) = uint8_t(bits); }             \
  [ForceInline] void store16(Index at, uint bits) { *OPS_AT(uint16_t) = uint16_t(bits); }          \
  [ForceInline] void store32(Index at, uint bits) { *OPS_AT(uint) = bits; }                        \
  [ForceInline] void store64(Index at, uint2 bits) { OPS_STORE(uint2, 8); }                        \
  [ForceInline] void store128(Index at, uint4 bits) { OPS_STORE(uint4, 16); }

#endif

// A Program may be bound to other views, so only a kernel can know what is aligned.
#define OPS_RAW(Buffer)                                                                            \
  Buffer<uint> plait_data;                                                                         \
  uint address; /* Its low bits. */                                                                \
  [ForceInline] bool aligned(Index at, uint size) { return (uint(at) + address & size - 1) == 0; } \
  OPS_LOADS

struct PlaitRaw { OPS_RAW(StructuredBuffer) }
struct PlaitRWRaw { OPS_RAW(RWStructuredBuffer) OPS_STORES }
