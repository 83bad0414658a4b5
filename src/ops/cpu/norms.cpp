// Softmax and norms, a tile at a time. A tile of whole rows is measured and written while it is in
// the cache. Longer rows are cut into slices: one pass measures those, a second merges each row's
// measures, and a third writes. The cuts depend on the shape alone, so threads change no result.
#include "ops/norms.hpp"

#include <algorithm>
#include <cmath>

#include "ops/cpu/drivers.hpp"
#include "ops/cpu/passes.hpp"
#include "ops/cpu/ranges.hpp"
#include "ops/cpu/runs.hpp"

namespace plait::ops::cpu {
namespace {

constexpr Index kSmallTileElements =
    4 << 10;  // Where rows allow: its passes stay in the first cache.
constexpr Index kLargeTileElements = 64 << 10;  // These stay in the second.
constexpr Index kMostTileRows = 1024;
constexpr Index kFewLines = 8;  // Up to this length, a vector takes one element of many rows.
constexpr Index kStatistics = 6, kMeasures = 3;  // Of NormStatistics: all, and what a slice has.

/// A piece is one slice of a band of rows.
struct NormPlan {
  Normalization problem;  ///< Its rows are only the axes outside `down`.
  const Movers* movers;
  const NormLoops* loops;
  Axis<2> down = {};
  bool across = false;  ///< A line of a tile has one element of each row.
  Index tile_rows = 1, slice = 0;
  Index band = 1;  ///< Fusion may change it.

  Index slices() const { return parts_of(problem.along.extent, slice); }
  Index bands() const { return problem.rows.count() * parts_of(down.extent, band); }
  bool is_softmax() const { return problem.norm <= Norm::log_softmax; }
};

/// Rows [top, top + rows) of `down` in one item of the batch, from element `first` on.
struct TilePlace {
  Index batch, top, rows, first, length;
};

/// Moves the lines of tiles between one view and dense memory.
class TileCopier {
 public:
  TileCopier(const NormPlan& plan, std::size_t view)
      : plan_(plan),
        view_(view),
        bytes_(bytes_of(plan.problem.types[view])),
        line_stride_(plan.across ? plan.problem.along.strides[view] : plan.down.strides[view]),
        stride_(plan.across ? plan.down.strides[view] : plan.problem.along.strides[view]),
        copier_(*plan.movers, plan.problem.types[view], line_stride_, stride_,
                plan.problem.number) {}

  bool direct() const { return copier_.reader.direct(); }
  /// Whether the view's lines follow each other without gaps.
  bool is_one_run(Index width) const { return line_stride_ == width * stride_; }
  Index step() const { return line_stride_ * bytes_; }
  Index offset(const TilePlace& place) const {
    return (plan_.problem.rows.start_of(place.batch)[view_] +
            place.top * plan_.down.strides[view_] +
            place.first * plan_.problem.along.strides[view_]) *
           bytes_;
  }

  void read(const std::byte* from, Index lines, Index width, std::byte* to, Index to_step) const {
    for (Index line = 0, count = 0; line < lines; line += count) {
      count = at_once(lines, line, width);
      copier_.read(from + line * step(), count, width, to + line * to_step, to_step);
    }
  }
  void write(const std::byte* from, Index from_step, Index lines, Index width,
             std::byte* to) const {
    for (Index line = 0, count = 0; line < lines; line += count) {
      count = at_once(lines, line, width);
      copier_.write(from + line * from_step, from_step, count, width, to + line * step());
    }
  }

 private:
  // So few lines are quicker to gather one by one than to transpose.
  Index at_once(Index lines, Index done, Index width) const {
    if (is_one_run(width)) return lines;
    return lines <= kFewLines ? 1 : std::min(lines - done, RowCopier::kMostCrossing);
  }

