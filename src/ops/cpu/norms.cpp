// Softmax and norms. A row that fits the second cache is converted once, and its exponentials are
// kept; a longer one is read again for each pass.
#include "ops/norms.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/cpu/drivers.hpp"
#include "ops/cpu/passes.hpp"
#include "ops/cpu/ranges.hpp"
#include "ops/cpu/runs.hpp"

namespace plait::ops::cpu {
namespace {

constexpr Index kSpan = 64 << 10;   // Elements of a row that are held at a time.
constexpr Index kNormBlock = 2048;  // Elements that are summed in f32.
constexpr Index kNormPiece = 8 << 10, kMostCrossingLength = 16 << 10;
constexpr Index kBandElements = 256 << 10;  // Of rows that are transposed together.
constexpr Index kFloat = sizeof(float);

/// A piece is a band of rows.
struct NormPlan {
  Normalization problem;  ///< Its rows are only the axes outside `down`.
  const Movers* movers;
  const RunLoops* loops;
  Axis<2> down = {};
  bool crosses = false;  ///< Bands are transposed into dense rows, and back.
  Index band = 1;
};

/// One operand's row, as floats, a span at a time.
class Source {
 public:
  Source(const Movers& movers, DType type, Index stride, float* stage)
      : reader_(movers, type, stride, DType::f32), step_(stride * bytes_of(type)), stage_(stage) {}

  const float* span(const std::byte* row, Index at, Index count) {
    const std::byte* wanted = row + at * step_;
    if (wanted != from_ || count > count_) {
      held_ = reinterpret_cast<const float*>(
          reader_.view(wanted, count, reinterpret_cast<std::byte*>(stage_), count));
      from_ = wanted;
      count_ = count;
      if (unit_ != 1) {
        std::transform(held_, held_ + count, stage_, [&](float x) { return x * unit_; });
        held_ = stage_;
      }
    }
    return held_;
  }

  /// From now on, spans are multiplied by it.
  void set_unit(float unit) {
    if (std::exchange(unit_, unit) != unit) from_ = nullptr;
  }

 private:
  Reader reader_;
  Index step_;
  float* stage_;
  const std::byte* from_ = nullptr;
  const float* held_ = nullptr;
  Index count_ = 0;
  float unit_ = 1;
};

class NormWorker {
 public:
  NormWorker(const NormPlan& plan, const Operands& operands)
      : plan_(plan),
        problem_(plan.problem),
        loops_(*plan.loops),
        operands_(operands),
        length_(problem_.along.extent),
        room_(padded(std::min(length_, kSpan), 2 * kMostLanes) + kMostLanes),
        results_(reinterpret_cast<float*>(
            scratch((4 + (plan.crosses ? plan.band : 0)) * room_ * kFloat))),
        x_(*plan.movers, row_type(0), row_stride(0), results_ + room_),
        weights_(*plan.movers, problem_.types[2], problem_.along.strides[2], results_ + 2 * room_),
        biases_(*plan.movers, problem_.types[3], problem_.along.strides[3], results_ + 3 * room_),
        out_(*plan.movers, DType::f32, row_type(1), row_stride(1)) {}

  void run(Index piece) {
    const Index bands = parts_of(plan_.down.extent, plan_.band), top = piece % bands * plan_.band;
    const Index rows = std::min(plan_.band, plan_.down.extent - top);
    const auto start = problem_.rows.start_of(piece / bands);
    const auto offset = [&](std::size_t i, Index row) {
      return (start[i] + (top + row) * plan_.down.strides[i]) * bytes_of(problem_.types[i]);
    };
    if (!plan_.crosses) {
      for (Index row = 0; row < rows; ++row) {
        normalize(operands_.in[0] + offset(0, row), operands_.out + offset(1, row));
      }
      return;
    }
    auto* band = reinterpret_cast<std::byte*>(results_ + 4 * room_);
    const Index step = room_ * kFloat;
    copier(0).read(operands_.in[0] + offset(0, 0), rows, length_, band, step);
    for (Index row = 0; row < rows; ++row) normalize(band + row * step, band + row * step);
    copier(1).write(band, step, rows, length_, operands_.out + offset(1, 0));
  }

 private:
  DType row_type(std::size_t i) const { return plan_.crosses ? DType::f32 : problem_.types[i]; }
  Index row_stride(std::size_t i) const { return plan_.crosses ? 1 : problem_.along.strides[i]; }
  RowCopier copier(std::size_t i) const {
    return {*plan_.movers, problem_.types[i], plan_.down.strides[i], problem_.along.strides[i],
            DType::f32};
  }

  /// Calls body(block, count, where in its span).
  template <class Body>
  void each_block(const std::byte* x, const Body& body) {
    for (Index from = 0; from < length_; from += kSpan) {
      const Index count = std::min(kSpan, length_ - from);
      const float* span = x_.span(x, from, count);
      for (Index at = 0; at < count; at += kNormBlock)
        body(span + at, std::min(kNormBlock, count - at), at);
    }
  }

  double fold(Fold which, const float* block, Index count) const {
    return loops_.f32.folds[static_cast<std::size_t>(which)].along(
        reinterpret_cast<const std::byte*>(block), count);
  }

