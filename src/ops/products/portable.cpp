#include "ops/products/portable.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "base/math.hpp"
#include "ops/fusible.hpp"
#include "ops/products/matrix.hpp"
#include "ops/products/shapes.hpp"

namespace plait::ops {
namespace {

using std::uint32_t;
using std::uint64_t;

// What fills a large GPU. They are the same for every device, and so is the order of the sums.
constexpr uint64_t kBusyThreads = uint64_t{1} << 17;
constexpr uint64_t kBusyGroups = 4096;
constexpr uint64_t kBusyTiles = 100;

constexpr uint64_t kThreads = kGroup;
constexpr uint64_t kSubgroup = 32;
constexpr uint64_t kSector = 8;  // Neighbouring loads that use the whole of what memory delivers.
constexpr std::int64_t kLongest = std::int64_t{1} << 30;  // Of an axis, for tiles and blocks.

uint64_t count(std::int64_t extent) { return static_cast<uint64_t>(extent); }

uint32_t log_of(uint64_t lanes) { return static_cast<uint32_t>(std::countr_zero(lanes)); }

uint64_t tiles_of(const Product& product, uint64_t side) {
  return divide_up(count(product.rows), side) * divide_up(count(product.columns), side) *
         count(product.batches);
}

// How the sums for `outputs` outputs are shared out.
struct Shares {
  /// A lane takes `round` elements before it waits, and is worth having for `least`.
  Shares(uint64_t outputs, uint64_t depth, uint64_t wanted, uint64_t round, uint64_t least)
      : lanes(wanted) {
    while (lanes < kThreads && outputs * lanes < kBusyThreads && lanes * least < depth) lanes *= 2;
    split(divide_up(outputs, kThreads / lanes), depth, round);
  }

  /// Shares the depth between more groups, if `all_groups` are too few.
  void split(uint64_t all_groups, uint64_t depth, uint64_t round) {
    constexpr uint64_t kFewestRounds = 8, kEnoughGroups = 512;
    constexpr uint64_t kMostRounds = 1024;  // Which keeps long sums accurate.
    groups = all_groups;
    const uint64_t rounds = std::max<uint64_t>(divide_up(depth, lanes * round), 1);
    const uint64_t wanted = divide_up(rounds, std::max<uint64_t>(kBusyGroups / groups, 1));
    // Sums that need a second launch anyway are cut finer, until they have groups for every part of
    // a GPU.
    const uint64_t fewest =
        rounds <= kFewestRounds
            ? kFewestRounds
            : std::clamp<uint64_t>(rounds * groups / kEnoughGroups, 1, kFewestRounds);
    span = std::clamp(wanted, fewest, kMostRounds) * lanes * round;
    splits = std::max<uint64_t>(divide_up(depth, span), 1);
  }

