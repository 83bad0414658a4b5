#include "ops/elementwise.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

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
                       : number == DType::i64 ? summarise_map<DType::i64>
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
  const bool by_quads = problem.number != DType::i64;
  Axes<4> rows = problem.rows;
  const bool tiled = by_quads && turn_to_input(rows, problem.along);
  const auto length = static_cast<std::uint64_t>(problem.along.extent);
  const std::uint64_t gap =
      tiled ? 4 : std::bit_floor(std::clamp<std::uint64_t>(length / 32, 1, 32));
  const std::uint64_t threads = by_quads ? round_up(divide_up(length, 8), gap) : length;
  const MapPlan plan = {rows.walk(),
                        problem.along.extent,
                        problem.along.strides,
                        problem.constants,
                        problem.types,
                        problem.function,
                        static_cast<std::uint32_t>(threads),
                        tiled ? 1U : 0U,
                        static_cast<std::uint32_t>(gap)};
  const Kernel& kernel = call.kernel(by_quads ? KernelFile("elementwise") : KernelFile("integers"),
                                     by_quads ? problem.number : DType::opaque, "elementwise", {},
                                     InPlace::yes, fusing_of_map(problem.number));
  call.list().dispatch(kernel, threads_for(round_up(plan.walk.rows, tiled ? 32 : 1), threads),
                       views[0], views[1], views[2], views[3], plan);
}

struct Input {
  /// Opaque for a number.
  DType type() const { return operand.is_view() ? operand.view().dtype() : DType::opaque; }

  Operand operand = 0;
  const char* name = "";
};
using Inputs = std::span<Input>;

bool any_holds(Inputs inputs, bool (*is_it)(DType)) {
  return std::ranges::any_of(inputs, is_it, &Input::type);
}

bool has_32_bits(DType type) { return type == DType::i32 || type == DType::u32; }
bool exceeds_i32(DType type) { return type == DType::u32 || is_long(type); }

bool is_comparison(Function function) {
  return function >= Function::equal && function <= Function::less_equal;
}

bool fits_i32(double value) {
  return value >= INT32_MIN && value <= INT32_MAX && value == std::trunc(value);
}

// The bits of a whole number that an i64 or a u64 holds.
std::optional<std::uint64_t> whole_bits(const Operand& x) {
  const double value = x.number();
  if (x.is_integer()) return x.bits();
  if (!(value >= -0x1p63 && value < 0x1p64) || value != std::trunc(value)) return std::nullopt;
  return value < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(value))
                   : static_cast<std::uint64_t>(value);
}

bool is_integer(const Input& input) {
  return input.operand.is_view() ? !is_floating(input.type())
                                 : whole_bits(input.operand).has_value();
}

// What a float would become in a cast to an integer type, with its bits as a signed number.
Operand saturated(const Operand& x, DType type) {
  if (type == DType::boolean) return x.number() != 0;
  if (std::isnan(x.number())) return 0;
  const bool is_signed = is_signed_integer(type);
  const std::uint64_t most = UINT64_MAX >> (64 - 8 * size_of(type) + (is_signed ? 1 : 0));
  const auto whole = whole_bits(x.is_integer() ? x : Operand(std::trunc(x.number())));
  const std::uint64_t bits = x.number() > -1 ? std::min(whole.value_or(most), most)
                             : is_signed     ? std::max(whole.value_or(0), ~most)
                                             : 0;
  return is_long(type) ? static_cast<std::int64_t>(bits) : static_cast<std::int32_t>(bits);
}

// A number that gives the same result as `x`, also once it is rounded to f32.
double safe_number(Function function, const Operand& x, Inputs inputs, DType out) {
  const double value = x.number();
  if (is_choice(function) && is_floating(out) && out != DType::f64) {
    const double exact = !x.is_integer() ? value
                         : value < 0     ? -detail::integer_rounded_to_odd(0 - x.bits())
                                         : detail::integer_rounded_to_odd(x.bits());
    if (out != DType::f32) return detail::rounded_to_odd(exact);
    if (x.is_integer() && std::fabs(value) >= 0x1p53) return static_cast<float>(exact);
  }
  const bool beside_integers =
      any_holds(inputs, [](DType type) { return type != DType::opaque && !is_floating(type); });
  if (fits_i32(value) || !is_comparison(function) || !beside_integers) return value;
  return std::floor(std::clamp(value, -0x1p32, 0x1p32)) + 0.5;
}