  // The search for the peak may miss a NaN. That is harmless, since the NaN still reaches the sum.
  Rescaling measure_softmax(const std::byte* x) {
    double most = -HUGE_VAL, sum = 0;
    each_block(x, [&](const float* block, Index count, Index) {
      most = std::max(most, fold(Fold::max, block, count));
    });
    const auto shift = static_cast<float>(most);
    each_block(x, [&](const float* block, Index count, Index at) {
      sum += loops_.sum_exponentials(block, count, shift, results_ + at);
    });
    if (problem_.norm == Norm::softmax) return {shift, static_cast<float>(1 / sum)};
    return {shift, 1, static_cast<float>(-std::log(sum))};
  }

  // Rounding the mean to f32 loses a little. The mean of the differences from it recovers that.
  Rescaling measure_spread(const std::byte* x, double unit = 1) {
    x_.set_unit(static_cast<float>(unit));
    const bool centres = problem_.norm == Norm::layer;
    const auto length = static_cast<double>(length_);
    double sum = 0;
    if (centres) {
      each_block(
          x, [&](const float* block, Index count, Index) { sum += fold(Fold::sum, block, count); });
    }
    const auto shift = static_cast<float>(sum / length);
    Moments all = {};
    each_block(x, [&](const float* block, Index count, Index) {
      const Moments part = loops_.sum_moments(block, count, shift);
      all = {all.sum + part.sum, all.squares + part.squares};
    });
    const double rest = centres ? all.sum / length : 0;
    const double variance =
        std::max(all.squares / length - rest * rest, 0.0) + problem_.epsilon * unit * unit;
    if (unit == 1 && !Range<float>::holds(variance)) {
      // Around a mean that could not grow, deviations are zero or large enough.
      const double wanted = Range<float>::unit_for(variance);
      if (wanted < 1 || std::abs(shift) < 0x1p-8) return measure_spread(x, wanted);
    }
    // A row without deviations stays zero, however small epsilon has become.
    const double scale = variance == 0 ? HUGE_VAL : std::min(1 / std::sqrt(variance), 0x1p127);
    return {shift, static_cast<float>(scale), centres ? static_cast<float>(-rest * scale) : -0.F};
  }

  void normalize(const std::byte* x, std::byte* out) {
    const Rescaling measured =
        problem_.norm <= Norm::log_softmax ? measure_softmax(x) : measure_spread(x);
    for (Index at = 0; at < length_; at += kSpan) {
      const Index count = std::min(kSpan, length_ - at);
      const float* span = x_.span(x, at, count);
      Rescaling how = measured;
      if (problem_.norm == Norm::softmax) {
        if (length_ > kSpan) loops_.sum_exponentials(span, count, how.shift, results_);
        span = results_;
        how.shift = 0;
      }
      if (problem_.types[2] != DType::opaque)
        how.weights = weights_.span(operands_.in[1], at, count);
      if (problem_.types[3] != DType::opaque) how.biases = biases_.span(operands_.in[2], at, count);
      std::byte* to = out + at * row_stride(1) * bytes_of(row_type(1));
      loops_.rescale(span, count, how, out_.direct() ? reinterpret_cast<float*>(to) : results_);
      if (!out_.direct()) out_.copy(reinterpret_cast<const std::byte*>(results_), count, to);
    }
  }

  const NormPlan& plan_;
  const Normalization& problem_;
  const RunLoops& loops_;
  const Operands& operands_;
  Index length_, room_;
  float* results_;
  Source x_, weights_, biases_;
  Writer out_;
};

void run_norms(const NormPlan& plan, const Operands& operands, Index first, Index last) {
  NormWorker worker(plan, operands);
  for (Index piece = first; piece < last; ++piece) worker.run(piece);
}

// A unit is a row.
detail::Slicing slice_norms(const CpuCall& arguments) {
  constexpr std::size_t kPlan = 4;
  const auto plan = arguments.value<NormPlan>(kPlan);
  const Normalization& problem = plan.problem;
  if (plan.crosses || problem.rows.size() != 0) return {};
  const auto step = [&](std::size_t i) {
    return step_of(problem.types[i], plan.down.strides[i], problem.along.extent,
                   problem.along.strides[i]);
  };
  return {.units = static_cast<std::uint64_t>(plan.down.extent),
          .units_at = place_in_plan(arguments, kPlan, offsetof(NormPlan, band)),
          .steps = {step(0), 0, 0, step(1)}};
}

}  // namespace

const char* objection(const Loops& /*loops*/, const Normalization& problem) {
  return problem.number == DType::f32 ? nullptr : kOtherTypes;
}

void record(Call& call, const Loops& loops, const Normalization& problem, Views views) {
  if (record_columns(call, loops, problem, views)) return;
  NormPlan plan = {problem, loops.movers, loops.runs};
  plan.down = plan.problem.rows.take(0);
  const Index length = problem.along.extent;
  for (std::size_t i = 0; i < 2 && plan.down.extent >= 4 && length <= kMostCrossingLength; ++i) {
    plan.crosses |= RowCopier::crosses(plan.down.strides[i], problem.along.strides[i]);
  }
  plan.band = plan.crosses ? std::clamp(kBandElements / length / kMostLanes * kMostLanes,
                                        kMostLanes, RowCopier::kMostCrossing)
                           : std::max<Index>(kNormPiece / length, 1);
  const Pieces pieces = {
      plan.problem.rows.count() * parts_of(plan.down.extent, plan.band),
      streaming_time(std::min(plan.band, plan.down.extent) * (10 * length + 640)),
      {.slice = slice_norms}};
  record_pass<run_norms, InPlace::yes>(call, "normalize on the CPU", plan, pieces, views[1],
                                       views[0], views[2], views[3]);
}

}  // namespace plait::ops::cpu
