// The blocked matrix product. A piece is a rectangle of the output. It packs what it needs of both
// operands itself, a block of depth at a time, so pieces share nothing and never wait. The size of
// the rectangles follows the number of threads, but the order of every sum is fixed.
#include <algorithm>
#include <bit>
#include <cstring>

#include "ops/cpu/drivers.hpp"
#include "ops/cpu/passes.hpp"
#include "ops/cpu/runs.hpp"
#include "ops/products/shapes.hpp"
#include "os/threads.hpp"

namespace plait::ops::cpu {
namespace {

constexpr Index kBlockBytes = 512 << 10;  // Of `b`: half of a common second cache.
constexpr Index kAheadBytes = 4096;
constexpr Index kMostRows = 1056;
constexpr Index kPackingCost = 48;     // Packing an element takes as long as this many products.
constexpr Index kLeastWork = 1 << 18;  // Products that are worth a piece of their own.

struct MatrixPlan {
  Product product;
  const Movers* movers;
  const BlockLoop* loop;
  Index rows = 0, columns = 0;  ///< Of a piece.
};

bool suits(const BlockLoop& loop, const Product& product) {
  constexpr Index kExactDepth = 1 << 17;  // Below it, no sum of i8 products wraps.
  const DType a = product.a.dtype, b = product.b.dtype;
  if (size_of(loop.element) < 4) {
    return a == loop.element && b == loop.element &&
           (loop.sum == product.accumulator ||
            (loop.sum == DType::i32 && product.depth < kExactDepth));
  }
  return loop.sum == product.accumulator &&
         (loop.element == loop.sum || (size_of(a) == 1 && size_of(b) == 1));
}

Index count_pieces(const Product& product, Index rows, Index columns) {
  return product.batches * parts_of(product.rows, rows) * parts_of(product.columns, columns);
}

/// The work of a piece of this size, for each step of depth.
Index cost_of(Index rows, Index columns) {
  return rows * columns + kPackingCost * (rows + columns);
}

// Tries finer and finer cuts, and keeps the one with which the slowest thread finishes soonest.
void cut(MatrixPlan& plan) {
  const Product& product = plan.product;
  const BlockLoop& loop = *plan.loop;
  const auto threads = static_cast<Index>(processor_count());
  Index down = parts_of(product.rows, kMostRows);
  Index across = parts_of(product.columns, kBlockBytes / (loop.units * loop.unit_bytes()));
  Index best = INT64_MAX;
  for (Index turn = 0; turn < 2 * threads; ++turn) {
    const Index rows = padded(parts_of(product.rows, down), loop.tile_rows);
    const Index columns = padded(parts_of(product.columns, across), loop.tile_columns);
    const Index pieces = count_pieces(product, rows, columns);
    const Index time = parts_of(pieces, threads) * cost_of(rows, columns);
    if (time < best) {
      best = time;
      plan.rows = rows;
      plan.columns = columns;
    }
    if (pieces >= 8 * threads || rows * columns * product.depth < 2 * kLeastWork) break;
    ++(rows >= columns || columns == loop.tile_columns ? down : across);
  }
}

/// Packs blocks of one operand. Either of its axes may be the one that is close together in memory,
/// and is read along that one; where the loop wants the other, whole units are transposed.
class Packer {
 public:
  Packer(const MatrixPlan& plan, const Product::Input& input, std::byte* stage)
      : movers_(*plan.movers),
        loop_(*plan.loop),
        stage_(stage),
        along_(input.depth == 1 || std::abs(input.depth) <= std::abs(input.row)),
        reader_(movers_, input.dtype, along_ ? input.depth : input.row, loop_.element),
        bytes_(bytes_of(input.dtype)),
        row_step_(input.row * bytes_),
        depth_step_(input.depth * bytes_),
        per_unit_(loop_.unit_bytes() / bytes_of(loop_.element)) {}

  /// Room for a strip or a tile in the other layout, and for one unit's lines.
  static Index stage_bytes(const MatrixPlan& plan) {
    return 2 * plan.loop->strip_rows * plan.loop->a_step() + 8 * padded(plan.columns, kLineBytes);
  }

  const std::byte* at(const std::byte* first, Index row, Index depth) const {
    return first + row * row_step_ + depth * depth_step_;
  }

