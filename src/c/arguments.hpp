// plait_arg and plait_grid, as the C++ API takes them.
#pragma once

#include <span>
#include <vector>

#include "c/handles.hpp"

namespace plait::c {

Grid grid_of(const plait_grid* grid);
Arg arg_of(const plait_arg& arg);
std::vector<Constant> constants_of(std::span<const plait_arg> constants);

/// Like Commands::dispatch, it copies no handle and allocates nothing.
std::size_t dispatch(Commands& list, const Kernel& kernel, const Grid& grid,
                     std::span<const plait_arg> args);

}  // namespace plait::c
