// Softmax and RMS norms of rows that lie side by side, without transposing them. A line has one
// element of each row. The first pass measures slices of lines, the second joins each row's slices,
// and the third streams through the lines again. Rows of one slice take a single pass.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/cpu/drivers.hpp"
#include "ops/cpu/passes.hpp"
#include "ops/cpu/ranges.hpp"
#include "ops/cpu/runs.hpp"
#include "ops/norms.hpp"

namespace plait::ops::cpu {
namespace {

constexpr Index kSliceLines = 64;  // Few enough to add in f32, and to stay in the second cache.
constexpr Index kFewestColumns = 64, kWidestJoin = 256, kWidestSlice = 1024, kWidestTile = 4096;

/// A piece is a tile: some lines of a strip of rows.
struct ColumnPlan {
  Normalization problem;  ///< Its rows are only the axes outside `down`.
  const Movers* movers;
  const RunLoops* loops;
  Axis<2> down = {};
  Index width = 0, lines = 0;  ///< Of a tile. The width is a multiple of kMostLanes.

  Index room() const { return padded(down.extent, kMostLanes); }
  Index slices() const { return parts_of(problem.along.extent, kSliceLines); }

  ColumnPlan tiled(Index widest, Index most_lines) const {
    ColumnPlan plan = *this;
    plan.width = padded(parts_of(down.extent, parts_of(down.extent, widest)), kMostLanes);
    plan.lines = std::min(most_lines, problem.along.extent);
    return plan;
  }
  Pieces pieces(Index bytes_for_each) const {
    return {
        problem.rows.count() * parts_of(down.extent, width) * parts_of(problem.along.extent, lines),
        streaming_time(bytes_for_each * width * lines)};
  }
};

struct ColumnTile {
  Index batch, left, width, top, lines;

  Index room() const { return padded(width, kMostLanes); }
};

// Each row is summarised by two numbers, kept as two lines of floats that are `room` apart. For a
// slice, softmax keeps its peak and the sum of exp(x - peak), and the RMS norm keeps only the sum
// of squares. For a whole row they are its peak, and the value to multiply by or add. In place
// of a peak the RMS norm has something negative, or the unit of a row that is out of range.
class ColumnWorker {
 public:
  ColumnWorker(const ColumnPlan& plan, const Operands& operands)
      : plan_(plan),
        problem_(plan.problem),
        loops_(plan.loops->f32),
        operands_(operands),
        reader_(*plan.movers, problem_.types[0], 1, DType::f32),
        memory_(*reinterpret_cast<Memory*>(scratch(sizeof(Memory)))) {}

  ColumnTile tile_at(Index piece) const {
    const Index strips = parts_of(plan_.down.extent, plan_.width), length = problem_.along.extent;
    const Index down = parts_of(length, plan_.lines);
    const Index left = piece % strips * plan_.width, top = piece / strips % down * plan_.lines;
    return {piece / strips / down, left, std::min(plan_.width, plan_.down.extent - left), top,
            std::min(plan_.lines, length - top)};
  }

  void measure(const ColumnTile& tile, float* peaks, Index room) const {
    float* sums = peaks + room;
    const std::byte* x = operands_.in[0] + offset(tile, 0);
    // Starting from a finite peak keeps a slice that is all -infinity from making its row NaN.
    std::fill_n(peaks, tile.room(), std::numeric_limits<float>::lowest());
    std::fill_n(sums, tile.room(), 0.F);
    for (Index at = 0; at < tile.lines; ++at) {
      prefetch_ahead(x, 0, tile, at);
      const float* line = read(x + at * step(0), tile);
      is_rms() ? map(Function::multiply_add, tile, sums, line, line, sums)
               : map(Function::maximum, tile, peaks, line, peaks);
    }
    if (is_rms()) return;
    // The sum is made in two halves, since one long run of additions could exceed the error bound.
    float* others = memory_.others.data();
    std::fill_n(others, tile.room(), 0.F);
    for (Index at = 0; at < tile.lines; ++at) {
      float* half = at % 2 == 0 ? sums : others;
      map(Function::add, tile, half, exponentials(read(x + at * step(0), tile), peaks, tile), half);
    }
    map(Function::add, tile, sums, sums, others);
  }

  void join(const ColumnTile& tile, const float* slices, float* peaks, Index room) const {
    const float* end = slices + 2 * room * plan_.slices();
    std::copy_n(slices, tile.room(), peaks);
    for (const float* slice = slices; slice != end && !is_rms(); slice += 2 * room) {
      map(Function::maximum, tile, peaks, slice, peaks);
    }
    std::fill_n(memory_.sums.begin(), tile.room(), 0.0);
    for (const float* slice = slices; slice != end; slice += 2 * room) {
      const float* sums = slice + room;
      if (!is_rms()) {
        map(Function::multiply, tile, memory_.line.data(), exponentials(slice, peaks, tile), sums);
        sums = memory_.line.data();
      }
      for (Index row = 0; row < tile.room(); ++row) memory_.sums[row] += sums[row];
    }
    finish(tile, peaks, peaks + room);
  }

