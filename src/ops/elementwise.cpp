#include "ops/elementwise.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include <plait/ops/elementwise.hpp>

#include "base/error.hpp"
#include "base/math.hpp"
#include "core/common/numbers.hpp"
#include "ops/cpu/variants.hpp"
#include "ops/fusible.hpp"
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

constexpr std::size_t kMapPlan = 4;  // The parameter.

template <DType kNumber>
MapSummary summarise_map(const CpuCall& arguments) {
  const auto plan = arguments.value<MapPlan>(kMapPlan);
  MapSummary map = {
      plan.function, kNumber, plan.types, {}, plan.tiled != 0, offsetof(MapPlan, constants)};
  map.axes.push({plan.length, plan.steps});
  for (std::size_t axis = 0; axis < plan.walk.rank; ++axis) {
    map.axes.push({plan.walk.extents[axis], plan.walk.strides[axis]});
  }
  return map;
}

void cover_map(const CpuCall& arguments, std::span<detail::Coverage> buffers) {
  const auto plan = arguments.value<MapPlan>(kMapPlan);
  buffers[3] = each_once(plan.types[3], plan.walk.rows * plan.length);
}

Fusing fusing_of_map(DType number) {
  return {.cover = cover_map,
          .summarise = number == DType::f32   ? summarise_map<DType::f32>
                       : number == DType::i32 ? summarise_map<DType::i32>
                                              : summarise_map<DType::f64>};
}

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
  call.list().dispatch(call.kernel("elementwise", problem.number, "elementwise", {}, InPlace::yes,
                                   fusing_of_map(problem.number)),
                       threads_for(round_up(plan.walk.rows, tiled ? 32 : 1), threads), views[0],
                       views[1], views[2], views[3], plan);
}

struct Input {
  bool holds(DType type) const { return operand.is_view() && operand.view().dtype() == type; }

  Operand operand = 0;
  const char* name = "";
};
using Inputs = std::span<const Input>;

bool is_comparison(Function function) {
  return function >= Function::equal && function <= Function::less_equal;
}

bool is_predicate(Function function) {
  return function >= Function::equal && function <= Function::is_nan;
}

bool fits_i32(double value) {
  return value >= INT32_MIN && value <= INT32_MAX && value == std::trunc(value);
}

bool is_choice(Function function) {
  return function == Function::cast || function == Function::select ||
         (function >= Function::minimum && function <= Function::clamp);
}

// As a cast gives it, with a u32 as its bits.
double as_integer(double value, DType type) {
  if (type == DType::boolean) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  const bool is_signed = type == DType::i8 || type == DType::i16 || type == DType::i32;
  const double end = std::ldexp(is_signed ? 0.5 : 1, 8 * static_cast<int>(size_of(type)));
  const double whole = std::clamp(std::trunc(value), is_signed ? -end : 0, end - 1);
  return whole > INT32_MAX ? whole - 0x1p32 : whole;
}

// A number that gives the same result as `value`, also once it is rounded to f32.
double safe_number(Function function, double value, Inputs inputs, DType out) {
  if (is_choice(function) && (out == DType::f16 || out == DType::bf16)) {
    return detail::rounded_to_odd(value);
  }
  if (fits_i32(value)) return value;
  if (function == Function::cast && !is_floating(out)) return as_integer(value, out);
  const bool beside_integers = std::ranges::any_of(inputs, [](const Input& input) {
    return input.operand.is_view() && !is_floating(input.operand.view().dtype());
  });
  if (!is_comparison(function) || !beside_integers) return value;
  return std::floor(std::clamp(value, -0x1p32, 0x1p32)) + 0.5;
}

