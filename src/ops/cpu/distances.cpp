// Many-to-many cosine and squared Euclidean distances, from dot products and squared lengths.
#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/cpu/drivers.hpp"
#include "ops/cpu/passes.hpp"
#include "ops/cpu/ranges.hpp"
#include "ops/cpu/runs.hpp"

namespace plait::ops::cpu {
namespace {

constexpr Index kWidth = 1024, kPairPiece = 32 << 10;
enum View : std::size_t { kA, kB, kALengths, kBLengths, kDots };

/// A piece is a band of rows, over at most kWidth columns.
struct PairPlan {
  Product product, known;
  const Movers* movers;
  const AlongLoop* direct;  ///< Sums (a - b)^2 for one pair.
  Index band;
};

template <class Sum>
class PairWorker {
 public:
  PairWorker(const PairPlan& plan, const Operands& operands)
      : plan_(plan),
        product_(plan.product),
        known_(plan.known),
        operands_(operands),
        memory_(*reinterpret_cast<Memory*>(scratch(sizeof(Memory)))) {}

  void run(Index piece) const {
    const Index across = parts_of(product_.columns, kWidth),
                down = parts_of(product_.rows, plan_.band);
    const Index left = piece % across * kWidth, top = piece / across % down * plan_.band;
    const Index width = std::min(kWidth, product_.columns - left);
    const Product::Offsets item = product_.offsets(piece / across / down);
    const Product::Offsets from = known_.offsets(piece / across / down);
    const Writer out(*plan_.movers, product_.accumulator, product_.out.dtype, product_.out.column);
    const bool cosine = product_.metric == Metric::cosine;

    read(kBLengths, product_.accumulator, from.b + left * known_.b.row, known_.b.row, width,
         memory_.lengths);
    const Index b = item.b + left * product_.b.row;
    const Index odd_columns = cosine ? invert_lengths(b, width) : 0;
    for (Index row = top; row < std::min(top + plan_.band, product_.rows); ++row) {
      const Sum length =
          reinterpret_cast<const Sum*>(operands_.in[kALengths])[from.a + row * known_.a.row];
      read(kDots, known_.out.dtype, from.out + row * known_.out.row + left, 1, width,
           memory_.results);
      if (cosine) {
        cosines(length, width, item.a + row * product_.a.row, b, odd_columns);
      } else {
        squares(length, width, item.a + row * product_.a.row, b);
      }
      const Index at = item.out + row * product_.out.row + left * product_.out.column;
      out.copy(bytes(memory_.results), width, operands_.out + at * bytes_of(product_.out.dtype));
    }
  }

 private:
  using Run = std::array<Sum, kWidth>;
  struct Memory {
    Run lengths, scales, results, a, b;
    std::array<std::uint16_t, kWidth> odd_columns;
  };

  static std::byte* bytes(Run& run) { return reinterpret_cast<std::byte*>(run.data()); }

  // Loops in steps of a whole vector, so that the compiler vectorises the body.
  template <class Body>
  static void each(Index count, const Body& body) {
    for (Index first = 0; first < count; first += kMostLanes) {
      for (Index lane = 0; lane < kMostLanes; ++lane) body(first + lane);
    }
  }

  // Zero for a vector of zeros, and NaN for any other whose squared length is out of range.
  Sum scale_of(Sum square, View view, Index first) const {
    const auto wide = static_cast<double>(square);
    if (Range<Sum>::holds(wide)) return static_cast<Sum>(1 / std::sqrt(wide));
    const Product::Input& input = view == kA ? product_.a : product_.b;
    bool zeros = square == 0;
    for (Index at = 0; at < product_.depth && zeros; at += kWidth) {
      const Index count = std::min(kWidth, product_.depth - at);
      read(view, input.dtype, first + at * input.depth, input.depth, count, memory_.a);
      zeros = std::count(memory_.a.begin(), memory_.a.begin() + count, Sum{0}) == count;
    }
    return zeros ? 0 : std::numeric_limits<Sum>::quiet_NaN();
  }