  const NormPlan& plan_;
  std::size_t view_;
  Index bytes_, line_stride_, stride_;
  RowCopier copier_;
};

/// The inputs are x, the weights, the biases, and what the pass before has left.
template <class T>
class NormWorker {
 public:
  NormWorker(const NormPlan& plan, const Operands& operands)
      : plan_(plan),
        problem_(plan.problem),
        passes_(plan.across ? plan.loops->across : plan.loops->along),
        operands_(operands),
        x_(plan, 0),
        out_(plan, 1),
        room_(padded(plan.tile_rows, kMostLanes)),
        line_room_(padded(plan.slice, kMostLanes)),
        numbers_(reinterpret_cast<T*>(
            scratch((kStatistics * room_ + 2 * line_room_) * kBytes + stage_bytes()))),
        weights_(numbers_ + kStatistics * room_),
        stage_(reinterpret_cast<std::byte*>(weights_ + 2 * line_room_)) {}

  /// Calls `pass` for each tile of the pieces.
  void run(void (NormWorker::*pass)(const TilePlace&), Index first, Index last) {
    const Index bands = parts_of(plan_.down.extent, plan_.band), all_bands = plan_.bands();
    for (Index piece = first; piece < last; ++piece) {
      const Index band = piece % all_bands, from = piece / all_bands * plan_.slice;
      const Index end = std::min((band % bands + 1) * plan_.band, plan_.down.extent);
      for (Index top = band % bands * plan_.band; top < end; top += plan_.tile_rows) {
        (this->*pass)({band / bands, top, std::min(plan_.tile_rows, end - top), from,
                       std::min(plan_.slice, problem_.along.extent - from)});
      }
    }
  }

  void normalize(const TilePlace& place) {
    NormTile tile = load(place);
    const bool keeps = problem_.norm == Norm::softmax;
    aim(tile, place);
    measure(tile, keeps);
    finish(place);
    if (keeps) tile = {tile.to, tile.to, tile.to_step, tile.to_step, tile.rows, tile.length};
    write(tile, place, keeps ? NormOutput::scaled : NormOutput::linear);
  }

  void measure_slice(const TilePlace& place) {
    measure(load(place), false);
    for (Index each = 0; each < kMeasures; ++each) {
      std::copy_n(array(each), place.rows,
                  reinterpret_cast<T*>(operands_.out) + place_of_measure(place, each));
    }
  }

  void merge_slices(const TilePlace& place) {
    const T* const kept = reinterpret_cast<const T*>(operands_.in[3]);
    const Index gap = place_of_measure(place, 1) - place_of_measure(place, 0);
    for (Index row = 0; row < place.rows; ++row) {
      merge(row, plan_.slice, [&](Index slice) {
        const T* own = kept + place_of_measure(place, 0) + row + slice * kMeasures * gap;
        return std::array<double, kMeasures>{own[0], own[gap], own[2 * gap]};
      });
    }
    finish(place);
    for (Index each = 0; each < kStatistics; ++each) {
      std::copy_n(array(each), place.rows,
                  reinterpret_cast<T*>(operands_.out) + place_of_statistic(place, each));
    }
  }

  void write_slice(const TilePlace& place) {
    for (Index each = 0; each < kStatistics; ++each) {
      std::copy_n(reinterpret_cast<const T*>(operands_.in[3]) + place_of_statistic(place, each),
                  place.rows, array(each));
    }
    // Lines do not depend on each other here, so a few at a time stay in the first cache.
    const Index most = plan_.across ? parts_of(kSmallTileElements, place.rows) : place.length;
    for (Index done = 0; done < place.length; done += most) {
      const TilePlace strip = {place.batch, place.top, place.rows, place.first + done,
                               std::min(most, place.length - done)};
      NormTile tile = load(strip);
      aim(tile, strip);
      write(tile, strip,
            problem_.norm == Norm::softmax ? NormOutput::exponential : NormOutput::linear);
    }
  }

 private:
  static constexpr Index kBytes = sizeof(T);
  enum Array : Index { kCentres, kSums, kSquares, kUnits, kScales, kOffsets };

  T* array(Index which) const { return numbers_ + which * room_; }
  NormStatistics statistics() const {
    return {array(kCentres), array(kSums),   array(kSquares),
            array(kUnits),   array(kScales), array(kOffsets)};
  }
  Index place_of_measure(const TilePlace& place, Index which) const {
    const Index slice = place.batch * plan_.slices() + place.first / plan_.slice;
    return (slice * kMeasures + which) * plan_.down.extent + place.top;
  }
  Index place_of_statistic(const TilePlace& place, Index which) const {
    return (place.batch * kStatistics + which) * plan_.down.extent + place.top;
  }