  void apply(const ColumnTile& tile, const float* peaks, Index room) const {
    const Reader weights(*plan_.movers, problem_.types[2], 1, DType::f32);
    const Writer writer(*plan_.movers, DType::f32, problem_.types[1], 1);
    const std::byte* x = operands_.in[0] + offset(tile, 0);
    std::byte* out = operands_.out + offset(tile, 1);
    float* staged = memory_.line.data();
    const bool has_units = is_rms() && fold(Fold::max, tile, peaks) > 0;
    Rescaling how;
    (problem_.norm == Norm::log_softmax ? how.biases : how.weights) = peaks + room;
    for (Index at = 0; at < tile.lines; ++at) {
      prefetch_ahead(x, 0, tile, at);
      prefetch_ahead(out, 1, tile, at);
      const float* line = read(x + at * step(0), tile);
      if (has_units) {
        const auto in_units = [](float value, float unit) {
          return unit > 0 ? value * unit : value;
        };
        std::transform(line, line + tile.width, peaks, staged, in_units);
        line = staged;
      }
      if (problem_.norm == Norm::softmax) {
        line = exponentials(line, peaks, tile);
      } else if (problem_.norm == Norm::log_softmax) {
        map(Function::subtract, tile, staged, line, peaks);
        line = staged;
      } else if (problem_.types[2] != DType::opaque) {
        weights.copy(operands_.in[1] + (tile.top + at) * step(2), 1, bytes(&how.scale), 1);
      }
      std::byte* to = out + at * step(1);
      plan_.loops->rescale(line, tile.width, how,
                           writer.direct() ? reinterpret_cast<float*>(to) : staged);
      if (!writer.direct()) writer.copy(bytes(staged), tile.width, to);
    }
  }

  void normalize(const ColumnTile& tile) const {
    float* slice = memory_.measured.data();
    float* joined = slice + 2 * kWidestSlice;
    measure(tile, slice, kWidestSlice);
    join(tile, slice, joined, kWidestSlice);
    apply(tile, joined, kWidestSlice);
  }

 private:
  struct Memory {
    std::array<float, kWidestTile> line;
    std::array<float, 4 * kWidestSlice> measured;
    std::array<float, kWidestSlice> others;
    std::array<double, kWidestSlice> sums;
  };

  static std::byte* bytes(float* floats) { return reinterpret_cast<std::byte*>(floats); }
  bool is_rms() const { return problem_.norm == Norm::rms; }
  Index step(std::size_t i) const {
    return problem_.along.strides[i] * bytes_of(problem_.types[i]);
  }
  Index offset(const ColumnTile& tile, std::size_t i) const {
    return (problem_.rows.start_of(tile.batch)[i] + tile.left) * bytes_of(problem_.types[i]) +
           tile.top * step(i);
  }

  // The processor does not prefetch lines that are far apart, so this does.
  void prefetch_ahead(const std::byte* first, std::size_t i, const ColumnTile& tile,
                      Index at) const {
    const Index size = tile.width * bytes_of(problem_.types[i]);
    if (at + 2 >= tile.lines || step(i) == size) return;
    PrefetchRows{first + (at + 2) * step(i), 0, 1, size + kLineBytes - 1}.prefetch(tile.width);
  }

  const float* read(const std::byte* line, const ColumnTile& tile) const {
    return reinterpret_cast<const float*>(
        reader_.view(line, tile.width, bytes(memory_.line.data()), tile.room()));
  }

  void map(Function function, const ColumnTile& tile, float* out, const float* a,
           const float* b = nullptr, const float* c = nullptr) const {
    const auto given = [&](const float* x) {
      return reinterpret_cast<const std::byte*>(x != nullptr ? x : a);
    };
    loops_.maps[static_cast<std::size_t>(function)](given(a), given(b), given(c), bytes(out),
                                                    tile.room());
  }

  const float* exponentials(const float* line, const float* peaks, const ColumnTile& tile) const {
    plan_.loops->exponentials(line, tile.room(), peaks, memory_.line.data());
    return memory_.line.data();
  }

  double fold(Fold which, const ColumnTile& tile, const float* line) const {
    return loops_.folds[static_cast<std::size_t>(which)].along(
        reinterpret_cast<const std::byte*>(line), tile.width);
  }

  // Gives a unit to each row whose mean square is out of range, and measures it again in that.
  void rescale_rows(const ColumnTile& tile, float* units, float* means) const {
    if (Range<float>::holds(fold(Fold::min, tile, means)) &&
        Range<float>::holds(fold(Fold::max, tile, means))) {
      return;
    }
    const Index length = problem_.along.extent;
    const Reader reader(*plan_.movers, problem_.types[0], problem_.along.strides[0], DType::f32);
    for (Index row = 0; row < tile.width; ++row) {
      if (Range<float>::holds(means[row])) continue;
      const std::byte* x = operands_.in[0] + offset(tile, 0) + row * bytes_of(problem_.types[0]);
      double sum = 0;
      for (Index at = 0; at < length; at += kWidestTile) {
        const Index count = std::min(kWidestTile, length - at);
        reader.copy(x + at * step(0), count, bytes(memory_.line.data()), count);
        for (const double value : std::span(memory_.line).first(count)) sum += value * value;
      }
      const double unit = Range<float>::unit_for(means[row]);
      units[row] = static_cast<float>(unit);
      means[row] =
          static_cast<float>((sum / static_cast<double>(length) + problem_.epsilon) * unit * unit);
    }
  }

