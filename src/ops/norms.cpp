#include "ops/norms.hpp"

#include <cmath>

#include <plait/ops/norms.hpp>

#include "base/error.hpp"
#include "ops/cpu/variants.hpp"
#include "ops/fusible.hpp"
#include "ops/types.hpp"

namespace plait::ops {
namespace {

struct NormPlan {
  Walk<2> walk;
  Teams teams;
  std::array<std::int64_t, 4> steps;
  std::array<DType, 4> types;
  Norm norm;
  float epsilon;
};

void cover_norm(const CpuCall& arguments, std::span<detail::Coverage> buffers) {
  const auto plan = arguments.value<NormPlan>(5);
  detail::Coverage &x = buffers[0], &x_again = buffers[1], &out = buffers[4];
  x = x_again = each_once(plan.types[0], plan.walk.rows * plan.teams.length);
  out = each_once(plan.types[1], x.elements);
  x_again.follows = out.follows = 0;
  x_again.once = false;
  x_again.is_unused = plan.norm <= Norm::log_softmax && plan.teams.length <= plan.teams.chunk();
}

void normalize_portably(Call& call, const Normalization& problem, Views views) {
  const Axis<4>& along = problem.along;
  const Teams teams =
      make_teams(problem.rows, {along.extent, {along.strides[0]}}, Purpose::normalize);
  call.list().dispatch(
      call.kernel("normalize", problem.number, "normalize_rows", {}, InPlace::yes, {cover_norm}),
      teams.grid(), views[0], views[0], views[2], views[3], views[1],
      NormPlan{problem.rows.walk(), teams, along.strides, problem.types, problem.norm,
               problem.epsilon});
}

// `views` are as in Normalization, with empty handles for what is absent.
void normalize(Commands& list, const char* operation, Normalization problem,
               std::array<AnyBuffer, 4> views, int axis) {
  Call::run(list, operation, [&](Call& call) {
    constexpr std::array kNames = {"x", "out", "weight", "bias"};
    for (std::size_t i = 0; i < views.size(); ++i) {
      if (i >= 2 && !views[i]) continue;
      call.check(views[i], kNames[i], i == 1 ? Access::write : Access::read);
      require_floating(views[i], kNames[i]);
      problem.types[i] = views[i].dtype();
      problem.number = number_for({problem.number, problem.types[i]});
    }
    if (!(problem.epsilon >= 0) || std::isinf(problem.epsilon)) {
      fail(Errc::invalid_argument, "epsilon is {}, but must be finite and not negative",
           problem.epsilon);
    }
    const AnyBuffer& x = views[0];
    const AnyBuffer& out = views[1];
    require_shape(out, "out", x.shape());
    const std::size_t along = axis_of(x, axis);
    Call::check_apart(x, "x", out, true);
    problem.along = {x.shape()[along], {x.strides()[along], out.strides()[along]}};
    for (std::size_t i = 2; i < views.size(); ++i) {
      if (!views[i]) continue;
      problem.along.strides[i] = broadcast_strides(views[i], kNames[i], {problem.along.extent})[0];
      Call::check_apart(views[i], kNames[i], out);
    }
    if (out.size() == 0) return;
    for (AnyBuffer& view : views) {
      if (!view) view = nothing_of(x);
    }
    problem.rows = axes_of<2>(x.shape(), {x.strides(), out.strides()}, along);
    problem.rows.simplify(0);
    call.choose(normalize_portably, problem, views);
  });
}

}  // namespace

void softmax(Commands& list, const AnyBuffer& x, const AnyBuffer& out) {
  softmax(list, x, -1, out);
}

void softmax(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& out) {
  normalize(list, "softmax", {.norm = Norm::softmax}, {x, out}, axis);
}

void log_softmax(Commands& list, const AnyBuffer& x, const AnyBuffer& out) {
  log_softmax(list, x, -1, out);
}

void log_softmax(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& out) {
  normalize(list, "log_softmax", {.norm = Norm::log_softmax}, {x, out}, axis);
}

void layer_norm(Commands& list, const AnyBuffer& x, const AnyBuffer& weight, const AnyBuffer& bias,
                const AnyBuffer& out, float epsilon) {
  normalize(list, "layer_norm", {.norm = Norm::layer, .epsilon = epsilon}, {x, out, weight, bias},
            -1);
}

void rms_norm(Commands& list, const AnyBuffer& x, const AnyBuffer& weight, const AnyBuffer& out,
              float epsilon) {
  normalize(list, "rms_norm", {.norm = Norm::rms, .epsilon = epsilon}, {x, out, weight}, -1);
}

}  // namespace plait::ops
