#include "ops/reductions.hpp"

#include <bitset>

#include <plait/ops/elementwise.hpp>
#include <plait/ops/reductions.hpp>

#include "base/error.hpp"
#include "ops/cpu/variants.hpp"
#include "ops/fusible.hpp"
#include "ops/types.hpp"

namespace plait::ops {
namespace {

// Of a key and a position, which is what find_extremes leaves for a split.
constexpr std::int64_t kEntryWords = 4;

struct ReducePlan {
  Walk<3> walk;
  Teams teams;
  std::int64_t step, split_step;
  std::uint64_t divisor;
  std::int64_t layer_step;
  std::uint32_t layers, unused;
  std::uint32_t position_step;
  DType input_type, output_type, type;
  std::uint32_t positions;
  Fold fold;
};

struct ScanPlan {
  Walk<3> walk;
  Teams teams;
  std::array<std::int64_t, 3> steps;
  DType input_type, output_type;
  std::uint32_t exclusive, scanned;
};

void cover_reduction(const CpuCall& arguments, std::span<detail::Coverage> buffers) {
  const auto plan = arguments.value<ReducePlan>(2);
  const std::uint64_t rows = plan.walk.rows;
  if (plan.input_type != DType::opaque)
    buffers[0] = each_once(plan.input_type, rows * plan.layers * plan.teams.length);
  if (plan.output_type != DType::opaque)
    buffers[1] = each_once(plan.output_type, rows * plan.teams.splits);
}

void cover_scan(const CpuCall& arguments, std::span<detail::Coverage> buffers) {
  const auto plan = arguments.value<ScanPlan>(3);
  buffers[0] = each_once(plan.input_type, plan.walk.rows * plan.teams.length);
  buffers[2] = each_once(plan.output_type, buffers[0].elements);
  buffers[2].follows = 0;
}

// The kernels for i32 sum in 64 bits where their output has as many.
DType kernel_number(DType number) { return number == DType::i64 ? DType::i32 : number; }

// One dispatch of a kernel that folds rows. The partial results of extremes have the type opaque.
struct Pass {
  Reduction problem;
  AnyBuffer input;
  DType first_input = problem.input;

  void record(Call& call, const Teams& teams, const AnyBuffer& out, std::int64_t split_step) const {
    const Axis<3>& along = problem.along;
    const bool sums = problem.fold == Fold::sum;
    const Kernel& kernel =
        call.kernel(sums ? KernelFile("reduce") : KernelFile("extremes"),
                    sums ? kernel_number(problem.number) : DType::opaque,
                    sums ? "add_up" : "find_extremes", {}, InPlace::no, {cover_reduction});
    call.list().dispatch(
        kernel, teams.grid(), input, out,
        ReducePlan{problem.rows.walk(), teams, along.strides[0], split_step,
                   is_floating(problem.number) ? bits_as(problem.number, problem.divisor) : 0,
                   problem.layers.strides[0], static_cast<std::uint32_t>(problem.layers.extent), 0,
                   static_cast<std::uint32_t>(along.strides[2]), problem.input, problem.output,
                   first_input, problem.position ? 1U : 0U, problem.fold});
  }

