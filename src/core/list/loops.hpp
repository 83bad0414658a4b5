// In a recording, a loop is an Op::repeat or an Op::when, the commands of its body, and an Op::end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <plait/arg.hpp>

#include "core/list/recording.hpp"

namespace plait::detail {

/// Leaves the loop's first command in list.draft().
Draft& draft_loop(Recording& list, hal::Op op, const AnyBuffer& condition, std::int64_t at_most);
/// Sets the "condition" or the "at_most" of a loop's first command.
void redraft_loop(const Recording& list, Draft& draft, std::string_view name, const ArgView& arg);

/// The command after this one, and after its body and its end if it is a loop.
std::size_t next_outside(const Recording& list, std::size_t command);

}  // namespace plait::detail