  Index lines_of(Index rows, Index length) const { return plan_.across ? length : rows; }
  Index width_of(Index rows, Index length) const { return plan_.across ? rows : length; }
  // The spare cache line keeps lines from falling into the same sets of the cache.
  static Index padded_step(Index width) {
    return padded(width, 2 * kMostLanes) * kBytes + kMostLanes * kBytes;
  }
  Index stage_step(const TilePlace& place) const {
    const Index width = width_of(place.rows, place.length);
    return x_.is_one_run(width) && out_.is_one_run(width) ? width * kBytes : padded_step(width);
  }
  // RowCopier transposes whole squares of lines.
  Index stage_bytes() const {
    const Index lines = lines_of(plan_.tile_rows, plan_.slice);
    return (lines <= kFewLines ? lines : padded(lines, kMostLanes)) *
           padded_step(width_of(plan_.tile_rows, plan_.slice));
  }

  NormTile load(const TilePlace& place) const {
    const std::byte* x = operands_.in[0] + x_.offset(place);
    if (x_.direct()) return {x, nullptr, x_.step(), 0, place.rows, place.length};
    x_.read(x, lines_of(place.rows, place.length), width_of(place.rows, place.length), stage_,
            stage_step(place));
    return {stage_, nullptr, stage_step(place), 0, place.rows, place.length};
  }

  void aim(NormTile& tile, const TilePlace& place) const {
    tile.to = out_.direct() ? operands_.out + out_.offset(place) : stage_;
    tile.to_step = out_.direct() ? out_.step() : stage_step(place);
  }

  void measure(NormTile tile, bool keeps_exponentials) const {
    if (!plan_.is_softmax()) {
      return passes_.sum_moments(tile, problem_.norm == Norm::layer, statistics());
    }
    if (!keeps_exponentials) tile.to = nullptr;
    passes_.sum_exponentials(tile, statistics());
  }

  // Sets a row's centre, sum and squares from those of its parts, which are `length` long.
  template <class Part>
  void merge(Index row, Index length, const Part& part) const {
    const Index whole = problem_.along.extent, parts = parts_of(whole, length);
    const auto count = [&](Index at) {
      return static_cast<double>(std::min(length, whole - at * length));
    };
    double centre = plan_.is_softmax() ? -HUGE_VAL : 0;
    for (Index at = 0; at < parts; ++at) {
      centre = plan_.is_softmax() ? std::max(centre, part(at)[0])
                                  : centre + part(at)[0] * (count(at) / static_cast<double>(whole));
    }
    centre = array(kCentres)[row] = static_cast<T>(centre);
    double sum = 0, squares = 0;
    for (Index at = 0; at < parts; ++at) {
      const auto [own_centre, own_sum, own_squares] = part(at);
      const double shift = own_centre - centre;
      sum += plan_.is_softmax() ? own_sum * std::exp(shift) : own_sum + count(at) * shift;
      squares += own_squares + (shift == 0 ? 0 : shift * (2 * own_sum + count(at) * shift));
    }
    array(kSums)[row] = static_cast<T>(sum);
    array(kSquares)[row] = static_cast<T>(squares);
  }

  void finish(const TilePlace& place) const {
    if (plan_.is_softmax()) {
      return plan_.loops->finish_softmax(statistics(), place.rows,
                                         problem_.norm == Norm::log_softmax);
    }
    if (plan_.loops->finish_norm(statistics(), place.rows, problem_.along.extent,
                                 problem_.norm == Norm::layer, problem_.epsilon)) {
      return;
    }
    for (Index row = 0; row < place.rows; ++row) {
      if (!Range<T>::holds(array(kSquares)[row])) measure_in_unit(place, row);
    }
  }