  // Leaves a result for each split in a temporary, and returns the pass that folds those.
  Pass partly(Call& call, const Teams& teams) const {
    const bool sums = problem.fold == Fold::sum;
    const std::int64_t rows = problem.rows.count(), results = rows * teams.splits;
    const std::int64_t row_step = teams.across != 0 ? 1 : teams.splits;
    const std::int64_t split_step = teams.across != 0 ? rows : 1;
    Pass first = *this, next = *this;
    next.input = sums ? call.list().temporary(problem.number, {results})
                      : call.list().temporary(DType::u32, {results * kEntryWords});
    next.problem.input = first.problem.output = sums ? problem.number : DType::opaque;
    first.problem.divisor = 1;
    first.problem.rows.pack(1, row_step);
    first.record(call, teams, next.input, split_step);

    next.problem.layers = {};
    next.problem.rows.pack(0, row_step);
    next.problem.along = {teams.splits, {split_step}};
    if (problem.whole) {
      next.problem.whole = false;
      next.problem.rows = {};
      next.problem.along = {results, {1}};
    }
    return next;
  }
};

void reduce_portably(Call& call, const Reduction& problem, Views views) {
  call.check_length(problem.along.extent);
  for (Pass pass = {problem, views[0]};;) {
    const Teams teams = make_teams(pass.problem.rows, pass.problem.along, Purpose::fold);
    if (teams.splits == 1 && !pass.problem.whole) return pass.record(call, teams, views[1], 0);
    pass = pass.partly(call, teams);
  }
}

void scan_portably(Call& call, const Scan& problem, Views views) {
  const Teams teams = make_teams(problem.rows, problem.along, Purpose::scan);
  Axes<3> rows = problem.rows.pick(0, 1, 2);
  std::array<std::int64_t, 3> steps = {problem.along.strides[0], problem.along.strides[1], 0};
  AnyBuffer carries = nothing_of(views[0]);
  const bool scans_splits = teams.splits > 4U << teams.log_lanes;
  if (teams.splits > 1) {
    const Reduction sums = {.number = problem.number,
                            .input = views[0].dtype(),
                            .along = {problem.along.extent, {steps[0]}},
                            .rows = problem.rows.pick(0, 2, 2)};
    const Pass partial = Pass{sums, views[0]}.partly(call, teams);
    carries = partial.input;
    steps[2] = partial.problem.along.strides[0];
    rows.pack(2, teams.across != 0 ? 1 : teams.splits);
  }
  if (scans_splits) {
    const Scan over_splits = {.number = problem.number,
                              .along = {teams.splits, {steps[2], steps[2]}},
                              .rows = rows.pick(2, 2)};
    scan_portably(call, over_splits, std::array{carries, carries});
  }
  call.list().dispatch(
      call.kernel("reduce", kernel_number(problem.number), "scan", {}, InPlace::yes, {cover_scan}),
      teams.grid(), views[0], carries, views[1],
      ScanPlan{rows.walk(), teams, steps, views[0].dtype(), views[1].dtype(),
               problem.exclusive ? 1U : 0U, scans_splits ? 1U : 0U});
}

// Checks the types of a sum's views, and returns what it computes in.
DType number_of_sum(const Call& call, const AnyBuffer& x, const AnyBuffer& out) {
  require_scalar(x, "x");
  is_floating(x.dtype()) ? require_floating(out, "out") : require_scalar(out, "out");
  if (out.dtype() == DType::boolean) {
    fail(Errc::invalid_argument, "'out' holds bool, but must hold an integer or a floating type");
  }
  if (!is_floating(out.dtype())) return is_long(out.dtype()) ? DType::i64 : DType::i32;
  const bool is_wide = is_long(x.dtype()) && call.supports(Feature::float64);
  return is_wide ? DType::f64 : number_for({x.dtype(), out.dtype()});
}

// `x`, in a type that the kernels for `number` read.
AnyBuffer terms_for(Call& call, DType number, const AnyBuffer& x) {
  if (number != DType::f32 || !is_long(x.dtype())) return x;
  const AnyBuffer rounded = call.list().temporary(number, x.shape());
  cast(call.list(), x, rounded);
  return rounded;
}

void require_room_for_extremes(const AnyBuffer& x, const AnyBuffer& out) {
  is_floating(x.dtype()) ? require_floating(out, "out") : require_scalar(out, "out");
  const DType from = x.dtype(), to = out.dtype();
  const bool is_wider =
      size_of(to) > size_of(from) && is_signed_integer(to) >= is_signed_integer(from);
  if (from == to || is_floating(to) || is_wider || from == DType::boolean) return;
  fail(Errc::invalid_argument, "'out' holds {}, which lacks some values of {}, the type of 'x'",
       to_string(to), to_string(from));
}

using AxisSet = std::bitset<kMaxRank>;

AxisSet set_of(const AnyBuffer& x, const Shape& axes) {
  AxisSet set;
  for (const std::int64_t given : axes) {
    const std::size_t axis = axis_of(x, given);
    if (set[axis]) {
      fail(Errc::invalid_argument, "the axes {} name axis {} twice", to_string(axes), axis);
    }
    set[axis] = true;
  }
  return set;
}

// The strides of `out` for the axes of `shape`. It may have the folded axes, or lack them.
Shape strides_for(const AnyBuffer& out, const Shape& shape, AxisSet folded) {
  Shape kept, dropped;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    kept.push_back(folded[axis] ? 1 : shape[axis]);
    if (!folded[axis]) dropped.push_back(shape[axis]);
  }
  if (out.shape() == kept) return out.strides();
  if (!(out.shape() == dropped)) {
    fail(Errc::invalid_argument, "'out' has the shape {}, but must have {} or {}",
         to_string(out.shape()), to_string(dropped), to_string(kept));
  }
  for (std::size_t axis = 0, own = 0; axis < shape.size(); ++axis) {
    kept[axis] = folded[axis] ? 0 : out.strides()[own++];
  }
  return kept;
}

std::size_t longest_of(const Axes<3>& axes) {
  return std::ranges::max_element(axes, {}, &Axis<3>::extent) - axes.begin();
}

// Whether a GPU's threads fold both axes in less time than a second launch would take.
bool fits_one_launch(const Call& call, const Axes<3>& folded) {
  constexpr std::int64_t kMostLayers = 16, kLongestRow = 64;
  const auto [shortest, longest] = std::ranges::minmax(folded, {}, &Axis<3>::extent);
  return call.traits().target.format != hal::Format::host && folded.size() == 2 &&
         shortest.extent <= kMostLayers && longest.extent <= kLongestRow;
}

// Folds the longest of several axes into a temporary, where the others then lie as one.
AnyBuffer fold_longest(Call& call, Reduction& problem, Axes<3> folded, const AnyBuffer& x) {
  Reduction first = problem;
  first.divisor = 1;
  first.along = folded.take(longest_of(folded));
  first.output = problem.fold == Fold::sum ? problem.number : problem.input;
  const bool kept_are_faster =
      std::abs(problem.rows.begin()->strides[0]) < std::abs(folded.begin()->strides[0]);
  const std::int64_t kept_step = kept_are_faster ? 1 : folded.count();
  const std::int64_t folded_step = kept_are_faster ? problem.rows.count() : 1;
  first.rows.pack(1, kept_step);
  folded.pack(1, folded_step);
  for (const Axis<3>& axis : folded) first.rows.push(axis);
  first.rows.simplify(0);
  const AnyBuffer partial = call.list().temporary(first.output, {first.rows.count()});
  call.choose(reduce_portably, first, std::array{x, partial});

  problem.input = first.output;
  problem.along = {folded.count(), {folded_step}};
  problem.rows.pack(0, kept_step);
  return partial;
}

// A copy of `x` in which the folded axes lie as one.
AnyBuffer with_folded_axes_last(Call& call, const AnyBuffer& x, AxisSet folded) {
  Shape strides = x.shape();
  std::int64_t step = 1;
  for (const bool is_folded : {true, false}) {
    for (std::size_t axis = strides.size(); axis-- > 0;) {
      if (folded[axis] == is_folded) step *= std::exchange(strides[axis], step);
    }
  }
  const AnyBuffer moved = call.list().temporary(x.dtype(), {step}).view(x.shape(), strides);
  copy(call.list(), x, moved);
  return moved;
}

// `out_strides` are for the axes of `x`. The output is not empty.
void record(Call& call, Reduction problem, const AnyBuffer& x, AxisSet set, const AnyBuffer& out,
            const Shape& out_strides) {
  // Teams and vectors waste most of their lanes on a shorter row.
  constexpr std::int64_t kShortRow = 32;
  problem.input = x.dtype();
  problem.output = out.dtype();
  const Shape shape = x.shape(), strides = x.strides();
  Axes<3> folded;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    set[axis] ? folded.push({shape[axis], {strides[axis]}})
              : problem.rows.push({shape[axis], {strides[axis], out_strides[axis]}});
  }
  if (problem.position) folded.pack(2, 1);
  if (x.size() == 0) (folded = {}).push({0});
  folded.simplify(0);
  problem.rows.simplify(0);
  AnyBuffer input = x;
  if (folded.size() <= 1) {
    problem.along = folded.take(0);
  } else if (!problem.position && fits_one_launch(call, folded)) {
    problem.along = folded.take(longest_of(folded));
    problem.layers = folded.take(0);
  } else if (problem.rows.size() == 0) {
    problem.along = folded.take(folded.begin()->extent < kShortRow ? longest_of(folded) : 0);
    problem.rows = folded;
    problem.whole = true;
  } else if (problem.position) {
    problem.rows = {};
    return record(call, problem, with_folded_axes_last(call, x, set), set, out, out_strides);
  } else {
    input = fold_longest(call, problem, folded, x);
  }
  call.choose(reduce_portably, problem, std::array{input, out});
}

