// A host step may map what it has declared, even device memory. The queue has ordered it already.
#pragma once

#include <functional>
#include <span>

#include "core/list/transfers.hpp"

namespace plait::detail {

/// Runs a host step's `body`, and then writes back what it mapped of device memory, even if it
/// threw.
void with_step_mappings(std::span<const Use> uses, const std::function<void()>& body);

/// Whether this thread runs a host step that has declared that access to the view.
bool step_has_declared(const BufferView& view, Access access);

/// For a view that the step has declared, which is dense and not empty: maps a host copy of it.
std::shared_ptr<void> map_step_copy(const AnyBuffer& view, Access access);

}  // namespace plait::detail
