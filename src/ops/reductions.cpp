#include "ops/reductions.hpp"

#include <optional>

#include <plait/ops/reductions.hpp>

#include "base/error.hpp"
#include "ops/cpu/variants.hpp"
#include "ops/fusible.hpp"
#include "ops/types.hpp"

namespace plait::ops {
namespace {

enum class Form : std::uint32_t { value, position, both };

struct ReducePlan {
  Walk<3> walk;
  Teams teams;
  std::int64_t step, split_step;
  std::uint64_t divisor;
  std::uint32_t position_step;
  DType input_type, output_type;
  Form input, output;
  Fold fold;
};

struct ScanPlan {
  Walk<3> walk;
  Teams teams;
  std::array<std::int64_t, 3> steps;
  DType input_type, output_type;
  std::uint32_t exclusive, unused;
};

void cover_reduction(const CpuCall& arguments, std::span<detail::Coverage> buffers) {
  const auto plan = arguments.value<ReducePlan>(2);
  const std::uint64_t rows = plan.walk.rows;
  if (plan.input == Form::value) buffers[0] = each_once(plan.input_type, rows * plan.teams.length);
  if (plan.output != Form::both) buffers[1] = each_once(plan.output_type, rows * plan.teams.splits);
}

void cover_scan(const CpuCall& arguments, std::span<detail::Coverage> buffers) {
  const auto plan = arguments.value<ScanPlan>(3);
  buffers[0] = each_once(plan.input_type, plan.walk.rows * plan.teams.length);
  buffers[2] = each_once(plan.output_type, buffers[0].elements);
  buffers[2].follows = 0;
}

// One dispatch of a kernel that folds rows.
struct Pass {
  Reduction problem;
  AnyBuffer input;
  Form form = Form::value;

  void record(Call& call, const Teams& teams, const AnyBuffer& out, Form result,
              std::int64_t split_step, double divisor) const {
    const Axis<3>& along = problem.along;
    const char* entry = problem.fold == Fold::sum ? "add_up" : "find_extremes";
    call.list().dispatch(
        call.kernel("reduce", problem.number, entry, {}, InPlace::no, {cover_reduction}),
        teams.grid(), input, out,
        ReducePlan{problem.rows.walk(), teams, along.strides[0], split_step,
                   bits_as(problem.number, divisor), static_cast<std::uint32_t>(along.strides[2]),
                   input.dtype(), out.dtype(), form, result, problem.fold});
  }

  // Leaves a result for each split in a temporary, and returns the pass that folds those.
  Pass partly(Call& call, const Teams& teams) const {
    const std::int64_t width = problem.position ? 2 : 1;
    const std::int64_t rows = problem.rows.count();
    const std::int64_t row_step = teams.across != 0 ? width : width * teams.splits;
    const std::int64_t split_step = teams.across != 0 ? width * rows : width;
    Pass next = {problem, call.list().temporary(problem.number, {rows * teams.splits * width}),
                 problem.position ? Form::both : Form::value};
    Pass first = *this;
    first.problem.rows.pack(1, row_step);
    first.record(call, teams, next.input, next.form, split_step, 1);

    next.problem.rows.pack(0, row_step);
    next.problem.along = {teams.splits, {split_step}};
    if (problem.whole) {
      next.problem.whole = false;
      next.problem.rows = {};
      next.problem.along = {rows * teams.splits, {width}};
    }
    return next;
  }
};

void reduce_portably(Call& call, const Reduction& problem, Views views) {
  call.check_length(problem.along.extent);
  const std::int64_t terms = problem.along.extent * (problem.whole ? problem.rows.count() : 1);
  for (Pass pass = {problem, views[0]};;) {
    const Teams teams = make_teams(pass.problem.rows, pass.problem.along, Purpose::fold);
    if (teams.splits == 1 && !pass.problem.whole) {
      return pass.record(call, teams, views[1], problem.position ? Form::position : Form::value, 0,
                         problem.mean ? static_cast<double>(terms) : 1);
    }
    pass = pass.partly(call, teams);
  }
}

void scan_portably(Call& call, const Scan& problem, Views views) {
  const Teams teams = make_teams(problem.rows, problem.along, Purpose::scan);
  Axes<3> rows = problem.rows.pick(0, 1, 2);
  std::array<std::int64_t, 3> steps = {problem.along.strides[0], problem.along.strides[1], 0};
  AnyBuffer carries = nothing_of(views[0]);
  if (teams.splits > 1) {
    const Reduction sums = {.number = problem.number,
                            .along = {problem.along.extent, {steps[0]}},
                            .rows = problem.rows.pick(0, 2, 2)};
    const Pass partial = Pass{sums, views[0]}.partly(call, teams);
    carries = partial.input;
    steps[2] = partial.problem.along.strides[0];
    rows.pack(2, teams.across != 0 ? 1 : teams.splits);
    const Scan over_splits = {.number = problem.number,
                              .along = {teams.splits, {steps[2], steps[2]}},
                              .rows = rows.pick(2, 2)};
    scan_portably(call, over_splits, std::array{carries, carries});
  }
  call.list().dispatch(
      call.kernel("reduce", problem.number, "scan", {}, InPlace::yes, {cover_scan}), teams.grid(),
      views[0], carries, views[1],
      ScanPlan{rows.walk(), teams, steps, views[0].dtype(), views[1].dtype(),
               problem.exclusive ? 1U : 0U});
}

// Checks the types of a sum's or an extreme's views, and returns what it computes in.
DType number_of(const AnyBuffer& x, const AnyBuffer& out, bool sum) {
  require_number(x, "x");
  require_number(out, "out");
  if (is_floating(x.dtype())) require_floating(out, "out");
  const bool narrows =
      sum ? out.dtype() != DType::i32 : out.dtype() != DType::i32 && out.dtype() != x.dtype();
  if (!is_floating(out.dtype()) && narrows) {
    fail(Errc::invalid_argument, "'out' holds {}, but must hold {}i32 or a floating type",
         to_string(out.dtype()), sum ? "" : "the type of 'x', ");
  }
  return number_for({x.dtype(), out.dtype()});
}

// The strides of `out` for the axes of `shape`. It may have the folded axis, or lack it.
Shape strides_for(const AnyBuffer& out, const Shape& shape, std::size_t folded) {
  Shape kept = shape;
  kept[folded] = 1;
  if (out.shape() == kept) return out.strides();
  Shape dropped;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis != folded) dropped.push_back(shape[axis]);
  }
  if (!(out.shape() == dropped)) {
    fail(Errc::invalid_argument, "'out' has the shape {}, but must have {} or {}",
         to_string(out.shape()), to_string(dropped), to_string(kept));
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    kept[axis] = axis == folded ? 0 : out.strides()[axis < folded ? axis : axis - 1];
  }
  return kept;
}

