#pragma once

#include <functional>
#include <vector>

#include "core/fuse/sketch.hpp"

namespace plait::detail {

/// Called between the slow steps of fusing. It throws to give up.
using Checkpoint = std::function<void()>;

/// By command. It may run Slang.
std::vector<Piece> make_pieces(const Sketch& sketch, const Checkpoint& checkpoint);

}  // namespace plait::detail
