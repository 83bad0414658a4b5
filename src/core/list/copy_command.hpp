#pragma once

#include <functional>

#include "core/list/recording.hpp"

namespace plait::detail {

/// Appends a command of `from` to `to`, after `change` has seen its draft: for a pass, that of its
/// attachments and then each draw's.
void copy_command(const Recording& from, std::size_t command, Recording& to,
                  const std::function<void(Draft&)>& change);

}  // namespace plait::detail