  // Turns each row's sum into the value that its elements are multiplied by, or have added.
  void finish(const ColumnTile& tile, float* peaks, float* results) const {
    const double share = is_rms() ? 1 / static_cast<double>(problem_.along.extent) : 1;
    const double epsilon = problem_.epsilon;
    for (Index row = 0; row < tile.room(); ++row) {
      results[row] = static_cast<float>(memory_.sums[row] * share + epsilon);
    }
    if (is_rms()) {
      rescale_rows(tile, peaks, results);
      map(Function::rsqrt, tile, results, results);
    } else if (problem_.norm == Norm::softmax) {
      for (Index row = 0; row < tile.room(); ++row) results[row] = 1 / results[row];
    } else {
      map(Function::log, tile, results, results);
      map(Function::negate, tile, results, results);
    }
  }

  const ColumnPlan& plan_;
  const Normalization& problem_;
  const NumberLoops& loops_;
  const Operands& operands_;
  Reader reader_;
  Memory& memory_;
};

void normalize_tiles(const ColumnPlan& plan, const Operands& operands, Index first, Index last) {
  const ColumnWorker worker(plan, operands);
  for (Index piece = first; piece < last; ++piece) worker.normalize(worker.tile_at(piece));
}

void measure_tiles(const ColumnPlan& plan, const Operands& operands, Index first, Index last) {
  const ColumnWorker worker(plan, operands);
  for (Index piece = first; piece < last; ++piece) {
    const ColumnTile tile = worker.tile_at(piece);
    const Index slice = tile.batch * plan.slices() + tile.top / kSliceLines;
    worker.measure(tile,
                   reinterpret_cast<float*>(operands.out) + 2 * plan.room() * slice + tile.left,
                   plan.room());
  }
}

void join_tiles(const ColumnPlan& plan, const Operands& operands, Index first, Index last) {
  const ColumnWorker worker(plan, operands);
  for (Index piece = first; piece < last; ++piece) {
    const ColumnTile tile = worker.tile_at(piece);
    const Index batch = 2 * plan.room() * tile.batch;
    worker.join(tile,
                reinterpret_cast<const float*>(operands.in[1]) + batch * plan.slices() + tile.left,
                reinterpret_cast<float*>(operands.out) + batch + tile.left, plan.room());
  }
}

void apply_tiles(const ColumnPlan& plan, const Operands& operands, Index first, Index last) {
  const ColumnWorker worker(plan, operands);
  const auto* measured = reinterpret_cast<const float*>(operands.in[2]);
  for (Index piece = first; piece < last; ++piece) {
    const ColumnTile tile = worker.tile_at(piece);
    worker.apply(tile, measured + 2 * plan.room() * tile.batch + tile.left, plan.room());
  }
}

}  // namespace

bool record_columns(Call& call, const Loops& loops, const Normalization& problem, Views views) {
  ColumnPlan plan = {problem, loops.movers, loops.runs};
  plan.down = plan.problem.rows.take(0);
  if (problem.norm == Norm::layer || plan.down.extent < kFewestColumns ||
      plan.down.strides[0] != 1 || plan.down.strides[1] != 1) {
    return false;
  }
  const Index cost = problem.norm == Norm::rms ? 6 : 10;
  const ColumnPlan measuring = plan.tiled(kWidestSlice, kSliceLines);
  if (plan.slices() == 1) {
    record_pass<normalize_tiles, InPlace::yes>(call, "normalize columns on the CPU", measuring,
                                               measuring.pieces(2 * cost), views[1], views[0],
                                               views[2]);
    return true;
  }
  const Index floats = 2 * plan.room() * plan.problem.rows.count();
  const AnyBuffer slices = call.list().temporary(DType::f32, {floats * plan.slices()});
  const AnyBuffer joined = call.list().temporary(DType::f32, {floats});
  record_pass<measure_tiles>(call, "measure columns on the CPU", measuring, measuring.pieces(cost),
                             slices, views[0]);
  const ColumnPlan joining = plan.tiled(kWidestJoin, problem.along.extent);
  record_pass<join_tiles>(
      call, "join columns on the CPU", joining,
      {joining.pieces(0).count, streaming_time(16 * joining.width * plan.slices())}, joined,
      views[0], slices);
  const ColumnPlan applying = plan.tiled(kWidestTile, kSliceLines / 4);
  record_pass<apply_tiles, InPlace::yes>(call, "rescale columns on the CPU", applying,
                                         applying.pieces(cost), views[1], views[0], views[2],
                                         joined);
  return true;
}

}  // namespace plait::ops::cpu
