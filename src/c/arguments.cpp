#include "c/arguments.hpp"

#include <cmath>
#include <utility>

#include "c/boundary.hpp"

// Commands::dispatch takes any type that this can view.
template <>
inline plait::detail::ArgView plait::detail::view_of(const plait_arg& argument) {
  switch (argument.kind) {
    case PLAIT_ARG_BUFFER:
      return {.buffer = &argument.buffer->value,
              .flags = static_cast<std::uint8_t>(argument.marks)};
    case PLAIT_ARG_INTEGER:
      return view_of(argument.integer);
    case PLAIT_ARG_REAL:
      return view_of(argument.real);
    default:
      return {.value = argument.bytes, .size = argument.size};
  }
}

namespace plait::c {
namespace {

static_assert(+PLAIT_MARK_PER_THREAD == +detail::kPerThread);
static_assert(+PLAIT_MARK_ACCUMULATING == +detail::kAccumulating);
static_assert(+PLAIT_MARK_ALIASED == +detail::kAliased);
constexpr std::uint32_t kAllMarks =
    PLAIT_MARK_PER_THREAD | PLAIT_MARK_ACCUMULATING | PLAIT_MARK_ALIASED;

bool is_well_formed(const plait_arg& arg) {
  if (arg.kind == PLAIT_ARG_BUFFER) return is_valid(arg.buffer) && arg.marks <= kAllMarks;
  if (arg.kind == PLAIT_ARG_INTEGER || arg.kind == PLAIT_ARG_REAL) return arg.marks == 0;
  return arg.kind == PLAIT_ARG_BYTES && arg.marks == 0 && arg.bytes != nullptr &&
         arg.size <= kMaxValueBytes;
}

[[noreturn, gnu::cold]] void refuse_form(const plait_arg& arg, const std::string& name) {
  if (arg.kind < 0 || arg.kind > PLAIT_ARG_BYTES) {
    refuse("`{}kind` is {}, which is no PLAIT_ARG_*", name, arg.kind);
  }
  if (arg.kind == PLAIT_ARG_BUFFER) {
    if (arg.buffer == nullptr) refuse("`{}buffer` is null; for a value, set `kind`", name);
    held(arg.buffer, (name + "buffer").c_str());
    refuse("`{}marks` is {}, which has a bit that is no PLAIT_MARK_*", name, arg.marks);
  }
  if (arg.marks != 0) refuse("`{}marks` is {}, but only a buffer can be marked", name, arg.marks);
  if (arg.bytes == nullptr) refuse("`{}bytes` is null", name);
  refuse("`{}size` is {}, and the limit is {}", name, arg.size, kMaxValueBytes);
}

// Commands::dispatch needs the number of arguments at compile time.
template <std::size_t... Index>
std::size_t dispatch_all(Commands& list, const Kernel& kernel, const Grid& grid,
                         [[maybe_unused]] const plait_arg* args, std::index_sequence<Index...>) {
  return list.dispatch(kernel, grid, args[Index]...);
}

using Dispatcher = std::size_t (*)(Commands&, const Kernel&, const Grid&, const plait_arg*);

constexpr auto kDispatchers = []<std::size_t... Count>(std::index_sequence<Count...>) {
  return std::array<Dispatcher, sizeof...(Count)>{
      [](Commands& list, const Kernel& kernel, const Grid& grid, const plait_arg* args) {
        return dispatch_all(list, kernel, grid, args, std::make_index_sequence<Count>());
      }...};
}(std::make_index_sequence<kMaxArguments + 1>());

std::string parameter_names(const Kernel& kernel) {
  std::string names;
  for (const Parameter& each : kernel.parameters())
    names += (names.empty() ? "" : ", ") + each.name;
  return names.empty() ? "none" : names;
}

[[gnu::noinline]] std::size_t dispatch_by_name(Commands& list, const Kernel& kernel,
                                               const Grid& grid, std::span<const plait_arg> args) {
  const std::span<const Parameter> parameters = kernel.parameters();
  std::array<plait_arg, kMaxArguments> ordered;
  std::uint32_t given = 0;
  for (std::size_t index = 0; index < args.size(); ++index) {
    const char* name = args[index].name;
    std::size_t place = index;
    if (name != nullptr) {
      const auto named = [&](const Parameter& each) { return each.name == name; };
      place = std::ranges::find_if(parameters, named) - parameters.begin();
      if (place == parameters.size()) {
        refuse("'{}' has no parameter '{}'; it has: {}", kernel.name(), name,
               parameter_names(kernel));
      }
      if ((given >> place & 1) != 0) refuse("'{}' is given '{}' twice", kernel.name(), name);
    } else if (index != 0 && args[index - 1].name != nullptr) {
      refuse("`args[{}]` has no name, but follows one that has", index);
    }
    ordered[place] = args[index];
    given |= 1U << place;
  }
  for (std::size_t place = 0; place < parameters.size(); ++place) {
    if ((given >> place & 1) != 0) continue;
    refuse("'{}' is given no argument for '{}'", kernel.name(), parameters[place].name);
  }
  return kDispatchers[parameters.size()](list, kernel, grid, ordered.data());
}

Constant constant_of(const plait_arg& arg, std::size_t index) {
  if (arg.name == nullptr) refuse("`constants[{}].name` is null", index);
  if (arg.kind != PLAIT_ARG_INTEGER && arg.kind != PLAIT_ARG_REAL) {
    refuse("`constants[{}].kind` is {}, but must be PLAIT_ARG_INTEGER or PLAIT_ARG_REAL", index,
           arg.kind);
  }
  if (!is_well_formed(arg)) refuse_form(arg, fmt::format("constants[{}].", index));
  if (arg.kind == PLAIT_ARG_REAL) {
    const auto rounded = static_cast<float>(arg.real);
    if (std::isfinite(rounded) || !std::isfinite(arg.real)) return {arg.name, rounded};
    refuse("constant '{}' is {}, which does not fit a float", arg.name, arg.real);
  }
  if (std::in_range<std::int32_t>(arg.integer)) {
    return {arg.name, static_cast<std::int32_t>(arg.integer)};
  }
  if (std::in_range<std::uint32_t>(arg.integer)) {
    return {arg.name, static_cast<std::uint32_t>(arg.integer)};
  }
  refuse("constant '{}' is {}, which does not fit 32 bits", arg.name, arg.integer);
}

}  // namespace

Grid grid_of(const plait_grid* grid) {
  const std::uint32_t rank = required(grid, "grid")->rank;
  if (rank < 1 || rank > 3) refuse("`grid->rank` is {}, but must be 1, 2 or 3", rank);
  const std::uint64_t x = grid->extent[0];
  const std::uint64_t y = rank > 1 ? grid->extent[1] : 1;
  const std::uint64_t z = rank > 2 ? grid->extent[2] : 1;
  Grid result = flag_of(grid->in_groups, "grid->in_groups") ? groups(x, y, z) : threads(x, y, z);
  if (grid->indirect != nullptr) {
    result = indirect(held(grid->indirect, "grid->indirect").as<std::uint32_t>(), result);
  }
  return result;
}

Arg arg_of(const plait_arg& arg) {
  if (!is_well_formed(arg)) refuse_form(arg, "arg->");
  return arg;
}

std::vector<Constant> constants_of(std::span<const plait_arg> constants) {
  std::vector<Constant> result;
  for (const plait_arg& each : constants) result.push_back(constant_of(each, result.size()));
  return result;
}

std::size_t dispatch(Commands& list, const Kernel& kernel, const Grid& grid,
                     std::span<const plait_arg> args) {
  if (args.size() > kMaxArguments) {
    refuse("`count` is {}, and the limit is {}", args.size(), kMaxArguments);
  }
  bool by_name = false;
  for (const plait_arg& arg : args) {
    if (!is_well_formed(arg)) refuse_form(arg, fmt::format("args[{}].", &arg - args.data()));
    by_name |= arg.name != nullptr;
  }
  if (by_name) return dispatch_by_name(list, kernel, grid, args);
  return kDispatchers[args.size()](list, kernel, grid, args.data());
}

}  // namespace plait::c
