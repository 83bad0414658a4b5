// Checks a dispatch against its kernel's signature, and packs its argument block.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include <plait/arg.hpp>
#include <plait/grid.hpp>

#include "core/list/draft.hpp"
#include "core/list/recording.hpp"

namespace plait::detail {

/// Throws unless the kernel is of the list's device and takes so many arguments.
void check_call(const Recording& list, const KernelState& kernel, std::size_t arguments);

void draft_dispatch(const Recording& list, Draft& draft, const std::shared_ptr<KernelState>& kernel,
                    const Grid& grid, std::span<const ArgView> args);

/// For a draw, whose draft has its pipeline and its other buffers. `args` has the right length.
void draft_arguments(const Recording& list, Draft& draft, std::span<const ArgView> args);

// These change a draft, and check it again.
void redraft_argument(const Recording& list, Draft& draft, std::size_t parameter,
                      const ArgView& arg);
void redraft_grid(const Recording& list, Draft& draft, const Grid& grid);
/// After its operands were relocated.
void recheck_dispatch(const Recording& list, Draft& draft);

}  // namespace plait::detail
