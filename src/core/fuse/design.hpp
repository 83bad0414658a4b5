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
  std::span<const std::uint32_t> commands;  ///< Those of the given ones that it holds.
  const char* why_no_more = nullptr;
  bool gains = false;  ///< Otherwise it is one command, which is as quick left as it is.
  std::optional<shader::Recipe> recipe = {};  ///< Nothing if the dispatch has its code, or no use.
  Digest key = {};
  FusedDispatch dispatch = {};
  Slicing slicing = {};  ///< Its steps are by the dispatch's buffers.
};

/// All of `commands` have pieces, and the first is fit for a launch of its own.
Design design_kernel(const Sketch& sketch, std::span<const Piece> pieces,
                     std::span<const std::uint32_t> commands);

/// Such as "scale + add (12 commands)".
std::string name_of_launch(std::span<const Piece> pieces, std::span<const std::uint32_t> commands);

}  // namespace plait::detail
