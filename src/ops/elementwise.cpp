#include "ops/elementwise.hpp"

#include <bit>
#include <cmath>

#include <plait/ops/elementwise.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "ops/cpu/variants.hpp"
#include "ops/operations.hpp"
#include "ops/types.hpp"

namespace plait::ops {
namespace {

struct MapPlan {
  Walk<4> walk;
  std::int64_t length;
  std::array<std::int64_t, 4> steps;
  std::array<std::uint64_t, 3> constants;
  std::array<DType, 4> types;
  Function function;
  std::uint32_t threads, tiled, gap;
};

// If an input is densest along another axis than the output, moves that axis to the front of
// `rows`.
bool turn_to_input(Axes<4>& rows, const Axis<4>& along) {
  for (std::size_t input = 0; input < 3 && along.extent >= 16; ++input) {
    const std::size_t index = rows.fastest(input);
    if (index == rows.size()) continue;
    Axis<4>* axis = rows.begin() + index;
    if (axis->extent < 8 || std::abs(axis->strides[input]) >= std::abs(along.strides[input]))
      continue;
    std::rotate(rows.begin(), axis, axis + 1);
    return true;
  }
  return false;
}

void map_portably(Call& call, const Elementwise& problem, Views views) {
  Axes<4> rows = problem.rows;
  const bool tiled = turn_to_input(rows, problem.along);
  const auto length = static_cast<std::uint64_t>(problem.along.extent);
  const std::uint64_t gap =
      tiled ? 4 : std::bit_floor(std::clamp<std::uint64_t>(length / 32, 1, 32));
  const std::uint64_t threads = round_up(divide_up(length, 8), gap);
  MapPlan plan = {rows.walk(),
                  problem.along.extent,
                  problem.along.strides,
                  {},
                  problem.types,
                  problem.function,
                  static_cast<std::uint32_t>(threads),
                  tiled ? 1U : 0U,
                  static_cast<std::uint32_t>(gap)};
  for (std::size_t i = 0; i < 3; ++i)
    plan.constants[i] = bits_as(problem.number, problem.constants[i]);
  call.list().dispatch(call.kernel("elementwise", problem.number, "elementwise", {}, InPlace::yes),
                       threads_for(round_up(plan.walk.rows, tiled ? 32 : 1), threads), views[0],
                       views[1], views[2], views[3], plan);
}

struct Input {
  const Operand& operand;
  const char* name;
};

bool is_predicate(Function function) {
  return function >= Function::equal && function <= Function::is_nan;
}

bool fits_i32(double value) {
  return value >= INT32_MIN && value <= INT32_MAX && value == std::trunc(value);
}

DType number_of(Function function, std::initializer_list<Input> inputs, const AnyBuffer& out) {
  DType number = is_predicate(function) ? DType::i32 : number_for({out.dtype()});
  for (const auto& [operand, name] : inputs) {
    const DType constant = fits_i32(operand.number()) ? DType::i32 : DType::f32;
    number = number_for({number, operand.is_view() ? operand.view().dtype() : constant});
  }
  if (function >= Function::power) require_floating(out, "out");
  const bool converts = function == Function::cast || is_predicate(function);
  if (is_floating(number) && !is_floating(out.dtype()) && !converts) {
    fail(Errc::invalid_argument,
         "an input is floating, but 'out' holds {}; give it a floating type, and cast the result",
         to_string(out.dtype()));
  }
  return number;
}

// The caller has checked the types.
void record(Call& call, Function function, DType number, std::initializer_list<Input> inputs,
            const AnyBuffer& out) {
  Elementwise problem = {.function = function, .number = number};
  std::array<AnyBuffer, 4> views = {{{}, {}, {}, out}};
  std::array<Shape, 4> strides = {{{}, {}, {}, out.strides()}};
  problem.types[3] = out.dtype();
  std::size_t index = 0;
  for (const auto& [operand, name] : inputs) {
    if (operand.is_view()) {
      views[index] = operand.view();
      strides[index] = broadcast_strides(operand.view(), name, out.shape());
      problem.types[index] = operand.view().dtype();
      Call::check_apart(operand.view(), name, out, true);
    }
    problem.constants[index++] = operand.number();
  }
  if (out.size() == 0) return;
  for (AnyBuffer& view : views) {
    if (!view) view = nothing_of(out);
  }
  problem.rows = axes_of(out.shape(), strides);
  problem.rows.simplify(3);
  problem.along = problem.rows.take(0);
  call.choose(map_portably, problem, views);
}

void apply(Commands& list, const char* operation, Function function,
           std::initializer_list<Input> inputs, const AnyBuffer& out) {
  Call::run(list, operation, [&](Call& call) {
    const auto check = [&](const AnyBuffer& view, const char* name, Access access) {
      call.check(view, name, access);
      if (function != Function::cast || view.dtype() != DType::u32) require_number(view, name);
    };
    for (const auto& [operand, name] : inputs) {
      if (operand.is_view()) check(operand.view(), name, Access::read);
    }
    check(out, "out", Access::write);
    const Input* first = inputs.begin();
    if (function == Function::select && first->operand.is_view() && !is_floating(out.dtype()) &&
        is_floating(first->operand.view().dtype())) {
      // Computing in the condition's type would round the integers.
      const AnyBuffer flags = list.temporary(DType::boolean, first->operand.view().shape());
      cast(list, first->operand, flags);
      return apply(list, operation, function, {{flags, first->name}, first[1], first[2]}, out);
    }
    record(call, function, number_of(function, inputs, out), inputs, out);
  });
}

}  // namespace

void copy(Commands& list, const AnyBuffer& x, const AnyBuffer& out) {
  Call::run(list, "copy", [&](Call& call) {
    call.check(x, "x");
    call.check(out, "out", Access::write);
    require_same_type(x, out, "out");
    const std::size_t bytes = out.element_bytes();
    if (bytes != size_of(out.dtype()) || (bytes == 8 && !call.supports(Feature::float64))) {
      broadcast_strides(x, "x", out.shape());
      return list.copy(x.broadcast(out.shape()), out);
    }
    const DType bits = bytes == 8   ? DType::f64
                       : bytes == 4 ? DType::i32
                       : bytes == 2 ? DType::u16
                                    : DType::u8;
    const AnyBuffer from = x.reinterpret(bits);
    record(call, Function::cast, number_for({bits}), {{from, "x"}}, out.reinterpret(bits));
  });
}

void cast(Commands& list, const Operand& x, const AnyBuffer& out) {
  if (x.is_view() && x.view() && out && x.view().dtype() == out.dtype()) {
    return Call::run(list, "cast", [&](Call&) { copy(list, x.view(), out); });
  }
  apply(list, "cast", Function::cast, {{x, "x"}}, out);
}

#define PLAIT_UNARY(name)                                             \
  void name(Commands& list, const Operand& x, const AnyBuffer& out) { \
    apply(list, #name, Function::name, {{x, "x"}}, out);              \
  }
#define PLAIT_BINARY(name)                                                              \
  void name(Commands& list, const Operand& a, const Operand& b, const AnyBuffer& out) { \
    apply(list, #name, Function::name, {{a, "a"}, {b, "b"}}, out);                      \
  }
PLAIT_UNARY_FUNCTIONS(PLAIT_UNARY)
PLAIT_BINARY_FUNCTIONS(PLAIT_BINARY)
#undef PLAIT_UNARY
#undef PLAIT_BINARY

void relu(Commands& list, const Operand& x, const AnyBuffer& out) {
  apply(list, "relu", Function::maximum, {{x, "x"}, {0, "0"}}, out);
}

void logical_not(Commands& list, const Operand& x, const AnyBuffer& out) {
  apply(list, "logical_not", Function::equal, {{x, "x"}, {0, "0"}}, out);
}

void greater(Commands& list, const Operand& a, const Operand& b, const AnyBuffer& out) {
  apply(list, "greater", Function::less, {{b, "b"}, {a, "a"}}, out);
}

void greater_equal(Commands& list, const Operand& a, const Operand& b, const AnyBuffer& out) {
  apply(list, "greater_equal", Function::less_equal, {{b, "b"}, {a, "a"}}, out);
}

void select(Commands& list, const Operand& condition, const Operand& a, const Operand& b,
            const AnyBuffer& out) {
  apply(list, "select", Function::select, {{condition, "condition"}, {a, "a"}, {b, "b"}}, out);
}

void multiply_add(Commands& list, const Operand& a, const Operand& b, const Operand& c,
                  const AnyBuffer& out) {
  apply(list, "multiply_add", Function::multiply_add, {{a, "a"}, {b, "b"}, {c, "c"}}, out);
}

void clamp(Commands& list, const Operand& x, const Operand& low, const Operand& high,
           const AnyBuffer& out) {
  apply(list, "clamp", Function::clamp, {{x, "x"}, {low, "low"}, {high, "high"}}, out);
}

}  // namespace plait::ops
