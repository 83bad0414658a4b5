#include "ops/selection.hpp"

#include <bit>

#include <plait/ops/selection.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "ops/cpu/variants.hpp"
#include "ops/types.hpp"

namespace plait::ops {
namespace {

struct GatherPlan {
  Walk<3> walk;
  std::int64_t length;
  std::array<std::int64_t, 3> steps;
  std::int64_t extent, stride;
  std::uint32_t log_bytes;
  DType index_type;
  std::uint32_t threads, unused;
};

struct TopKPlan {
  Walk<3> walk;
  std::array<std::int64_t, 3> steps;
  std::uint32_t length, k;
  DType type, position_type;
  std::uint32_t smallest, log_tile, log_run, runs, run, unused;
};

constexpr std::uint32_t kTile = 1024;

void gather_portably(Call& call, const Gather& problem, Views views) {
  call.check_length(problem.extent);
  const std::uint64_t threads = divide_up(static_cast<std::uint64_t>(problem.along.extent), 4);
  const GatherPlan plan = {problem.rows.walk(),   problem.along.extent,
                           problem.along.strides, problem.extent,
                           problem.stride,        problem.bytes / 2,
                           problem.index_type,    static_cast<std::uint32_t>(threads)};
  call.list().dispatch(call.kernel("select", DType::opaque, "gather"),
                       threads_for(plan.walk.rows, threads), views[0], views[1], views[2], plan);
}

void top_k_portably(Call& call, const TopK& problem, Views views) {
  const auto length = static_cast<std::uint32_t>(problem.along.extent);
  const auto k = static_cast<std::uint32_t>(problem.k);
  const std::uint32_t tile = std::bit_ceil(std::min(length, kTile));
  auto runs = static_cast<std::uint32_t>(divide_up(length, tile));
  std::uint32_t run = std::min(k, tile);
  const auto log = [](std::uint32_t size) {
    return static_cast<std::uint32_t>(std::bit_width(size - 1));
  };
  const TopKPlan plan = {problem.rows.walk(),
                         problem.along.strides,
                         length,
                         k,
                         problem.type,
                         problem.index_type,
                         problem.smallest ? 1U : 0U,
                         log(tile),
                         log(run),
                         runs,
                         run};
  const std::uint64_t rows = plan.walk.rows;
  Commands& list = call.list();
  const auto entries = [&] { return list.temporary(DType::u32, {rows * runs * run, 3}); };
  const auto kernel = [&](const char* name) { return call.kernel("select", DType::opaque, name); };

  threads_for(rows * runs, tile);  // Entries are numbered in 32 bits.
  AnyBuffer best = entries();
  list.dispatch(kernel("sort_tiles"), threads_for(divide_up(rows * runs * tile, kTile), kGroup),
                views[0], best, plan);
  while (runs > 1) {
    const std::uint32_t count = std::exchange(runs, runs - runs / 2);
    const Grid grid = threads_for(rows * runs, std::uint64_t{2} * run);
    const std::uint32_t before = std::exchange(run, std::min(k, 2 * run));
    const AnyBuffer merged = entries();
    list.dispatch(kernel("merge_runs"), grid, best, merged, count, before, run);
    best = merged;
  }
  list.dispatch(kernel("write_best"), threads_for(rows, k), views[0], best, views[1], views[2],
                plan);
}

void check_gather(Call& call, const AnyBuffer& x, const AnyBuffer& indices, const AnyBuffer& out) {
  call.check(x, "x");
  call.check(indices, "indices");
  call.check(out, "out", Access::write);
  require_indices(indices, "indices");
  require_same_type(x, out, "out");
  if (x.element_bytes() != size_of(x.dtype())) {
    fail(Errc::invalid_argument, "'x' holds structs of {} bytes; reinterpret them as numbers",
         x.element_bytes());
  }
  Call::check_apart(x, "x", out);
  Call::check_apart(indices, "indices", out);
}

// `strides` are those of x and of the indices along the axes of the output.
void record_gather(Call& call, const std::array<AnyBuffer, 3>& views, std::size_t axis,
                   const std::array<Shape, 2>& strides) {
  const auto& [x, indices, out] = views;
  if (out.size() == 0) return;
  Gather problem = {static_cast<std::uint32_t>(x.element_bytes()), indices.dtype(), x.shape()[axis],
                    x.strides()[axis]};
  problem.rows = axes_of<3>(out.shape(), {strides[0], strides[1], out.strides()});
  if (problem.bytes == 8) {
    problem.bytes = 4;
    problem.stride *= 2;
    for (Axis<3>& each : problem.rows) {
      each.strides = {each.strides[0] * 2, each.strides[1], each.strides[2] * 2};
    }
    problem.rows.push({2, {1, 0, 1}});
  }
  problem.rows.simplify(2);
  problem.along = problem.rows.take(0);
  call.choose(gather_portably, problem, views);
}

}  // namespace

void gather(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& indices,
            const AnyBuffer& out) {
  Call::run(list, "gather", [&](Call& call) {
    check_gather(call, x, indices, out);
    const std::size_t indexed = axis_of(x, axis);
    Shape shape;
    std::array<Shape, 2> strides;
    for (std::size_t outer = 0; outer < x.shape().size(); ++outer) {
      const bool own = outer != indexed;
      for (std::size_t inner = 0; inner < (own ? 1 : indices.shape().size()); ++inner) {
        shape.push_back(own ? x.shape()[outer] : indices.shape()[inner]);
        strides[0].push_back(own ? x.strides()[outer] : 0);
        strides[1].push_back(own ? 0 : indices.strides()[inner]);
      }
    }
    require_shape(out, "out", shape);
    record_gather(call, {x, indices, out}, indexed, strides);
  });
}

void gather_along(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& indices,
                  const AnyBuffer& out) {
  Call::run(list, "gather_along", [&](Call& call) {
    check_gather(call, x, indices, out);
    const std::size_t indexed = axis_of(x, axis);
    Shape shape = x.shape();
    if (out.shape().size() == shape.size()) shape[indexed] = out.shape()[indexed];
    require_shape(out, "out", shape);
    Shape strides = x.strides();
    strides[indexed] = 0;
    record_gather(call, {x, indices, out}, indexed,
                  {strides, broadcast_strides(indices, "indices", shape)});
  });
}

void top_k(Commands& list, const AnyBuffer& x, int axis, const AnyBuffer& values,
           const AnyBuffer& indices, Order order) {
  Call::run(list, "top_k", [&](Call& call) {
    call.check(x, "x");
    call.check(values, "values", Access::write);
    call.check(indices, "indices", Access::write);
    if (x.dtype() < DType::u32 || x.dtype() > DType::u64) require_number(x, "x");
    require_same_type(x, values, "values");
    const std::size_t along = axis_of(x, axis);
    Shape shape = x.shape();
    const std::int64_t length = shape[along];
    require_positions(indices, "indices", static_cast<std::uint64_t>(length));
    if (values.shape().size() == shape.size()) shape[along] = values.shape()[along];
    require_shape(values, "values", shape);
    require_shape(indices, "indices", shape);
    if (shape[along] > length) {
      fail(Errc::invalid_argument, "'values' asks for {} elements along axis {}, where 'x' has {}",
           shape[along], axis, length);
    }
    Call::check_apart(x, "x", values);
    Call::check_apart(x, "x", indices);
    Call::check_apart(indices, "indices", values);
    if (values.size() == 0) return;
    const std::array strides = {x.strides(), values.strides(), indices.strides()};
    TopK problem = {x.dtype(),
                    indices.dtype(),
                    order == Order::smallest,
                    shape[along],
                    {length, {strides[0][along], strides[1][along], strides[2][along]}},
                    axes_of(shape, strides, along)};
    problem.rows.simplify(0);
    call.choose(top_k_portably, problem, std::array{x, values, indices});
  });
}

}  // namespace plait::ops