void arrange(Reduction& problem, const AnyBuffer& x, std::optional<int> axis,
             const AnyBuffer& out) {
  const Shape shape = x.shape();
  if (axis) {
    const std::size_t folded = axis_of(x, *axis);
    problem.along = {shape[folded], {x.strides()[folded], 0, 1}};
    problem.rows = axes_of<3>(shape, {x.strides(), strides_for(out, shape, folded)}, folded);
    problem.rows.simplify(0);
    return;
  }
  if (out.size() != 1) {
    fail(Errc::invalid_argument, "without an axis 'out' must have one element, but its shape is {}",
         to_string(out.shape()));
  }
  problem.along.extent = 0;
  if (x.size() == 0) return;
  problem.rows = axes_of<3>(shape, {x.strides()});
  if (problem.position) problem.rows.pack(2, 1);
  problem.rows.simplify(0);
  problem.along = problem.rows.take(0);
  problem.whole = problem.rows.size() != 0;
}

void reduce(Commands& list, const char* name, Reduction problem, const AnyBuffer& x,
            std::optional<int> axis, const AnyBuffer& out) {
  Call::run(list, name, [&](Call& call) {
    call.check(x, "x");
    call.check(out, "out", Access::write);
    if (problem.mean) require_floating(out, "out");
    if (problem.position) require_number(x, "x");
    problem.number =
        problem.position ? number_for({x.dtype()}) : number_of(x, out, problem.fold == Fold::sum);
    // An extreme is exact, and a float would round it a first time.
    if (x.dtype() == DType::i32 && out.dtype() == DType::bf16 && problem.fold != Fold::sum &&
        call.supports(Feature::float64)) {
      problem.number = DType::f64;
    }
    problem.input = x.dtype();
    problem.output = out.dtype();
    arrange(problem, x, axis, out);
    if (problem.position) require_positions(out, "out", axis ? problem.along.extent : x.size());
    if (problem.along.extent == 0 && problem.fold != Fold::sum && out.size() != 0) {
      fail(Errc::invalid_argument, "'x' has the shape {}, so there is no element to choose",
           to_string(x.shape()));
    }
    Call::check_apart(x, "x", out);
    if (out.size() != 0) call.choose(reduce_portably, problem, std::array{x, out});
  });
}

}  // namespace

#define PLAIT_REDUCTION(name, ...)                                                \
  void name(Commands& list, const AnyBuffer& x, const AnyBuffer& out) {           \
    reduce(list, #name, {__VA_ARGS__}, x, std::nullopt, out);                     \
  }                                                                               \
  void name(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& out) { \
    reduce(list, #name, {__VA_ARGS__}, x, axis, out);                             \
  }
PLAIT_REDUCTION(sum, .fold = Fold::sum)
PLAIT_REDUCTION(mean, .fold = Fold::sum, .mean = true)
PLAIT_REDUCTION(min, .fold = Fold::min)
PLAIT_REDUCTION(max, .fold = Fold::max)
PLAIT_REDUCTION(argmin, .fold = Fold::min, .position = true)
PLAIT_REDUCTION(argmax, .fold = Fold::max, .position = true)

void prefix_sum(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& out, Prefix prefix) {
  Call::run(list, "prefix_sum", [&](Call& call) {
    call.check(x, "x");
    call.check(out, "out", Access::write);
    const DType number = number_of(x, out, true);
    require_shape(out, "out", x.shape());
    const std::size_t along = axis_of(x, axis);
    Call::check_apart(x, "x", out, true);
    if (out.size() == 0) return;
    Scan problem = {prefix == Prefix::exclusive,
                    number,
                    x.dtype(),
                    out.dtype(),
                    {x.shape()[along], {x.strides()[along], out.strides()[along]}},
                    axes_of<2>(x.shape(), {x.strides(), out.strides()}, along)};
    problem.rows.simplify(0);
    call.choose(scan_portably, problem, std::array{x, out});
  });
}

}  // namespace plait::ops
