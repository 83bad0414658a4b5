// Moves bytes between the host and a view at once, bypassing the queue. The caller must keep
// conflicting work away from the view. Large transfers go through pinned chunks, on several
// threads.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "core/list/transfers.hpp"

namespace plait::detail {

/// The host's side is packed in row-major order.
void move_out(const BufferView& from, std::span<std::byte> to);
void move_in(std::span<const std::byte> from, const BufferView& to);

/// Fills `chunk` with the bytes at `offset`. Called from several threads.
using ChunkSource = std::function<void(std::size_t offset, std::span<std::byte> chunk)>;
/// `to` is dense.
void move_in(const ChunkSource& from, const BufferView& to);

}  // namespace plait::detail