// Whether the result would show that f32 has rounded an integer.
bool needs_all_digits(Function function, Inputs inputs, DType out) {
  using enum Function;
  const auto is_long = [](const Input& input) {
    const double value = input.operand.number();
    return input.holds(DType::i32) || (fits_i32(value) && static_cast<float>(value) != value);
  };
  if (std::ranges::none_of(inputs, is_long) || function == cast) return false;
  if (is_comparison(function)) {
    // Rounding takes no integer past a small number.
    return std::ranges::none_of(inputs, [](const Input& input) {
      return !input.operand.is_view() && std::abs(input.operand.number()) < 0x1p23;
    });
  }
  constexpr std::array kSensitive = {add, subtract, multiply, multiply_add, power, sin, cos, tan};
  return std::ranges::count(kSensitive, function) != 0 ||
         (out == DType::bf16 && function < power && !is_predicate(function));
}

DType number_of(Function function, Inputs inputs, const AnyBuffer& out) {
  const bool any_output = is_predicate(function) && out.dtype() != DType::f64;
  DType number = any_output ? DType::i32 : number_for({out.dtype()});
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
void record(Call& call, Function function, DType number, Inputs inputs, const AnyBuffer& out) {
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

// An input as the sum of a float and a small remainder, both exact.
class Parts {
 public:
  Parts(Commands& list, const Input& input) : whole_(input.operand) {
    if (!input.holds(DType::i32)) return;
    const Shape shape = whole_.view().shape();
    const AnyBuffer rounded = list.temporary(DType::i32, shape);
    high_ = list.temporary(DType::f32, shape);
    low_ = list.temporary(DType::i16, shape);
    minimum(list, whole_, 0x7fffff80, rounded);  // The largest float that is an i32.
    cast(list, rounded, high_);
    cast(list, high_, rounded);
    subtract(list, whole_, rounded, low_);
  }

  Operand high() const {
    if (high_) return high_;
    return whole_.is_view() ? whole_ : Operand(static_cast<float>(whole_.number()));
  }
  Operand low() const {
    if (low_) return low_;
    const double rest = whole_.number() - static_cast<float>(whole_.number());
    return std::isfinite(rest) ? static_cast<float>(rest) : 0;
  }

 private:
  Operand whole_;
  AnyBuffer high_, low_;
};

// A sum, a difference or a comparison that keeps its integers' digits without f64.
void record_in_parts(Call& call, Function function, Inputs inputs, const AnyBuffer& out) {
  Commands& list = call.list();
  for (const auto& [operand, name] : inputs) {
    if (!operand.is_view()) continue;
    broadcast_strides(operand.view(), name, out.shape());
    Call::check_apart(operand.view(), name, out, true);
  }
  if (out.size() == 0) return;
  const Parts a(list, inputs[0]), b(list, inputs[1]);
  const AnyBuffer high = list.temporary(DType::f32, out.shape());
  const AnyBuffer low = list.temporary(DType::f32, out.shape());
  const auto step = [&](Function own, const Operand& x, const Operand& y, const AnyBuffer& to) {
    record(call, own, DType::f32, std::array<Input, 2>{{{x, "a"}, {y, "b"}}}, to);
  };
  const Function joining = function == Function::add ? function : Function::subtract;
  step(joining, a.high(), b.high(), high);
  step(joining, a.low(), b.low(), low);
  step(Function::add, high, low, is_comparison(function) ? high : out);
  if (is_comparison(function)) step(function, high, 0, out);
}

void record_exactly(Call& call, Function function, Inputs given, const AnyBuffer& out) {
  std::array<Input, 3> room;
  const std::span inputs(room.begin(), std::ranges::copy(given, room.begin()).out);
  for (Input& input : inputs) {
    if (input.operand.is_view()) continue;
    input.operand = safe_number(function, input.operand.number(), given, out.dtype());
  }
  DType number = number_of(function, inputs, out);
  if (number == DType::f32 && needs_all_digits(function, inputs, out.dtype())) {
    if (call.supports(Feature::float64)) {
      number = DType::f64;
    } else if (is_comparison(function) || function == Function::add ||
               function == Function::subtract) {
      return record_in_parts(call, function, inputs, out);
    }
  }
  record(call, function, number, inputs, out);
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
    record_exactly(call, function, inputs, out);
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
    record(call, Function::cast, number_for({bits}), std::array{Input{from, "x"}},
           out.reinterpret(bits));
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