  PrefetchRows upcoming(const std::byte* from, Index rows, Index depth) const {
    if ((along_ ? depth_step_ : row_step_) != bytes_) return {};
    const Index spill = kLineBytes - 1;  // The run may start anywhere in a line.
    return along_ ? PrefetchRows{from, row_step_, rows, depth * bytes_ + spill}
                  : PrefetchRows{from, depth_step_, depth, rows * bytes_ + spill};
  }

  /// As Block::a.
  void pack_rows(const std::byte* from, Index rows, Index depth, std::byte* to) const {
    if (along_) return copy_rows(from, rows, padded(rows, loop_.tile_rows), depth, to);
    const Index room = loop_.strip_rows;
    interleave(from, rows, depth, {.to = stage_, .columns = room, .tile_columns = room});
    transpose(stage_, room * loop_.unit_bytes(), to, loop_.a_step(), room_for(depth), room);
  }

  /// As Block::b, with tiles `step` bytes apart.
  void pack_tiles(const std::byte* from, Index rows, Index depth, std::byte* to, Index step) const {
    const Index tile = loop_.tile_columns;
    if (!along_) {
      return interleave(
          from, rows, depth,
          {.to = to, .to_step = step, .columns = padded(rows, tile), .tile_columns = tile});
    }
    for (Index first = 0; first < rows; first += tile, to += step) {
      copy_rows(at(from, first, 0), std::min(tile, rows - first), tile, depth, stage_);
      transpose(stage_, loop_.a_step(), to, tile * loop_.unit_bytes(), tile, room_for(depth));
    }
  }

  Index units(Index depth) const { return parts_of(depth, per_unit_); }

 private:
  Index room_for(Index depth) const { return padded(units(depth), kMostLanes); }

  void transpose(const std::byte* from, Index from_step, std::byte* to, Index to_step, Index rows,
                 Index columns) const {
    (loop_.unit_bytes() == 4 ? movers_.transpose4 : movers_.transpose8)(from, from_step, to,
                                                                        to_step, rows, columns);
  }

  void copy_rows(const std::byte* from, Index rows, Index room, Index depth, std::byte* to) const {
    for (Index row = 0; row < room; ++row) {
      reader_.copy(at(from, std::min(row, rows - 1), 0), row < rows ? depth : 0,
                   to + row * loop_.a_step(), room_for(depth) * per_unit_);
    }
  }

  void interleave(const std::byte* from, Index rows, Index depth, Interleaving lines) const {
    const auto run = movers_.interleave[std::countr_zero(size_of(loop_.element))];
    std::byte* staged = stage_ + loop_.strip_rows * loop_.a_step();
    const Index staged_step = lines.columns * bytes_of(loop_.element);
    const Index ahead = std::max(per_unit_, kAheadBytes / (rows * bytes_));
    PrefetchRows next = upcoming(at(from, 0, std::min(ahead, depth - 1)), rows, depth - ahead);
    for (Index first = 0; first < room_for(depth) * per_unit_; first += per_unit_) {
      next.prefetch(per_unit_ * parts_of(next.bytes, kLineBytes));
      if (reader_.direct() && rows == lines.columns && first + per_unit_ <= depth) {
        lines.from = at(from, 0, first);
        lines.from_step = depth_step_;
      } else {
        for (Index line = first; line < first + per_unit_; ++line) {
          reader_.copy(at(from, 0, std::min(line, depth - 1)), line < depth ? rows : 0,
                       staged + (line - first) * staged_step, lines.columns);
        }
        lines.from = staged;
        lines.from_step = staged_step;
      }
      run(lines);
      lines.to += lines.tile_columns * loop_.unit_bytes();
    }
  }

  const Movers& movers_;
  const BlockLoop& loop_;
  std::byte* stage_;
  bool along_;
  Reader reader_;
  Index bytes_, row_step_, depth_step_, per_unit_;
};

class MatrixWorker {
 public:
  explicit MatrixWorker(const MatrixPlan& plan)
      : plan_(plan),
        product_(plan.product),
        loop_(*plan.loop),
        block_depth_(loop_.units * loop_.unit_bytes() / bytes_of(loop_.element)),
        b_step_(loop_.units * loop_.tile_columns * loop_.unit_bytes() + kLineBytes),
        c_step_(padded(plan.columns * loop_.unit_bytes(), 2 * kLineBytes) + kLineBytes),
        a_(scratch(a_bytes() + b_bytes() + c_bytes() + Packer::stage_bytes(plan))),
        b_(a_ + a_bytes()),
        c_(b_ + b_bytes()),
        a_packer_(plan, product_.a, c_ + c_bytes()),
        b_packer_(plan, product_.b, c_ + c_bytes()),
        out_(*plan.movers, loop_.sum, product_.out.dtype, product_.out.column) {}

