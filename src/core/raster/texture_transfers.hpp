// Back ends copy texels only at aligned offsets. Recording sees to that with a temporary, but a
// Program's buffer may be replaced later, when its commands' indices must stay as they are.
#pragma once

#include <memory>
#include <optional>

#include "core/list/recording.hpp"

namespace plait::detail {

/// Of a copy between a texture and a buffer that is not aligned for it: the buffer's operand.
std::optional<std::size_t> unaligned_texels(const Draft& draft);
/// A copy of `list` in which each such copy goes through another buffer. Throws out_of_memory.
std::shared_ptr<Recording> with_aligned_texels(const Recording& list);

}  // namespace plait::detail