  uint64_t lanes, groups = 0, span = 0, splits = 0;
};

uint64_t lanes_for(uint64_t depth, uint64_t round, uint64_t most) {
  return std::bit_ceil(std::clamp<uint64_t>(divide_up(depth, round), 1, most));
}

// All of the outputs. Those that share the larger input come one after another.
Axes<3> outputs_of(const Product& product) {
  const Axis<3> rows = {product.rows, {product.a.row, 0, product.out.row}};
  const Axis<3> columns = {product.columns, {0, product.b.row, product.out.column}};
  Axes<3> axes;
  axes.push(product.rows < product.columns ? rows : columns);
  axes.push(product.rows < product.columns ? columns : rows);
  for (const Axis<3>& axis : batch_of(product)) axes.push(axis);
  return axes;
}

// Where an input is denser from one output to the next than along its vectors, makes that axis the
// fastest and returns its extent. Else returns 0.
uint64_t turn_across(Axes<3>& axes, const std::array<std::int64_t, 2>& steps) {
  Axis<3>* best = nullptr;
  for (std::size_t input = 0; input < steps.size(); ++input) {
    Axis<3>* axis = axes.begin() + axes.fastest(input);
    if (axis == axes.end() || std::abs(axis->strides[input]) >= std::abs(steps[input])) continue;
    if (best == nullptr || axis->extent > best->extent) best = axis;
  }
  if (best == nullptr) return 0;
  std::rotate(axes.begin(), best, best + 1);
  return count(axes.begin()->extent);
}

// As Shares in pairs.slang.
struct SumsPlan {
  uint32_t log_lanes, across, run, span, splits, gathering;
};

// An input whose vectors start within a word is read by the words that hold them.
bool is_in_whole_words(const CpuCall& arguments, const Pairs& pairs, std::size_t input) {
  std::uint64_t bits = address_of(first_element(arguments, input));
  for (const auto& strides : pairs.walk.strides)
    bits |= strides[input] * size_of(pairs.types[input]);
  return bits % 4 == 0;
}

void cover_pair_sums(const CpuCall& arguments, std::span<detail::Coverage> buffers) {
  const auto pairs = arguments.value<Pairs>(3);
  const auto plan = arguments.value<SumsPlan>(4);
  if (plan.splits == 1) buffers[2] = each_once(pairs.types[2], pairs.walk.rows);
  if (plan.gathering != 0 || pairs.metric == Metric::cosine) return;
  for (std::size_t input = 0; input < 2; ++input) {
    if (plan.run != 0 && !is_in_whole_words(arguments, pairs, input)) continue;
    buffers[input] = each_once(pairs.types[input], pairs.walk.rows * count(pairs.depth));
  }
  const auto is_alike = [](const auto& strides) { return strides[0] == strides[1]; };
  if (pairs.types[0] == pairs.types[1] && is_alike(pairs.steps) &&
      std::ranges::all_of(pairs.walk.strides, is_alike)) {
    buffers[1].follows = 0;
  }
}

void cover_column_sums(const CpuCall& arguments, std::span<detail::Coverage> buffers) {
  const auto pairs = arguments.value<Pairs>(3);
  if (arguments.value<SumsPlan>(4).splits != 1) return;
  buffers[2] = each_once(pairs.types[2], uint64_t{pairs.walk.rows} * pairs.rows);
}

void cover_tiles(const CpuCall& arguments, std::span<detail::Coverage> buffers) {
  const auto pairs = arguments.value<Pairs>(3);
  if (pairs.span != pairs.depth) return;
  buffers[2] = each_once(pairs.types[2], uint64_t{pairs.walk.rows} * pairs.rows * pairs.columns);
}

const Kernel& sums_kernel(Call& call, DType accumulator, bool by_columns) {
  const KernelFile file = by_columns ? KernelFile("column_sums") : KernelFile("pair_sums");
  return call.kernel(file, accumulator, file.name, {}, InPlace::no,
                     {by_columns ? cover_column_sums : cover_pair_sums});
}

// Adds each row of `sums`, which has the partial sums of one output. `axes` number the outputs.
void record_gathering(Call& call, Product product, Axes<3> axes, const AnyBuffer& sums,
                      const AnyBuffer& out) {
  product.depth = sums.shape()[1];
  product.a = product.b = {.dtype = product.accumulator, .depth = sums.strides()[1]};
  axes.pack(0, sums.strides()[0]);
  axes.pack(1, sums.strides()[0]);
  const bool dense = product.a.depth == 1;
  const uint64_t outputs = count(axes.count());
  uint64_t lanes = Shares(outputs, count(product.depth), 1, 16, 8).lanes;
  if (!dense) lanes = std::min(lanes, kThreads / std::bit_ceil(std::min(outputs, kSector)));
  const uint32_t run = dense && product.accumulator != DType::f64 ? 4 : 0;
  call.list().dispatch(
      sums_kernel(call, product.accumulator, false), groups(divide_up(outputs, kThreads / lanes)),
      sums, sums, out, Pairs(product, axes),
      SumsPlan{log_of(lanes), dense ? 0U : 1U, run, static_cast<uint32_t>(product.depth), 1, 1});
}

void record_sums(Call& call, Product product, Views given) {
  constexpr uint64_t kColumnsRound = 8;
  constexpr uint64_t kFewElements = 1 << 15;  // Scattered loads of them beat a second launch.
  std::array views = {given[0], given[1], given[2]};
  // column_sums wants the transposed matrix in `a`.
  if (product.columns > product.rows) {
    swap_inputs(product);
    std::swap(views[0], views[1]);
  }
  Axes<3> axes = outputs_of(product);
  const uint64_t outputs = checked_rows(axes.count());
  const uint64_t depth = count(product.depth);
  const uint64_t side = turn_across(axes, {product.a.depth, product.b.depth});
  const std::size_t widest = std::max(size_of(product.a.dtype), size_of(product.b.dtype));
  const bool dense = product.a.depth == 1 && product.b.depth == 1 && widest <= 4;
  const uint64_t run = dense ? 16 / widest : 0;
  const uint64_t round = dense ? 4 * run : 8;
  Shares shares(outputs, depth, lanes_for(depth, round, kSubgroup), round, round / 2);
  Pairs pairs(product, axes);

  const bool by_columns = side >= kSubgroup && axes.begin()->strides[0] == 1 &&
                          axes.begin()->strides[1] == 0 && depth >= kColumnsRound &&
                          product.accumulator != DType::f64 && product.metric != Metric::hamming;
  if (by_columns) {
    // A thread takes four outputs, and a group outputs of one strip.
    Axes<3> strips = axes;
    const Axis<3> along = strips.take(0);
    const uint64_t width =
        std::min(std::bit_ceil(divide_up(side, 4)), outputs < 4 * kBusyGroups ? 8 : kSubgroup);
    shares.lanes = lanes_for(depth, kColumnsRound, kThreads / width);
    shares.split(divide_up(side, 4 * kThreads / shares.lanes) * count(strips.count()), depth,
                 kColumnsRound);
    pairs = Pairs(product, strips);
    pairs.rows = static_cast<uint32_t>(side);
    pairs.out_row = along.strides[2];
  } else if (side != 0 && outputs * depth > kFewElements) {
    shares.lanes = lanes_for(depth, round, kThreads / std::bit_ceil(std::min(side, kSubgroup / 2)));
    shares.split(divide_up(outputs, kThreads / shares.lanes), depth, round);
  }

  const bool split = shares.splits > 1;
  const AnyBuffer sums =
      split ? call.list().temporary(product.accumulator, {outputs, 4 * shares.splits}) : views[2];
  call.list().dispatch(
      sums_kernel(call, product.accumulator, by_columns), groups(shares.groups, shares.splits),
      views[0], views[1], sums, pairs,
      SumsPlan{log_of(shares.lanes), side != 0 ? 1U : 0U, static_cast<uint32_t>(run),
               static_cast<uint32_t>(shares.span), static_cast<uint32_t>(shares.splits), 0});
  if (!split) return;
  if (product.metric != Metric::cosine)
    return record_gathering(call, product, axes, sums, views[2]);
  // A team adds few partial sums, but may have to go through its vectors again.
  const uint64_t lanes = Shares(outputs, depth, 1, 1, 1).lanes;
  call.list().dispatch(call.kernel("pair_sums", product.accumulator, "gather_cosines"),
                       groups(divide_up(outputs, kThreads / lanes)), views[0], views[1], sums,
                       views[2], Pairs(product, axes),
                       SumsPlan{log_of(lanes), 0, 0, 0, static_cast<uint32_t>(shares.splits), 0});
}

// Copies vectors of narrow integers into whole words, so that one instruction counts 32 bits.
AnyBuffer as_words(Commands& list, const Product& product, std::size_t operand,
                   const AnyBuffer& view, Product& words) {
  const Matrix source(product, operand, view);
  const auto per_word = static_cast<std::int64_t>(4 / size_of(source.layout.dtype));
  Matrix padded = source.with_aligned_lines(source.layout.dtype, true);
  padded.allocate(list);
  if (product.depth % per_word != 0) list.fill(padded.view.reinterpret<uint32_t>(), 0);
  source.convert_to(list, padded);
  padded.layout.dtype = DType::u32;
  padded.layout.row /= per_word;
  for (std::int64_t& stride : padded.layout.batch) stride /= per_word;
  padded.describe(words, operand);
  words.depth = (product.depth + per_word - 1) / per_word;
  return padded.view;
}

const Kernel& tiles_kernel(Call& call, bool large, DType accumulator) {
  return call.kernel(large ? KernelFile("large_tiles") : KernelFile("tiles"), accumulator, "tiles",
                     {}, InPlace::no, {cover_tiles});
}

// They need a little more than the 16 KiB of group memory that every GPU has.
bool has_large_tiles(Call& call) {
  return call.attachments().get<bool>("has large tiles", [&] {
    try {
      tiles_kernel(call, true, DType::f32);
    } catch (const Error& error) {
      if (error.code() != Errc::unsupported) throw;
      return std::make_shared<bool>(false);
    }
    return std::make_shared<bool>(true);
  });
}

void record_tiles(Call& call, const Product& product, Views views) {
  if (product.metric == Metric::hamming && size_of(product.a.dtype) < 4) {
    Product words = product;
    const std::array wide = {as_words(call.list(), product, 0, views[0], words),
                             as_words(call.list(), product, 1, views[1], words), views[2]};
    return record_tiles(call, words, wide);
  }
  const uint64_t large = tiles_of(product, 128);
  const bool use_large = product.accumulator == DType::f32 && large >= kBusyTiles &&
                         3 * large <= tiles_of(product, 64) && has_large_tiles(call);
  const Kernel& kernel = tiles_kernel(call, use_large, product.accumulator);
  dispatch_tiles(call, kernel, use_large ? 128 : 64, product, views);
}

// Calls dispatch(pairs, out) for a kernel that takes one span of the depth in each layer of its
// grid. If there are several, it gets a temporary for their sums, and those are then added.
template <class Dispatch>
void dispatch_spans(Call& call, const Product& product, Views views, uint64_t span,
                    const Dispatch& dispatch) {
  if (span >= count(product.depth)) return dispatch(Pairs(product, batch_of(product)), views[2]);
  const std::int64_t outputs = product.rows * product.columns * product.batches;
  const auto splits = static_cast<std::int64_t>(divide_up(count(product.depth), span));
  const AnyBuffer sums = call.list().temporary(product.accumulator, {splits, outputs});
  Product parts = product;
  Matrix(product, 2).dense(product.accumulator).describe(parts, 2);
  Pairs pairs(parts, batch_of(parts));
  pairs.span = static_cast<std::int64_t>(span);
  pairs.out_split = outputs;
  dispatch(pairs, sums);

  Axes<3> axes;
  axes.push({product.columns, {0, 0, product.out.column}});
  axes.push({product.rows, {0, 0, product.out.row}});
  for (const Axis<3>& axis : batch_of(product)) axes.push(axis);
  record_gathering(call, product, axes, sums.transpose({1, 0}), views[2]);
}

// As in blocks.slang.
struct BlocksPlan {
  uint32_t log_lanes, across, blocks, transposes;
};

constexpr uint64_t kBlockSide = 4;

bool suits_blocks(const Product& product) {
  return (product.metric == Metric::dot || product.metric == Metric::squared_euclidean) &&
         product.columns > 1 && product.depth > 0 &&
         std::max({product.rows, product.columns, product.depth}) <= kLongest &&
         tiles_of(product, kBlockSide) <= count(kLongest) / kSector;
}

// How many lanes share the depth of each of so many blocks.
uint64_t lanes_of_block(const Product& product, uint64_t blocks, bool across) {
  constexpr uint64_t kSmallWork = uint64_t{1} << 14;  // Steps of all lanes together.
  const uint64_t depth = count(product.depth);
  const uint64_t steps = divide_up(depth, kBlockSide);
  const uint64_t least = across || steps < 2 * kSector ? 1 : kSector;
  uint64_t lanes = Shares(blocks, depth, least, kBlockSide, kBlockSide).lanes;
  if (blocks * steps > kSmallWork) {
    // A group keeps enough blocks to share the larger input, and to load it in whole sectors.
    const uint64_t down = std::min(divide_up(count(product.rows), kBlockSide), kBlockSide);
    lanes =
        std::min(lanes, kThreads / std::bit_ceil(std::min(blocks, down * (across ? kSector : 1))));
  }
  return lanes < kBlockSide ? 1 : lanes;
}

void record_blocks(Call& call, Product product, Views given) {
  constexpr uint64_t kMostUnsplitSteps = 12, kFewestSteps = 4, kWantedGroups = 512;
  std::array views = {given[0], given[1], given[2]};
  // Blocks go down the rows first, so those that share a part of `b` are neighbours.
  if (product.rows > product.columns) {
    swap_inputs(product);
    std::swap(views[0], views[1]);
  }
  const bool across = std::abs(product.b.row) < std::abs(product.b.depth);
  const uint64_t blocks = tiles_of(product, kBlockSide);
  const uint64_t lanes = lanes_of_block(product, blocks, across);
  const uint64_t all_groups = divide_up(blocks, kThreads / lanes);
  const uint64_t steps = divide_up(count(product.depth), lanes * kBlockSide);
  const uint64_t splits =
      steps <= kMostUnsplitSteps
          ? 1
          : std::clamp<uint64_t>(kWantedGroups / all_groups, 1, steps / kFewestSteps);
  const uint64_t span = divide_up(steps, splits) * lanes * kBlockSide;
  const Kernel& kernel =
      call.kernel("blocks", product.accumulator, "blocks", {}, InPlace::no, {cover_tiles});
  dispatch_spans(call, product, views, span, [&](const Pairs& pairs, const AnyBuffer& out) {
    const BlocksPlan plan = {log_of(lanes), across ? 1U : 0U,
                             static_cast<uint32_t>(blocks / count(product.batches)),
                             std::abs(pairs.out_row) < std::abs(pairs.out_column) ? 1U : 0U};
    call.list().dispatch(kernel, groups(all_groups, divide_up(count(product.depth), span)),
                         views[0], views[1], out, pairs, plan);
  });
}

// As in rmsd.slang.
struct RmsdPlan {
  std::array<std::int64_t, 2> axes;
  uint32_t log_lanes, aligned, span, splits, pass, unused;
};

}  // namespace

Pairs::Pairs(const Product& product, const Axes<3>& walked)
    : walk(walked.walk()),
      depth(product.depth),
      steps{product.a.depth, product.b.depth},
      lines{product.a.row, product.b.row},
      out_row(product.out.row),
      out_column(product.out.column),
      span(product.depth),
      rows(static_cast<uint32_t>(product.rows)),
      columns(static_cast<uint32_t>(product.columns)),
      types{product.a.dtype, product.b.dtype, product.out.dtype},
      metric(product.metric) {}

Grid Pairs::tiles(uint64_t side) const {
  return groups(divide_up(rows, side) * divide_up(columns, side), walk.rows,
                divide_up(count(depth), count(span)));
}

bool suits_tiles(const Product& product) {
  // A tile of 64 by 64 takes about as long as this many sums, and a GPU makes many at once.
  constexpr uint64_t kSumsPerTile = 273;
  constexpr uint64_t kTilesAtOnce = 32;
  const uint64_t outputs = count(product.rows * product.columns * product.batches);
  return product.depth > 0 &&
         std::max({product.rows, product.columns, product.depth}) <= kLongest &&
         outputs > kSumsPerTile * std::max(tiles_of(product, 64), kTilesAtOnce);
}

bool prefers_blocks(const Call& call, const Product& product, uint64_t side, double speedup) {
  // What blocks multiply while tiles wait for their slabs. A CPU has no such wait.
  constexpr double kHeadStart = 3 << 23;
  const auto work = [&](uint64_t of_side) {
    return static_cast<double>(tiles_of(product, of_side) * of_side * of_side) *
           static_cast<double>(product.depth);
  };
  const DeviceInfo& info = call.traits().info;
  const bool is_gpu = !info.software && info.backend != "cpu";
  return suits_blocks(product) &&
         (!suits_tiles(product) ||
          (is_gpu && work(kBlockSide) < kHeadStart + work(side) / speedup));
}

void dispatch_tiles(Call& call, const Kernel& kernel, uint64_t side, const Product& product,
                    Views views) {
  constexpr uint64_t kLeastSpan = 128;  // A whole number of every kernel's slabs.
  const uint64_t depth = count(product.depth);
  const uint64_t wanted = std::max<uint64_t>(2 * kBusyTiles / tiles_of(product, side), 1);
  const uint64_t span = round_up(divide_up(depth, wanted), kLeastSpan);
  dispatch_spans(call, product, views, 2 * span > depth ? depth : span,
                 [&](const Pairs& pairs, const AnyBuffer& out) {
                   call.list().dispatch(kernel, pairs.tiles(side), views[0], views[1], out, pairs);
                 });
}

void record_portable(Call& call, const Product& product, Views views) {
  call.check_length(product.depth);
  if (prefers_blocks(call, product, 64, 2)) return record_blocks(call, product, views);
  if (suits_tiles(product)) return record_tiles(call, product, views);
  record_sums(call, product, views);
}

void record_long_sums(Call& call, const Product& product, Views views) {
  constexpr uint64_t kRound = 4;
  call.check_length(product.depth);
  const auto dispatch = [&](const Product& of, const Axes<3>& axes, const Shares& shares,
                            const AnyBuffer& a, const AnyBuffer& b, const AnyBuffer& out,
                            bool gathers) {
    call.list().dispatch(call.kernel("long_sums", DType::i32, "long_sums"),
                         groups(shares.groups, shares.splits), a, b, out, Pairs(of, axes),
                         SumsPlan{log_of(shares.lanes), 0, 0, static_cast<uint32_t>(shares.span),
                                  static_cast<uint32_t>(shares.splits), gathers ? 1U : 0U});
  };
  Axes<3> axes = outputs_of(product);
  const uint64_t outputs = checked_rows(axes.count());
  const Shares shares(outputs, count(product.depth), 1, kRound, kRound);
  if (shares.splits == 1)
    return dispatch(product, axes, shares, views[0], views[1], views[2], false);
  const AnyBuffer sums = call.list().temporary(DType::i64, {outputs, shares.splits});
  dispatch(product, axes, shares, views[0], views[1], sums, false);

  Product parts = product;
  parts.depth = static_cast<std::int64_t>(shares.splits);
  parts.a = parts.b = {.dtype = DType::i64};
  axes.pack(0, parts.depth);
  axes.pack(1, parts.depth);
  Shares whole(outputs, shares.splits, 1, kRound, kRound);
  whole.span = std::exchange(whole.splits, 1) * whole.span;
  dispatch(parts, axes, whole, sums, sums, views[2], true);
}

void record_rmsd(Call& call, const Rmsd& problem, Views views) {
  constexpr uint32_t kPasses = 3;
  constexpr uint32_t kSums = 9;
  constexpr uint64_t kRound = 4;
  const Product& product = problem.product;
  call.check_length(product.depth);
  const Axes<3> axes = outputs_of(product);
  const uint64_t outputs = checked_rows(axes.count());
  const uint64_t points = count(product.depth);
  // Every lane finds its team's rotation, so teams are no larger than they have to be.
  const Shares shares(outputs, points, lanes_for(points, 16, 8), kRound, kRound);
  const bool aligned = problem.alignment == Alignment::rigid && points != 0;
  const bool split = shares.splits > 1;
  const AnyBuffer partials = call.list().temporary(
      product.accumulator, {split ? outputs : 0, kPasses, shares.splits, kSums});
  RmsdPlan plan = {problem.axes,
                   log_of(shares.lanes),
                   aligned ? 1U : 0U,
                   static_cast<uint32_t>(shares.span),
                   static_cast<uint32_t>(shares.splits),
                   split && !aligned ? kPasses - 1 : 0,
                   0};
  for (const uint32_t last = split ? kPasses : 0; plan.pass <= last; ++plan.pass) {
    call.list().dispatch(call.kernel("rmsd", product.accumulator, "rmsd", {}, InPlace::yes),
                         groups(shares.groups, plan.pass == last ? 1 : shares.splits), views[0],
                         views[1], partials, partials, views[2], Pairs(product, axes), plan);
  }
}

}  // namespace plait::ops
