// The inner loops of the CPU's fast paths, as tables of plain functions.
//
// A loop sees only dense memory of one type. Strides, other types, edges and threads are the
// business of the drivers beside this file, which are compiled once. So an instruction set costs
// little code, and an extension lists only the few loops that it improves.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <plait/dtype.hpp>
#include <plait/ops/metric.hpp>

#include "base/processor.hpp"
#include "ops/functions.hpp"

namespace plait::ops::cpu {

using Index = std::int64_t;

inline constexpr Index kLineBytes = 64;  ///< A cache line, and the widest vector.
inline constexpr Index kMostLanes = 16;

/// `count` vectors of `a`, each against the one `b`, or against its own. Where they are shorter
/// than kLineBytes, the one `b` is padded with zeros as if they were not.
struct Vectors {
  const std::byte *a, *b;
  Index a_step, b_step;  ///< In bytes.
  Index count;
  Index bytes;           ///< Of one vector of `a`, which has 4,096 elements at most.
  double *ab, *aa, *bb;  ///< Added to. Only the cosine has the last two.
  bool far = false;      ///< `a` is too large for the nearer caches, so it pays to prefetch.
};

struct AlongLoop {
  DType a, b, sum;
  Metric metric;
  bool paired;
  void (*run)(const Vectors&);
};

/// `depth` lines, each with one element of `width` vectors, against the vector `b`.
struct Lines {
  const std::byte* a;
  Index step;  ///< In bytes.
  const void* b;
  Index width;  ///< At least kMostLanes.
  Index depth;
  void *ab, *aa;  ///< Added to. They and `b` are of the sum's type.
};

struct AcrossLoop {
  DType a, sum;
  Metric metric;
  void (*run)(const Lines&);
};

/// Rows of memory to prefetch.
struct PrefetchRows {
  const std::byte* row = nullptr;
  Index step = 0, rows = 0, bytes = 0;
  Index done = 0;  ///< Bytes of `row`.

  [[gnu::always_inline]] void prefetch(Index lines) {
    for (; lines > 0 && rows > 0; --lines) {
      prefetch_line<CacheLevel::second>(row + done);
      done += kLineBytes;
      if (done < bytes) continue;
      row += step;
      done = 0;
      --rows;
    }
  }
};

/// Packed operands of a matrix product. Depth is counted in units, each a lane's worth of
/// consecutive elements: one f32, two bf16 or four i8. Both are padded with zeros to kMostLanes
/// units, and to whole tiles.
struct Block {
  const std::byte* a;  ///< [row][unit], with rows BlockLoop::a_step() apart.
  const std::byte* b;  ///< [tile][unit][column of the tile].
  std::byte* c;
  Index b_step, c_step;  ///< Bytes from one tile of `b`, and one row of `c`, to the next.
  Index rows, columns, units;
  bool first;  ///< `c` is set, not added to.
  PrefetchRows upcoming;
};

struct BlockLoop {
  DType element, sum;
  Index tile_rows, tile_columns;
  Index strip_rows;  ///< How many to pack at a time: a multiple of tile_rows and of kMostLanes.
  Index units;       ///< The most in one block.
  void (*run)(const Block&);

  constexpr Index unit_bytes() const { return sum == DType::f64 ? 8 : 4; }
  /// The extra line keeps rows from falling into the same sets of the cache.
  constexpr Index a_step() const { return units * unit_bytes() + kLineBytes; }
};

/// A batch of small products. `b` and `c` are dense along the columns. Steps count elements.
struct SmallMatrices {
  const std::byte *a, *b;
  std::byte* c;
  Index count, rows, columns, depth;
  Index a_item, a_row, a_depth, b_item, b_depth, c_item, c_row;
  bool adds;  ///< `c` is added to, not set.
};

struct SmallLoop {
  DType sum;  ///< The operands are of that type too.
  Metric metric;
  void (*run)(const SmallMatrices&);
};

/// `from` and `to` must not overlap.
using Convert = void (*)(const std::byte* from, std::byte* to, Index count);
/// `rows` and `columns` are the source's, and multiples of kMostLanes. Steps are in bytes.
using Transpose = void (*)(const std::byte* from, Index from_step, std::byte* to, Index to_step,
                           Index rows, Index columns);

/// One unit's lines, to be laid out as Block::b.
struct Interleaving {
  const std::byte* from;
  Index from_step;
  std::byte* to;
  Index to_step;  ///< From one tile to the next.
  Index columns, tile_columns;
};

inline constexpr std::size_t kDTypeCount = static_cast<std::size_t>(DType::f64) + 1;

/// The functions that convert data into the form that the loops take, and back.
struct Movers {
  /// [from][to]. To and from the computing types wherever an operation needs it; otherwise null.
  std::array<std::array<Convert, kDTypeCount>, kDTypeCount> convert;
  Transpose transpose4, transpose8;                         ///< By the bytes in an element.
  std::array<void (*)(const Interleaving&), 4> interleave;  ///< Of 1, 2, 4 and 8 bytes.
};

/// `count` is a multiple of kMostLanes. An input that the function lacks may be any of the others.
using Map = void (*)(const std::byte* a, const std::byte* b, const std::byte* c, std::byte* out,
                     Index count);

inline constexpr std::size_t kFunctionCount = static_cast<std::size_t>(Function::gelu_tanh) + 1;

/// `so_far` and `positions` are aligned, and padded to kMostLanes. No run is empty.
struct FoldLoops {
  double (*along)(const std::byte* run, Index count);
  std::uint64_t (*along_long)(const std::byte* run, Index count);  ///< The same for i64 and u64.
  /// Folds each of `rows` runs that are `step` bytes apart. `positions` may be null.
  void (*each)(const std::byte* run, Index step, Index rows, Index count, std::byte* results,
               std::uint32_t* positions);
  void (*across)(const std::byte* line, Index count, std::byte* so_far);
  void (*across_with_positions)(const std::byte* line, Index count, std::byte* so_far,
                                std::uint32_t* positions, std::uint32_t position);
};

/// The loops for one computing type. Those that the type lacks are null.
struct NumberLoops {
  std::array<Map, kFunctionCount> maps;
  std::array<FoldLoops, 3> folds;  ///< By Fold.
  /// Returns the index of the first NaN or `value`. There must be one.
  Index (*find)(const std::byte* run, Index count, double value);
  Index (*find_long)(const std::byte* run, Index count, std::uint64_t value);
};

struct Moments {
  double sum, squares;
};

/// ((x - shift) * scale + offset) * weight + bias.
struct Rescaling {
  float shift = 0, scale = 1;
  float offset = -0.F;  ///< Adding this zero changes no sign.
  const float *weights = nullptr, *biases = nullptr;
};

/// Element-wise functions, reductions and norms.
struct RunLoops {
  NumberLoops f32, i32, f64, i64, u64;
  // These two are of x - shift. `each` is aligned and padded, and receives the terms. An exponent
  // must not be positive.
  double (*sum_exponentials)(const float* x, Index count, float shift, float* each);
  Moments (*sum_moments)(const float* x, Index count, float shift);
  void (*rescale)(const float* x, Index count, const Rescaling& how, float* out);