  void measure_in_unit(const TilePlace& place, Index row) const {
    constexpr Index kRun = 1024;
    const bool centres = problem_.norm == Norm::layer;
    double unit = Range<T>::unit_for(array(kSquares)[row]);
    // Around a mean that could not grow, deviations are zero or large enough.
    if (unit > 1 && !(std::abs(array(kCentres)[row]) < Range<T>::kLeastMean)) unit = 1;
    const Index whole = problem_.along.extent, stride = problem_.along.strides[0];
    const Reader reader(*plan_.movers, problem_.types[0], stride, problem_.number);
    const std::byte* x = operands_.in[0] + x_.offset({place.batch, place.top + row, 1, 0, whole});
    merge(row, kRun, [&](Index part) {
      const Index count = std::min(kRun, whole - part * kRun);
      std::array<T, kRun> run;
      auto* const bytes = reinterpret_cast<std::byte*>(run.data());
      reader.copy(x + part * kRun * stride * bytes_of(problem_.types[0]), count, bytes, count);
      for (T& value : std::span(run).first(count)) value *= static_cast<T>(unit);
      T centre = 0, sum = 0, squares = 0;
      plan_.loops->along.sum_moments({bytes, nullptr, 0, 0, 1, count}, centres,
                                     {&centre, &sum, &squares, nullptr, nullptr, nullptr});
      return std::array<double, kMeasures>{centre, sum, squares};
    });
    const auto length = static_cast<double>(whole);
    const double rest = centres ? array(kSums)[row] / length : 0;
    const double variance =
        std::max(array(kSquares)[row] / length - rest * rest, 0.0) + problem_.epsilon * unit * unit;
    // A row without deviations stays zero, however small epsilon has become.
    const double scale = variance == 0 && problem_.epsilon == 0
                             ? HUGE_VAL
                             : std::min<double>(1 / std::sqrt(variance), Range<T>::kMost);
    array(kUnits)[row] = static_cast<T>(unit);
    array(kScales)[row] = static_cast<T>(scale);
    array(kOffsets)[row] = static_cast<T>(centres ? -rest * scale : -0.0);
  }

  // Of the weights or the biases. Converted ones are kept for the next tile.
  const void* factors(std::size_t which, const TilePlace& place) {
    const DType type = problem_.types[2 + which];
    if (type == DType::opaque) return nullptr;
    if (factors_[which] == nullptr || factors_first_[which] != place.first) {
      const Index stride = problem_.along.strides[2 + which];
      factors_[which] =
          Reader(*plan_.movers, type, stride, problem_.number)
              .view(operands_.in[1 + which] + place.first * stride * bytes_of(type), place.length,
                    reinterpret_cast<std::byte*>(weights_ + which * line_room_), place.length);
      factors_first_[which] = place.first;
    }
    return factors_[which];
  }

  void write(const NormTile& tile, const TilePlace& place, NormOutput output) {
    passes_.write(tile, output, statistics(), factors(0, place), factors(1, place));
    if (out_.direct()) return;
    out_.write(tile.to, tile.to_step, lines_of(place.rows, place.length),
               width_of(place.rows, place.length), operands_.out + out_.offset(place));
  }

