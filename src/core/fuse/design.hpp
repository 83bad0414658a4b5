// Works out the kernel for some commands, and how its arguments come from theirs.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/fusion.hpp"
#include "core/fuse/fused_dispatch.hpp"

namespace plait::detail {

struct Design {
  std::size_t commands = 0;  ///< How many of the given ones it holds, from the first.
  const char* why_no_more = nullptr;
  /// Nothing if it holds one command, which is best left as it is.
  std::optional<shader::Recipe> recipe = {};
  Digest key = {};
  std::string name = {};
  FusedDispatch dispatch = {};
};

/// All of `commands` have pieces, and the first is fit for a group of its own.
Design design_kernel(const Sketch& sketch, std::span<const Piece> pieces,
                     std::span<const std::uint32_t> commands);

}  // namespace plait::detail
