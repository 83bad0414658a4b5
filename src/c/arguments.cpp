#include "c/arguments.hpp"

#include <utility>

#include "c/boundary.hpp"

namespace plait::c {
namespace {

static_assert(+PLAIT_MARK_PER_THREAD == +detail::kPerThread);
static_assert(+PLAIT_MARK_ACCUMULATING == +detail::kAccumulating);
static_assert(+PLAIT_MARK_ALIASED == +detail::kAliased);
constexpr std::uint32_t kAllMarks =
    PLAIT_MARK_PER_THREAD | PLAIT_MARK_ACCUMULATING | PLAIT_MARK_ALIASED;

bool is_number(const plait_arg& arg) {
  return arg.kind == PLAIT_ARG_INTEGER || arg.kind == PLAIT_ARG_REAL ||
         arg.kind == PLAIT_ARG_UNSIGNED;
}

bool is_well_formed(const plait_arg& arg) {
  if (arg.kind == PLAIT_ARG_BUFFER) return is_valid(arg.buffer) && arg.marks <= kAllMarks;
  if (is_number(arg)) return arg.marks == 0;
  return arg.kind == PLAIT_ARG_BYTES && arg.marks == 0 && arg.bytes != nullptr &&
         arg.size <= kMaxValueBytes;
}

[[noreturn, gnu::cold]] void refuse_form(const plait_arg& arg, const std::string& name) {
  if (arg.kind < 0 || arg.kind > PLAIT_ARG_UNSIGNED) {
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

ArgView borrow(const plait_arg& arg) {
  if (arg.kind == PLAIT_ARG_INTEGER) return ArgView::of(arg.integer);
  if (arg.kind == PLAIT_ARG_REAL) return ArgView::of(arg.real);
  if (arg.kind == PLAIT_ARG_UNSIGNED) {
    return ArgView::of(reinterpret_cast<const std::uint64_t&>(arg.integer));
  }
  if (arg.kind == PLAIT_ARG_BYTES) {
    return ArgView::bytes({static_cast<const std::byte*>(arg.bytes), to_size(arg.size)});
  }
  ArgView view = ArgView::of(arg.buffer->value);
  view.flags = static_cast<std::uint8_t>(arg.marks);
  return view;
}

[[gnu::noinline]] std::size_t dispatch_by_name(Commands& list, const Kernel& kernel,
                                               const Grid& grid, std::span<const plait_arg> args,
                                               std::span<const ArgView> views) {
  std::array<std::string_view, kMaxArguments> names;
  for (std::size_t index = 0; index < args.size(); ++index) {
    if (args[index].name == nullptr) continue;
    names[index] = args[index].name;
    if (names[index].empty()) refuse("`args[{}].name` is empty; null goes by position", index);
  }
  return list.dispatch_views(kernel, grid, views, std::span(names).first(args.size()));
}

Constant constant_of(const plait_arg& arg, std::size_t index) {
  if (arg.name == nullptr) refuse("`constants[{}].name` is null", index);
  if (!is_number(arg)) {
    refuse("`constants[{}].kind` is {}, but must be PLAIT_ARG_INTEGER, _UNSIGNED or _REAL", index,
           arg.kind);
  }
  if (!is_well_formed(arg)) refuse_form(arg, fmt::format("constants[{}].", index));
  if (arg.kind == PLAIT_ARG_REAL) return {arg.name, arg.real};
  if (arg.kind == PLAIT_ARG_UNSIGNED) return {arg.name, static_cast<std::uint64_t>(arg.integer)};
  return {arg.name, arg.integer};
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
  return borrow(arg);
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
  std::array<ArgView, kMaxArguments> room;
  const std::span views = std::span(room).first(args.size());
  bool by_name = false;
  for (std::size_t index = 0; index < args.size(); ++index) {
    if (!is_well_formed(args[index])) refuse_form(args[index], fmt::format("args[{}].", index));
    views[index] = borrow(args[index]);
    by_name |= args[index].name != nullptr;
  }
  if (by_name) return dispatch_by_name(list, kernel, grid, args, views);
  return list.dispatch_views(kernel, grid, views);
}

}  // namespace plait::c