  // Sets the columns' scales. Returns how many are NaN, which are the first `odd_columns`.
  Index invert_lengths(Index b, Index width) const {
    Index odd = 0;
    std::fill(memory_.scales.begin() + width, memory_.scales.begin() + padded(width, kMostLanes),
              0);
    for (Index at = 0; at < width; ++at) {
      memory_.scales[at] = scale_of(memory_.lengths[at], kB, b + at * product_.b.row);
      if (std::isnan(memory_.scales[at]))
        memory_.odd_columns[odd++] = static_cast<std::uint16_t>(at);
    }
    return odd;
  }

  void read(View view, DType type, Index first, Index stride, Index count, Run& to) const {
    Reader(*plan_.movers, type, stride, product_.accumulator)
        .copy(operands_.in[view] + first * bytes_of(type), count, bytes(to),
              padded(count, kMostLanes));
  }

  void cosines(Sum length, Index width, Index a, Index b, Index odd_columns) const {
    Memory& memory = memory_;
    const Sum scale = scale_of(length, kA, a);
    each(width, [&](Index at) {
      const Sum distance = 1 - memory.results[at] * scale * memory.scales[at];
      memory.results[at] = std::min<Sum>(std::max<Sum>(distance, 0), 2);  // These keep a NaN.
    });
    for (Index at = 0; at < width && scale == 0; ++at) {
      if (memory.scales[at] == 0) memory.results[at] = 0;
    }
    const bool odd_row = std::isnan(scale);
    for (Index next = 0; next < (odd_row ? width : odd_columns); ++next) {
      const Index at = odd_row ? next : memory.odd_columns[next];
      memory.results[at] = static_cast<Sum>(rescaled_cosine(
          *plan_.movers, product_, operands_.in[kA] + a * bytes_of(product_.a.dtype),
          operands_.in[kB] + (b + at * product_.b.row) * bytes_of(product_.b.dtype), length,
          memory.lengths[at]));
    }
  }

  // Where subtracting the dot product cancels more than three bits, this sums (a - b)^2 directly.
  void squares(Sum length, Index width, Index a, Index b) const {
    Memory& memory = memory_;
    each(width, [&](Index at) {
      memory.results[at] = length + memory.lengths[at] - 2 * memory.results[at];
    });
    for (Index at = 0; at < width && std::is_floating_point_v<Sum>; ++at) {
      const Sum result = memory.results[at];
      if (8 * result >= length + memory.lengths[at] && std::isfinite(result)) continue;
      memory.results[at] = sum_directly(a, b + at * product_.b.row);
    }
  }

  Sum sum_directly(Index a, Index b) const {
    double sum = 0;
    for (Index at = 0; at < product_.depth; at += kWidth) {
      const Index count = std::min(kWidth, product_.depth - at);
      read(kA, product_.a.dtype, a + at * product_.a.depth, product_.a.depth, count, memory_.a);
      read(kB, product_.b.dtype, b + at * product_.b.depth, product_.b.depth, count, memory_.b);
      plan_.direct->run({bytes(memory_.a), bytes(memory_.b), 0, 0, 1,
                         padded(count, kMostLanes) * Index{sizeof(Sum)}, &sum});
    }
    return static_cast<Sum>(sum);
  }

  const PairPlan& plan_;
  const Product &product_, &known_;
  const Operands& operands_;
  Memory& memory_;
};

void run_pairs(const PairPlan& plan, const Operands& operands, Index first, Index last) {
  with_sum_type(plan.product.accumulator, [&]<class Sum>(Sum) {
    const PairWorker<Sum> worker(plan, operands);
    for (Index piece = first; piece < last; ++piece) worker.run(piece);
  });
}

}  // namespace

void record_distances(Call& call, const Loops& loops, const Product& product, const Product& known,
                      Views views) {
  const auto direct = std::ranges::find_if(loops.along, [&](const AlongLoop& loop) {
    return loop.paired && loop.metric == Metric::squared_euclidean && loop.a == product.accumulator;
  });
  const Index width = std::min(kWidth, product.columns), band = kPairPiece / width;
  const Pieces pieces = {
      product.batches * parts_of(product.rows, band) * parts_of(product.columns, kWidth),
      streaming_time(16 * width * std::min(band, product.rows))};
  record_pass<run_pairs>(call, "distances from dots on the CPU",
                         PairPlan{product, known, loops.movers, &*direct, band}, pieces, views[5],
                         views[kA], views[kB], views[kALengths], views[kBLengths], views[kDots]);
}

}  // namespace plait::ops::cpu