  void run(const Operands& operands, Index piece) const {
    const Index across = parts_of(product_.columns, plan_.columns);
    const Index down = parts_of(product_.rows, plan_.rows);
    const Index row = piece / across % down * plan_.rows, column = piece % across * plan_.columns;
    const Product::Offsets item = product_.offsets(piece / across / down);
    const Index out = item.out + row * product_.out.row + column * product_.out.column;
    multiply(a_packer_.at(operands.in[0] + item.a * bytes_of(product_.a.dtype), row, 0),
             b_packer_.at(operands.in[1] + item.b * bytes_of(product_.b.dtype), column, 0),
             operands.out + out * bytes_of(product_.out.dtype),
             std::min(plan_.rows, product_.rows - row),
             std::min(plan_.columns, product_.columns - column));
  }

 private:
  bool one_block() const { return product_.depth <= block_depth_; }
  Index a_bytes() const { return loop_.strip_rows * loop_.a_step(); }
  Index b_bytes() const { return plan_.columns / loop_.tile_columns * b_step_; }
  Index c_bytes() const { return (one_block() ? loop_.strip_rows : plan_.rows) * c_step_; }

  void multiply(const std::byte* a, const std::byte* b, std::byte* out, Index rows,
                Index columns) const {
    const Index strip = loop_.strip_rows;
    const Index out_step = product_.out.row * bytes_of(product_.out.dtype);
    for (Index from = 0; from < product_.depth; from += block_depth_) {
      const Index depth = std::min(block_depth_, product_.depth - from);
      b_packer_.pack_tiles(b_packer_.at(b, 0, from), columns, depth, b_, b_step_);
      for (Index first = 0; first < rows; first += strip) {
        const Index count = std::min(strip, rows - first);
        const Index next = std::min(strip, rows - first - count);
        std::byte* sums = one_block() ? c_ : c_ + first * c_step_;
        a_packer_.pack_rows(a_packer_.at(a, first, from), count, depth, a_);
        loop_.run({a_, b_, sums, b_step_, c_step_, count, columns, a_packer_.units(depth),
                   from == 0,
                   next > 0 ? a_packer_.upcoming(a_packer_.at(a, first + count, from), next, depth)
                            : PrefetchRows()});
        for (Index row = 0; row < count && from + depth == product_.depth; ++row) {
          out_.copy(sums + row * c_step_, columns, out + (first + row) * out_step);
        }
      }
    }
  }

  const MatrixPlan& plan_;
  const Product& product_;
  const BlockLoop& loop_;
  Index block_depth_, b_step_, c_step_;
  std::byte *a_, *b_, *c_;
  Packer a_packer_, b_packer_;
  Writer out_;
};

void multiply(const MatrixPlan& plan, const Operands& operands, Index first, Index last) {
  const MatrixWorker worker(plan);
  for (Index piece = first; piece < last; ++piece) worker.run(operands, piece);
}

const BlockLoop* find_loop(const Loops& loops, const Product& product) {
  for (const BlockLoop& loop : loops.blocks) {
    if (suits(loop, product)) return &loop;
  }
  return nullptr;
}

}  // namespace

bool has_matrix_loop(const Loops& loops, const Product& product) {
  return find_loop(loops, product) != nullptr;
}

void record_matrices(Call& call, const Loops& loops, const Product& product, Views views) {
  constexpr float kProductsPerNanosecond = 48;
  MatrixPlan plan = {product, loops.movers, find_loop(loops, product)};
  const bool swapped = std::abs(product.out.row) < std::abs(product.out.column);
  if (swapped) swap_inputs(plan.product);
  cut(plan);
  const auto work = static_cast<float>(cost_of(plan.rows, plan.columns));
  const Pieces pieces = {count_pieces(plan.product, plan.rows, plan.columns),
                         300 + work * static_cast<float>(product.depth) / kProductsPerNanosecond};
  record_pass<multiply>(call, "multiply matrices on the CPU", plan, pieces, views[2],
                        views[swapped ? 1 : 0], views[swapped ? 0 : 1]);
}

}  // namespace plait::ops::cpu