// What the CPU's loops compare the elements in.
DType number_of_extreme(DType type) {
  return is_long(type) ? type : type == DType::u32 ? DType::i64 : number_for({type});
}

enum class Result : std::uint8_t { value, mean, position };

// Without `axes` it folds them all.
void reduce(Commands& list, const char* name, Fold fold, Result result, const AnyBuffer& x,
            const Shape* axes, const AnyBuffer& out) {
  Call::run(list, name, [&](Call& call) {
    call.check(x, "x");
    call.check(out, "out", Access::write);
    require_scalar(x, "x");
    if (result == Result::mean) require_floating(out, "out");
    const bool is_extreme_value = fold != Fold::sum && result == Result::value;
    if (is_extreme_value) require_room_for_extremes(x, out);
    Reduction problem = {
        .fold = fold,
        .position = result == Result::position,
        .number = fold == Fold::sum ? number_of_sum(call, x, out) : number_of_extreme(x.dtype())};

    const Shape shape = x.shape();
    const AxisSet folded = axes != nullptr ? set_of(x, *axes) : ~AxisSet();
    if (axes == nullptr && out.size() != 1) {
      fail(Errc::invalid_argument,
           "without an axis 'out' must have one element, but its shape is {}",
           to_string(out.shape()));
    }
    const auto strides_of = [&](const AnyBuffer& view) {
      return axes != nullptr ? strides_for(view, shape, folded) : Shape();
    };
    const Shape strides = strides_of(out);
    std::uint64_t terms = 1;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) terms *= folded[axis] ? shape[axis] : 1;
    if (problem.position) require_positions(out, "out", terms);
    if (result == Result::mean) problem.divisor = static_cast<double>(terms);
    Call::check_apart(x, "x", out);
    if (out.size() == 0) return;
    if (terms == 0 && fold != Fold::sum) {
      fail(Errc::invalid_argument, "'x' has the shape {}, so there is no element to choose",
           to_string(shape));
    }
    if (is_extreme_value && out.dtype() != x.dtype()) {
      const AnyBuffer extremes = list.temporary(x.dtype(), out.shape());
      record(call, problem, x, folded, extremes, strides_of(extremes));
      return cast(list, extremes, out);
    }
    record(call, problem, terms_for(call, problem.number, x), folded, out, strides);
  });
}

}  // namespace