  const NormPlan& plan_;
  const Normalization& problem_;
  const NormLoops::Passes& passes_;
  const Operands& operands_;
  TileCopier x_, out_;
  Index room_, line_room_;
  T *numbers_, *weights_;
  std::byte* stage_;
  std::array<const void*, 2> factors_ = {};
  std::array<Index, 2> factors_first_ = {};
};

enum class NormPass : std::uint8_t { whole, measure, merge, write };

template <NormPass kPass>
void run_norms(const NormPlan& plan, const Operands& operands, Index first, Index last) {
  const auto run = [&]<class T>(T) {
    using Worker = NormWorker<T>;
    constexpr std::array kPasses = {&Worker::normalize, &Worker::measure_slice,
                                    &Worker::merge_slices, &Worker::write_slice};
    Worker(plan, operands).run(kPasses[static_cast<std::size_t>(kPass)], first, last);
  };
  plan.problem.number == DType::f32 ? run(0.F) : run(0.0);
}

// A unit is a row.
detail::Slicing slice_norms(const CpuCall& arguments) {
  constexpr std::size_t kPlan = 4;
  const auto plan = arguments.value<NormPlan>(kPlan);
  const Normalization& problem = plan.problem;
  if (RowCopier::crosses(plan.down.strides[0], problem.along.strides[0]) ||
      RowCopier::crosses(plan.down.strides[1], problem.along.strides[1]) ||
      problem.rows.size() != 0) {
    return {};
  }
  const auto step = [&](std::size_t i) {
    return step_of(problem.types[i], plan.down.strides[i], problem.along.extent,
                   problem.along.strides[i]);
  };
  return {.units = static_cast<std::uint64_t>(plan.down.extent),
          .units_at = place_in_plan(arguments, kPlan, offsetof(NormPlan, band)),
          .steps = {step(0), 0, 0, step(1)}};
}

void cut(NormPlan& plan) {
  constexpr Index kMostLines = 256;  // Few enough to add one run after another.
  constexpr Index kFewRows = 8, kSliceOfFewRows = 8 << 10, kMostTransposedLength = 4 << 10;
  const Axis<4>& along = plan.problem.along;
  const Index length = along.extent, rows = plan.down.extent;
  const bool x_crosses = RowCopier::crosses(plan.down.strides[0], along.strides[0]);
  const bool out_crosses = RowCopier::crosses(plan.down.strides[1], along.strides[1]);
  plan.across = rows >= kMostLanes / 2 && (length <= kFewLines || (x_crosses && out_crosses));
  if (plan.across) {
    plan.slice = std::min(length, kMostLines);
    // Long lines stream best.
    const Index most =
        std::clamp(kSmallTileElements / length, kLargeTileElements / kMostLines, kMostTileRows);
    plan.tile_rows = padded(parts_of(rows, parts_of(rows, most)), kMostLanes);
  } else if (x_crosses || out_crosses) {
    plan.slice = std::min(length, kMostTransposedLength);
    plan.tile_rows = length <= kLargeTileElements / RowCopier::kMostCrossing
                         ? RowCopier::kMostCrossing
                         : kMostLanes;
  } else {
    const bool is_few = rows * plan.problem.rows.count() < kFewRows;
    plan.slice = length <= kLargeTileElements / (is_few ? 2 : 1) ? length : kSliceOfFewRows;
    plan.tile_rows = std::clamp<Index>(kSmallTileElements / plan.slice, 1, kMostTileRows);
  }
  plan.band = plan.tile_rows = std::min(plan.tile_rows, rows);
}

}  // namespace

const char* objection(const Loops& /*loops*/, const Normalization& /*problem*/) { return nullptr; }

void record(Call& call, const Loops& loops, const Normalization& problem, Views views) {
  NormPlan plan = {problem, loops.movers, &loops.norms[problem.number == DType::f32 ? 0 : 1]};
  plan.down = plan.problem.rows.take(0);
  cut(plan);
  const AnyBuffer &x = views[0], &out = views[1], &weights = views[2], &biases = views[3];
  const Index cost = (plan.is_softmax() ? 3 : 2) * bytes_of(problem.number);
  Pieces tiles = {plan.bands() * plan.slices(),
                  streaming_time(plan.band * (cost * plan.slice + 32))};
  if (plan.slices() == 1) {
    tiles.fusing = {.slice = slice_norms};
    return record_pass<run_norms<NormPass::whole>, InPlace::yes>(call, "normalize on the CPU", plan,
                                                                 tiles, out, x, weights, biases);
  }
  const Index rows = problem.rows.count();
  const AnyBuffer measures =
      call.list().temporary(problem.number, {rows, plan.slices(), kMeasures});
  const AnyBuffer statistics = call.list().temporary(problem.number, {rows, kStatistics});
  record_pass<run_norms<NormPass::measure>>(call, "measure slices on the CPU", plan, tiles,
                                            measures, x);
  NormPlan merging = plan;
  merging.band = merging.tile_rows = std::min(plan.band, std::max<Index>(1024 / plan.slices(), 1));
  record_pass<run_norms<NormPass::merge>>(
      call, "merge slices on the CPU", merging,
      {merging.bands(), streaming_time(256 * merging.band * plan.slices())}, statistics, x, weights,
      biases, measures);
  record_pass<run_norms<NormPass::write>, InPlace::yes>(call, "normalize slices on the CPU", plan,
                                                        tiles, out, x, weights, biases, statistics);
}

}  // namespace plait::ops::cpu
