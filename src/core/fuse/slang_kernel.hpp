#pragma once

#include <memory>

#include "compiler/module.hpp"
#include "core/fuse/fusible.hpp"

namespace plait::detail {

/// For the kernel that `request` has given this artifact of.
std::shared_ptr<const Fusible> make_fusible(std::shared_ptr<const compiler::Module> module,
                                            compiler::Request request,
                                            std::shared_ptr<const hal::Artifact> artifact);

/// Drops the buffers that a piece's code does not touch, and sets its values. Its command has the
/// code's parameters at `offsets`.
void take_arguments(std::span<const std::uint32_t> offsets, Piece& piece);

}  // namespace plait::detail
