// A cooperative matrix in memory: `Lines` by `Length` tiles, where a line is a row or a column.
// matrices.hpp says which elements a lane holds. Wide accesses are made only where the start and the
// stride allow them, so no place or stride can cause a misaligned access.
template <int Bytes> struct plait_unsigned_of { typedef u64 type; };
template <> struct plait_unsigned_of<1> { typedef u8 type; };
template <> struct plait_unsigned_of<2> { typedef u16 type; };
template <> struct plait_unsigned_of<4> { typedef u32 type; };

template <class T, int Lines, int Length, bool RowMajor, bool RightFactor, bool Shared,
          bool Coherent, bool ElementsAligned>
struct plait_tiles {
  typedef typename plait_unsigned_of<sizeof(T)>::type Bits;
  typedef typename plait_unsigned_of<2 * sizeof(T)>::type Pair;
  typedef typename plait_unsigned_of<Shared ? 4 : 8>::type Offset;
  static constexpr int kTiles = Lines * Length;
  // Whether a lane's two elements are neighbours in memory.
  static constexpr bool kAlong = RowMajor != RightFactor;

  address start;
  Offset stride;   // In bytes.
  u32 start_bits;  // Its lowest bits are zero only if those of `start` are.

  PLAIT_FUNCTION bool aligned_to(u32 bytes) const {
    return !Coherent && (start_bits | u32(stride)) % bytes == 0;
  }

  PLAIT_FUNCTION address place(u32 tile, u32 line, u32 position) const {
    line += 8 * (RowMajor ? tile % Lines : tile / Length);
    position += 8 * (RowMajor ? tile / Lines : tile % Length);
    return start + (line * stride + position * u32(sizeof(T)));
  }

  // The remainders tell the compiler the range of a lane's number.
  PLAIT_FUNCTION address own(u32 tile, u32 side) const {
    const u32 g = plait_lane() / 4 % 8, t = plait_lane() % 4 * 2 + side;
    return kAlong ? place(tile, g, t) : place(tile, t, g);
  }

  static PLAIT_FUNCTION Bits read(address from) {
    if constexpr (ElementsAligned) {
      return Coherent ? plait_load_coherent<Bits>(from) : plait_load<Bits>(from);
    }
    Bits bits = 0;
    for (int byte = 0; byte < sizeof(T); ++byte) {
      bits |= Bits(plait_load_coherent<u8>(from + byte)) << 8 * byte;
    }
    return bits;
  }

  static PLAIT_FUNCTION void write(address to, Bits bits) {
    if constexpr (ElementsAligned) {
      return Coherent ? plait_store_coherent(to, bits) : plait_store(to, bits);
    }
    for (int byte = 0; byte < sizeof(T); ++byte) plait_store_coherent(to + byte, u8(bits >> 8 * byte));
  }

  // Each eight lanes give the lines of one tile.
  PLAIT_FUNCTION void load_whole_tiles(u32* pairs) const {
#define PLAIT_LDMATRIX(count, registers, tile, ...)                                               \
  const u32 line = __cvta_generic_to_shared(place(tile, plait_lane() % 8, 0));                    \
  if constexpr (kAlong) {                                                                         \
    asm volatile("ldmatrix.sync.aligned.m8n8." count ".shared.b16 " registers                     \
                 : __VA_ARGS__ : "r"(line) : "memory");                                           \
  } else {                                                                                        \
    asm volatile("ldmatrix.sync.aligned.m8n8." count ".trans.shared.b16 " registers               \
                 : __VA_ARGS__ : "r"(line) : "memory");                                           \
  }
#pragma unroll
    for (int tile = 0; tile < kTiles / 4 * 4; tile += 4) {
      PLAIT_LDMATRIX("x4", "{%0, %1, %2, %3}, [%4];", tile + plait_lane() / 8 % 4,
                     "=r"(pairs[tile]), "=r"(pairs[tile + 1]), "=r"(pairs[tile + 2]),
                     "=r"(pairs[tile + 3]))
    }
#pragma unroll
    for (int tile = kTiles / 4 * 4; tile < kTiles; ++tile) {
      PLAIT_LDMATRIX("x1", "{%0}, [%1];", tile, "=r"(pairs[tile]))
    }
  }

  PLAIT_FUNCTION void load_pairs(Pair* pairs) const {
#if __CUDA_ARCH__ >= 750
    if constexpr (Shared && sizeof(T) == 2) {
      if (aligned_to(16)) return load_whole_tiles(pairs);
    }
#endif
    if (kAlong && aligned_to(sizeof(Pair))) {
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) pairs[tile] = plait_load<Pair>(own(tile, 0));
      return;
    }
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile) {
      pairs[tile] = read(own(tile, 0)) | Pair(read(own(tile, 1))) << 8 * sizeof(T);
    }
  }

  // The branches join on whole pairs, which `mma` takes as they are.
  PLAIT_FUNCTION plait_vector<T, 2 * kTiles> load() const {
    Pair pairs[kTiles];
    load_pairs(pairs);
    plait_vector<T, 2 * kTiles> values;
#pragma unroll
    for (int at = 0; at < 2 * kTiles; ++at) {
      values.at[at] = plait_bits<T>(Bits(pairs[at / 2] >> at % 2 * 8 * sizeof(T)));
    }
    return values;
  }

  // Other lanes may have loaded these elements, or be about to.
  PLAIT_FUNCTION void store(plait_vector<T, 2 * kTiles> values) const {
    __syncwarp();
    if (kAlong && aligned_to(sizeof(Pair))) {
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) {
        const Pair second = plait_bits<Bits>(values.at[2 * tile + 1]);
        plait_store<Pair>(own(tile, 0),
                          plait_bits<Bits>(values.at[2 * tile]) | second << 8 * sizeof(T));
      }
    } else {
#pragma unroll
      for (int at = 0; at < 2 * kTiles; ++at) {
        write(own(at / 2, at % 2), plait_bits<Bits>(values.at[at]));
      }
    }
    __syncwarp();
  }
};