#define PLAIT_REDUCTION(name, fold, result)                                                \
  void name(Commands& list, const AnyBuffer& x, const AnyBuffer& out) {                    \
    reduce(list, #name, Fold::fold, Result::result, x, nullptr, out);                      \
  }                                                                                        \
  void name(Commands& list, const AnyBuffer& x, const Shape& axes, const AnyBuffer& out) { \
    reduce(list, #name, Fold::fold, Result::result, x, &axes, out);                        \
  }                                                                                        \
  void name(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& out) {          \
    name(list, x, Shape(axis), out);                                                       \
  }
PLAIT_REDUCTION(sum, sum, value)
PLAIT_REDUCTION(mean, sum, mean)
PLAIT_REDUCTION(min, min, value)
PLAIT_REDUCTION(max, max, value)
PLAIT_REDUCTION(argmin, min, position)
PLAIT_REDUCTION(argmax, max, position)

void prefix_sum(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& out, Prefix prefix) {
  Call::run(list, "prefix_sum", [&](Call& call) {
    call.check(x, "x");
    call.check(out, "out", Access::write);
    const DType number = number_of_sum(call, x, out);
    require_shape(out, "out", x.shape());
    const std::size_t along = axis_of(x, axis);
    Call::check_apart(x, "x", out, true);
    if (out.size() == 0) return;
    const AnyBuffer terms = terms_for(call, number, x);
    Scan problem = {prefix == Prefix::exclusive,
                    number,
                    terms.dtype(),
                    out.dtype(),
                    {x.shape()[along], {terms.strides()[along], out.strides()[along]}},
                    axes_of<2>(x.shape(), {terms.strides(), out.strides()}, along)};
    problem.rows.simplify(0);
    call.choose(scan_portably, problem, std::array{terms, out});
  });
}

}  // namespace plait::ops
