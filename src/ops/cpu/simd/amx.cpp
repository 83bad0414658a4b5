// Matrix products on AMX's tiles, which Highway does not reach. Four tiles hold 32 by 32 sums, two
// hold `a` and two `b`. The instructions are spelled out because GCC 12's intrinsics do not tell
// the compiler which memory they touch.
#include <algorithm>

#include "ops/cpu/loops.hpp"

namespace plait::ops::cpu {
namespace {

constexpr Index kSide = 16, kUnits = 256;
constexpr Index kAStep = 4 * kUnits + kLineBytes, kBStep = 2 * kLineBytes;

struct alignas(64) Shapes {
  std::uint8_t palette = 1;
  std::array<std::uint8_t, 15> reserved = {};
  std::array<std::uint16_t, 16> row_bytes = {64, 64, 64, 64, 64, 64, 64, 64};
  std::array<std::uint8_t, 16> rows = {16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr Shapes kShapes;

#if defined(_MSC_VER) && !defined(__clang__)  // It has no inline assembly.

template <int kTile>
void load(const std::byte* from, Index step) {
  _tile_loadd(kTile, from, static_cast<int>(step));
}
template <int kTile>
void stream(const std::byte* from, Index step) {
  _tile_stream_loadd(kTile, from, static_cast<int>(step));
}
template <int kTile>
void clear() {
  _tile_zero(kTile);
}
template <int kTile>
void store(std::byte* to, Index step) {
  _tile_stored(kTile, to, static_cast<int>(step));
}

template <DType kElement, int kSum, int kA, int kB>
void multiply() {
  if constexpr (kElement == DType::bf16) {
    _tile_dpbf16ps(kSum, kA, kB);
  } else {
    _tile_dpbssd(kSum, kA, kB);
  }
}

void take_tiles() { _tile_loadconfig(&kShapes); }
void release_tiles() { _tile_release(); }

#else

template <int kTile>
void load(const std::byte* from, Index step) {
  __asm__ volatile("tileloadd (%0,%1,1), %%tmm%c2" ::"r"(from), "r"(step), "i"(kTile) : "memory");
}

// For what is read once, and should not push the rest out of the first cache.
template <int kTile>
void stream(const std::byte* from, Index step) {
  __asm__ volatile("tileloaddt1 (%0,%1,1), %%tmm%c2" ::"r"(from), "r"(step), "i"(kTile) : "memory");
}

template <int kTile>
void clear() {
  __asm__ volatile("tilezero %%tmm%c0" ::"i"(kTile));
}

template <int kTile>
void store(std::byte* to, Index step) {
  __asm__ volatile("tilestored %%tmm%c2, (%0,%1,1)" ::"r"(to), "r"(step), "i"(kTile) : "memory");
}

template <DType kElement, int kSum, int kA, int kB>
void multiply() {
  if constexpr (kElement == DType::bf16) {  // NOLINT(bugprone-branch-clone): it cannot read asm.
    __asm__ volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"i"(kSum), "i"(kA), "i"(kB));
  } else {
    __asm__ volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"i"(kSum), "i"(kA), "i"(kB));
  }
}

void take_tiles() { __asm__ volatile("ldtilecfg %0" ::"m"(kShapes)); }
void release_tiles() { __asm__ volatile("tilerelease"); }

#endif

template <int kTile>
void start(bool first, const std::byte* from, Index step) {
  if (!first) return stream<kTile>(from, step);
  clear<kTile>();
}

template <DType kElement>
void multiply_tiles(Block& block, const std::byte* a, const std::byte* b, std::byte* c,
                    Index lines) {
  const Index step = block.c_step;
  std::byte* lower = c + kSide * step;
  start<0>(block.first, c, step);
  start<1>(block.first, c + kLineBytes, step);
  start<2>(block.first, lower, step);
  start<3>(block.first, lower + kLineBytes, step);
  PrefetchRows next_sums = {c + 2 * kLineBytes, step, 2 * kSide, 2 * kLineBytes};
  for (Index unit = 0; unit < block.units; unit += kSide, a += kLineBytes, b += kSide * kBStep) {
    load<4>(a, kAStep);
    stream<6>(b, kBStep);
    multiply<kElement, 0, 4, 6>();
    stream<7>(b + kLineBytes, kBStep);
    multiply<kElement, 1, 4, 7>();
    load<5>(a + kSide * kAStep, kAStep);
    multiply<kElement, 2, 5, 6>();
    multiply<kElement, 3, 5, 7>();
    next_sums.prefetch(4 * kSide * kSide / kUnits);
    block.upcoming.prefetch(lines);
  }
  store<0>(c, step);
  store<1>(c + kLineBytes, step);
  store<2>(lower, step);
  store<3>(lower + kLineBytes, step);
}

// A strip is one row of tiles. The tiles are released after it, so that the system need not save 8
// KiB of tile state whenever it switches this thread out.
template <DType kElement>
void multiply_strip(const Block& given) {
  Block block = given;
  const Index lines = std::min<Index>(8, 2 * kSide * 2 * kSide / block.columns + 1);
  take_tiles();
  const std::byte* b = block.b;
  for (Index column = 0; column < block.columns; column += 2 * kSide, b += block.b_step) {
    multiply_tiles<kElement>(block, block.a, b, block.c + 4 * column, lines);
  }
  release_tiles();
}

template <DType kElement, DType kSum>
constexpr BlockLoop kLoop = {
    kElement, kSum, 2 * kSide, 2 * kSide, 2 * kSide, kUnits, multiply_strip<kElement>};
constexpr std::array kBlocks = {kLoop<DType::bf16, DType::f32>, kLoop<DType::i8, DType::i32>};
static_assert(kBlocks[0].a_step() == kAStep);

}  // namespace

constexpr Loops kAmx = {.movers = &kAvx512Movers, .blocks = kBlocks};

}  // namespace plait::ops::cpu
