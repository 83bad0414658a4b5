// Parameters that take any view: of any type, with any strides and at any alignment. The compiler
// knows them by name. The view is ordered by its exact footprint, and a kernel reaches it by signed
// byte offsets from its first element, so it has to be told the type and the strides by a value.
// They need no Feature. Every access must be aligned to its own size.
#pragma once

#ifdef PLAIT_WORDS
#define OPS_WORDS 1
typealias Index = int;  // A binding has less than 2 GiB.
#else
typealias Index = int64_t;
#endif

/// Fails the list with out_of_bounds, for an index that is data, and gives -1. The compiler knows it
/// by its name. Slang drops a call whose result is not used.
[noinline] int plait_report_index<I>(I index, uint extent) { return -1; }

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

// A Program may be bound to other views, so only a kernel can know what is aligned. A driver splits
// a vector unless it is told the alignment.
#define OPS_RAW                                                                                    \
  uint8_t* plait_data;                                                                             \
  /* Its low bits. */                                                                              \
  property uint address { [ForceInline] get { return uint(uint64_t(plait_data)); } }               \
  [ForceInline] bool aligned(Index at, uint size) { return (uint(at) + address & size - 1) == 0; } \
  [ForceInline] uint load8(Index at) { return uint(plait_data[at]); }                              \
  [ForceInline] uint load16(Index at) { return uint(*(uint16_t*)(plait_data + at)); }              \
  [ForceInline] uint load32(Index at) { return *(uint*)(plait_data + at); }                        \
  [ForceInline] uint2 load64(Index at) { return loadAligned<8>((uint2*)(plait_data + at)); }       \
  [ForceInline] uint4 load128(Index at) { return loadAligned<16>((uint4*)(plait_data + at)); }

struct PlaitRaw { OPS_RAW }

struct PlaitRWRaw {
  OPS_RAW
  [ForceInline] void store8(Index at, uint bits) { plait_data[at] = uint8_t(bits); }
  [ForceInline] void store16(Index at, uint bits) { *(uint16_t*)(plait_data + at) = uint16_t(bits); }
  [ForceInline] void store32(Index at, uint bits) { *(uint*)(plait_data + at) = bits; }
  [ForceInline] void store64(Index at, uint2 bits) {
    storeAligned<8>((uint2*)(plait_data + at), bits);
  }
  [ForceInline] void store128(Index at, uint4 bits) {
    storeAligned<16>((uint4*)(plait_data + at), bits);
  }
}
