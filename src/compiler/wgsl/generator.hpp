// The WGSL target. WGSL has no pointers, so Slang is given its own buffer types, one binding each,
// and what it emits is then rewritten (rewrite.hpp).
//
// In the result the k-th buffer is an array of words at @group(0) @binding(k), and the argument
// block is a uniform at the next binding. There the low half of a buffer's address must be its byte
// offset within its binding. The kernel does not read indirect counts, and expects no group that
// is wholly past the grid. It reads the block, `plait_block`, only through `plait_block_word(at)`,
// and its entry point takes the workgroup_id, so a back end can give it its block another way.
//
// The k-th texture or sampler is at @group(1) @binding(k). A storage texture's type is spelt only
// there, so a back end can change its format. Vertex and fragment stages are made alike, but
// declare a buffer that they only read as read-only.
#pragma once

#include "compiler/target.hpp"

namespace plait::compiler {

Generator wgsl_generator();

}  // namespace plait::compiler