// Whether the result would show that f32 has rounded an integer.
bool needs_all_digits(Function function, Inputs inputs, DType out) {
  using enum Function;
  const auto has_many_digits = [](const Input& input) {
    const double value = input.operand.number();
    return has_32_bits(input.type()) || (fits_i32(value) && static_cast<float>(value) != value);
  };
  if (std::ranges::none_of(inputs, has_many_digits) || function == cast) return false;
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

// Whether it is for the kernel that computes with exact integers.
bool needs_exact_integers(Function function, Inputs inputs, DType out) {
  using enum Function;
  const bool has_long = is_long(out) || any_holds(inputs, is_long);
  const bool has_u32 = !has_long && (out == DType::u32 || any_holds(inputs, exceeds_i32));
  // On its way to bf16 through a float, a 32-bit integer would be rounded twice.
  if (function == cast) return has_long || (out == DType::bf16 && has_32_bits(inputs[0].type()));
  const bool integers = std::ranges::all_of(inputs, is_integer);
  if (is_predicate(function)) {
    return any_holds(inputs, is_long) ||
           (integers && (is_long(out) || any_holds(inputs, exceeds_i32)));
  }
  if (!integers) return false;
  if (is_floating(out)) {
    return has_long && function < power && function != multiply && function != multiply_add &&
           function != divide;
  }
  if (function == power) return true;
  return has_long || (has_u32 && (!wraps_alike(function) || out == DType::boolean));
}

// f32, f64 or i32.
DType number_of(Function function, Inputs inputs, DType out) {
  const bool any_output = is_predicate(function) && out != DType::f64;
  DType number = any_output ? DType::i32 : number_for({out});
  for (const auto& [operand, name] : inputs) {
    const DType constant = fits_i32(operand.number()) ? DType::i32 : DType::f32;
    number = number_for({number, operand.is_view() ? operand.view().dtype() : constant});
  }
  return number;
}

void check_beside(Inputs inputs, const AnyBuffer& out) {
  for (const auto& [operand, name] : inputs) {
    if (!operand.is_view()) continue;
    broadcast_strides(operand.view(), name, out.shape());
    Call::check_apart(operand.view(), name, out, true);
  }
}

// The caller has checked the types.
void record(Call& call, Function function, DType number, std::span<const Input> inputs,
            const AnyBuffer& out) {
  const bool rounds = function >= Function::floor && function <= Function::round;
  Elementwise problem = {.function = rounds && !is_floating(number) ? Function::cast : function,
                         .number = number};
  std::array<AnyBuffer, 4> views = {{{}, {}, {}, out}};
  std::array<Shape, 4> strides = {{{}, {}, {}, out.strides()}};
  problem.types[3] = out.dtype();
  for (std::size_t index = 0; const auto& [operand, name] : inputs) {
    if (operand.is_view()) {
      views[index] = operand.view();
      strides[index] = broadcast_strides(operand.view(), name, out.shape());
      problem.types[index] = operand.view().dtype();
      Call::check_apart(operand.view(), name, out, true);
    } else {
      problem.constants[index] = number == DType::i64 ? whole_bits(operand).value_or(0)
                                                      : bits_as(number, operand.number());
    }
    ++index;
  }
  if (out.size() == 0) return;
  const AnyBuffer* stand_in = nullptr;
  for (AnyBuffer& view : views) {
    if (!view) stand_in = &(view = stand_in != nullptr ? *stand_in : nothing_of(out));
  }
  problem.rows = axes_of(out.shape(), strides);
  problem.rows.simplify(3);
  problem.along = problem.rows.take(0);
  call.choose(map_portably, problem, views);
}

// That kernel's constants are i64. Any other number becomes a view of one element.
void record_integers(Call& call, Function function, Inputs inputs, const AnyBuffer& out) {
  const bool wraps = wraps_alike(function) && !is_floating(out.dtype());
  std::array<AnyBuffer, 3> numbers;
  for (std::size_t index = 0; index < inputs.size() && out.size() != 0; ++index) {
    Operand& x = inputs[index].operand;
    if (x.is_view()) continue;
    if (!x.is_integer() && (function == Function::less || function == Function::less_equal)) {
      const bool rises = (index == 1) == (function == Function::less);
      x = rises ? std::ceil(x.number()) : std::floor(x.number());
    }
    const std::optional<std::uint64_t> bits = whole_bits(x);
    if (bits && (wraps || x.number() < 0 || *bits <= INT64_MAX)) continue;
    numbers[index] = call.list().temporary(bits ? DType::u64 : DType::f64, {});
    const std::uint64_t pattern = bits.value_or(std::bit_cast<std::uint64_t>(x.number()));
    call.list().fill_bytes(numbers[index], std::as_bytes(std::span(&pattern, 1)));
    x = numbers[index];
  }
  record(call, function, DType::i64, inputs, out);
}

// An input as the sum of a float and a small remainder, both exact.
class Parts {
 public:
  Parts(Commands& list, const Input& input) : whole_(input.operand) {
    if (!has_32_bits(input.type())) return;
    const Shape shape = whole_.view().shape();
    const AnyBuffer rounded = list.temporary(input.type(), shape);
    high_ = list.temporary(DType::f32, shape);
    low_ = list.temporary(DType::i16, shape);
    // The largest float that the type holds.
    minimum(list, whole_, input.type() == DType::i32 ? 0x7fffff80 : 0xffffff00, rounded);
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

// A sum or a difference that keeps its integers' digits without f64.
void record_in_parts(Call& call, Function function, Inputs inputs, const AnyBuffer& out) {
  Commands& list = call.list();
  check_beside(inputs, out);
  if (out.size() == 0) return;
  const Parts a(list, inputs[0]), b(list, inputs[1]);
  const AnyBuffer high = list.temporary(DType::f32, out.shape());
  const AnyBuffer low = list.temporary(DType::f32, out.shape());
  const auto step = [&](Function own, const Operand& x, const Operand& y, const AnyBuffer& to) {
    record(call, own, DType::f32, std::array<Input, 2>{{{x, "a"}, {y, "b"}}}, to);
  };
  step(function, a.high(), b.high(), high);
  step(function, a.low(), b.low(), low);
  step(Function::add, high, low, out);
}

// Computes in floats, and so that the result does not show a rounding of the integers.
void record_floats(Call& call, Function function, DType number, Inputs inputs,
                   const AnyBuffer& out) {
  if (any_holds(inputs, is_long) || needs_all_digits(function, inputs, out.dtype())) {
    if (call.supports(Feature::float64)) number = DType::f64;
  }
  if (number == DType::f64) return record(call, function, number, inputs, out);
  std::array<AnyBuffer, 3> rounded;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (!is_long(inputs[index].type())) continue;
    check_beside(inputs, out);
    const AnyBuffer& view = inputs[index].operand.view();
    cast(call.list(), view, rounded[index] = call.list().temporary(DType::f32, view.shape()));
    inputs[index].operand = rounded[index];
  }
  if (needs_all_digits(function, inputs, out.dtype())) {
    if (is_comparison(function)) return record_integers(call, function, inputs, out);
    if (function == Function::add || function == Function::subtract) {
      return record_in_parts(call, function, inputs, out);
    }
  }
  record(call, function, number, inputs, out);
}

// Chooses what to compute in. It may replace the inputs.
void record_exactly(Call& call, Function function, Inputs inputs, const AnyBuffer& out) {
  const DType type = out.dtype();
  Operand& first = inputs[0].operand;
  if (!first.is_view() && function == Function::select) first = first.number() != 0;
  if (!first.is_view() && function == Function::cast && !is_floating(type) &&
      !fits_i32(first.number())) {
    first = saturated(first, type);
  }
  if (needs_exact_integers(function, inputs, type)) {
    return record_integers(call, function, inputs, out);
  }
  if (is_predicate(function) && is_long(type)) {
    check_beside(inputs, out);
    const AnyBuffer truths = call.list().temporary(DType::boolean, out.shape());
    record_exactly(call, function, inputs, truths);
    return cast(call.list(), truths, out);
  }
  const bool wraps = !is_floating(type) && wraps_alike(function) &&
                     (type == DType::u32 || any_holds(inputs, exceeds_i32));
  for (Input& input : inputs) {
    if (input.operand.is_view()) continue;
    const std::optional<std::uint64_t> bits = whole_bits(input.operand);
    input.operand = wraps && bits ? static_cast<std::int32_t>(*bits)
                                  : safe_number(function, input.operand, inputs, type);
  }
  const DType number = number_of(function, inputs, type);
  if (!is_floating(number)) return record(call, function, number, inputs, out);
  if (!is_floating(type) && function != Function::cast && !is_predicate(function)) {
    fail(Errc::invalid_argument,
         "an input is floating, but 'out' holds {}; give it a floating type, and cast the result",
         to_string(type));
  }
  record_floats(call, function, number, inputs, out);
}

void apply(Commands& list, const char* operation, Function function,
           std::initializer_list<Input> given, const AnyBuffer& out) {
  Call::run(list, operation, [&](Call& call) {
    std::array<Input, 3> room;
    const Inputs inputs(room.begin(), std::ranges::copy(given, room.begin()).out);
    for (const auto& [operand, name] : inputs) {
      if (!operand.is_view()) continue;
      call.check(operand.view(), name);
      require_scalar(operand.view(), name);
    }
    call.check(out, "out", Access::write);
    function > Function::power ? require_floating(out, "out") : require_scalar(out, "out");
    AnyBuffer flags;
    if (function == Function::select && is_floating(inputs[0].type()) &&
        !is_floating(out.dtype())) {
      // Computing in the condition's type would round the integers.
      flags = list.temporary(DType::boolean, inputs[0].operand.view().shape());
      cast(list, inputs[0].operand, flags);
      inputs[0].operand = flags;
    }
    if (function == Function::power && inputs[1].operand.number() == 2) {
      inputs[1] = inputs[0];
      function = Function::multiply;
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
    if (bytes != size_of(out.dtype())) {
      broadcast_strides(x, "x", out.shape());
      return list.copy(x.broadcast(out.shape()), out);
    }
    // Only the kernel for f64 moves quads of 8 bytes. It changes no bit.
    const DType widest = call.supports(Feature::float64) ? DType::f64 : DType::i64;
    const DType bits = bytes == 8   ? widest
                       : bytes == 4 ? DType::i32
                       : bytes == 2 ? DType::u16
                                    : DType::u8;
    const AnyBuffer from = x.reinterpret(bits);
    record(call, Function::cast, bytes == 8 ? bits : DType::i32, std::array{Input{from, "x"}},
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
