#include "core/list/loops.hpp"

#include <plait/hal/loops.hpp>

#include "base/error.hpp"
#include "core/common/internal.hpp"
#include "core/common/numbers.hpp"
#include "core/list/operands.hpp"

namespace plait::detail {
namespace {

bool has_negative_zero(DType dtype) {
  return dtype == DType::f16 || dtype == DType::bf16 || dtype == DType::f32 || dtype == DType::f64;
}

void set_condition(const Recording& list, Draft& draft, const AnyBuffer& condition) {
  if (!condition)
    fail(Errc::invalid_argument, "{}: the condition is an empty handle", draft.name());
  Allocation& allocation = Internal::allocation(condition);
  const Layout& layout = Internal::layout(condition);
  if (condition.size() != 1 || condition.dtype() == DType::opaque) {
    fail(Errc::invalid_argument,
         "{}: the condition must be one number or bool, but {} is {} of {}; pass a view of one "
         "element",
         draft.name(), allocation.name(), to_string(condition.shape()),
         element_name(condition.dtype(), condition.element_bytes()));
  }
  auto loop = draft.load<hal::Loop>(0);
  loop.condition = allocation.address() + layout.first_byte;
  loop.bytes = static_cast<std::uint32_t>(condition.element_bytes());
  loop.mask = UINT64_MAX >> (64 - 8 * loop.bytes + (has_negative_zero(condition.dtype()) ? 1 : 0));
  draft.store(0, loop);
  draft.operands.clear();
  add_operand(list, draft,
              make_operand(allocation, layout, Access::read, offsetof(hal::Loop, condition)));
}

void set_most_turns(Draft& draft, std::int64_t at_most) {
  if (at_most < 0 || at_most > UINT32_MAX) {
    fail(Errc::invalid_argument, "{}: at_most is {}, but must be from 0 to {}", draft.name(),
         at_most, UINT32_MAX);
  }
  draft.store(offsetof(hal::Loop, at_most), static_cast<std::uint32_t>(at_most));
}

}  // namespace

Draft& draft_loop(Recording& list, hal::Op op, const AnyBuffer& condition, std::int64_t at_most) {
  Draft& draft = list.draft();
  draft.begin(Kind::batch, op, sizeof(hal::Loop));
  set_condition(list, draft, condition);
  set_most_turns(draft, at_most);
  return draft;
}

void redraft_loop(const Recording& list, Draft& draft, std::string_view name, const ArgView& arg) {
  const bool repeats = draft.op == hal::Op::repeat;
  if (name == "condition") {
    if (arg.buffer != nullptr) return set_condition(list, draft, *arg.buffer);
    fail(Errc::invalid_argument, "set: the condition of {} must be a buffer", draft.name());
  }
  if (name != "at_most" || !repeats) {
    fail(Errc::invalid_argument, "set: {} has no parameter '{}', only 'condition'{}", draft.name(),
         name, repeats ? " and 'at_most'" : "");
  }
  std::int64_t at_most = 0;
  if (arg.dtype == DType::opaque ||
      !convert_number(arg.dtype, arg.value, DType::i64, reinterpret_cast<std::byte*>(&at_most))) {
    fail(Errc::invalid_argument, "set: at_most of {} must be a whole number from 0 to {}",
         draft.name(), UINT32_MAX);
  }
  set_most_turns(draft, at_most);
}

std::size_t next_outside(const Recording& list, std::size_t command) {
  std::size_t depth = 0;
  do {
    const hal::Op op = list.command(command++).op;
    depth += hal::is_loop(op) ? 1 : 0;
    depth -= op == hal::Op::end ? 1 : 0;
  } while (depth != 0);
  return command;
}

}  // namespace plait::detail