  /// Inclusive, in place, after `sums[-1]`. `count` is a multiple of kMostLanes.
  void (*scan_i32)(std::byte* sums, Index count);
  void (*scan_i64)(std::byte* sums, Index count);
  void (*scan_f64)(std::byte* sums, Index count);
  /// The same, and returns the sum of the elements alone.
  float (*scan_f32)(float* sums, Index count);

  const NumberLoops& of(DType number) const {
    if (number == DType::i64 || number == DType::u64) return number == DType::i64 ? i64 : u64;
    return number == DType::f32 ? f32 : number == DType::i32 ? i32 : f64;
  }
};

/// Part of some rows of a softmax or a norm, as dense lines of the type that it computes in. A line
/// is a part of one row or, if the rows lie side by side, has one element of each.
struct NormTile {
  const std::byte* from;
  std::byte* to;             ///< It may be `from`.
  Index from_step, to_step;  ///< In bytes, from line to line.
  Index rows, length;
};

/// Arrays with a number for each row, which are aligned and padded to kMostLanes.
struct NormStatistics {
  void* centres;  ///< The peak of a softmax, or else about the mean, or zero.
  void* sums;     ///< Of exp(x - centre), or of x - centre.
  void* squares;  ///< The sum of (x - centre)^2.
  /// An element becomes (x * unit - centre) * scale + offset. A unit is a power of two.
  void *units, *scales, *offsets;
};

enum class NormOutput : std::uint8_t {
  linear,
  exponential,  ///< exp(x - centre) * scale.
  scaled        ///< x * scale, where `from` has those exponentials.
};

struct NormLoops {
  struct Passes {
    /// Sets the centres and sums. If `to` is not null, it gets the exponentials.
    void (*sum_exponentials)(const NormTile&, const NormStatistics&);
    /// Sets the centres, sums and squares.
    void (*sum_moments)(const NormTile&, bool centres, const NormStatistics&);
    /// `weights` and `biases` have an element for each of the length, or are null.
    void (*write)(const NormTile&, NormOutput, const NormStatistics&, const void* weights,
                  const void* biases);
  };
  Passes along, across;
  // These set the units to 1, and the scales and offsets from the sums of whole rows.
  void (*finish_softmax)(const NormStatistics&, Index rows, bool logarithms);
  /// The squares become variances, epsilon included. Returns false if one is out of its Range.
  bool (*finish_norm)(const NormStatistics&, Index rows, Index length, bool centres,
                      double epsilon);
};

struct ModelLoops;

/// The first loop that suits is taken.
struct Loops {
  const Movers* movers;
  std::span<const AlongLoop> along;
  std::span<const AcrossLoop> across;
  std::span<const BlockLoop> blocks;
  // These are null or empty for an extension.
  const RunLoops* runs = nullptr;
  std::span<const NormLoops> norms = {};  ///< For f32 and for f64.
  std::span<const SmallLoop> small = {};
  const ModelLoops* models = nullptr;
};

// Each is defined only for its architecture.
extern const Loops kAvx2, kAvxVnni, kAvx512, kAvx512Vnni, kAvx512Bf16, kAmx;
extern const Loops kNeon, kNeonDot, kNeonBf16;
extern const Movers kAvx2Movers, kAvx512Movers, kNeonMovers;

}  // namespace plait::ops::cpu
