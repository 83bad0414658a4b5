// The WGSL target. What a back end and linking rely on, in bundles of every release:
//
// The k-th buffer is `plait_words<k>`, an array at @group(0) @binding(k), and the argument block is
// a uniform at the binding after the last buffer. There the low half of a buffer's address must be
// its byte offset within its binding. Unless a buffer is atomic, only functions of a byte offset
// `at` mention it, each to read or write one element, so a back end can send them to another.
//
// The kernel does not read indirect counts, and expects no group that is wholly past the grid. It
// reads the block, `plait_block`, only through `plait_block_word(at)`, and its entry point takes
// the workgroup_id, so a back end can give it its block another way.
//
// The k-th texture or sampler is at @group(1) @binding(k). A storage texture's type is spelt only
// there, so a back end can change its format. Vertex and fragment stages are made alike, but
// declare a buffer that they only read as read-only, and pass the places of their arguments through
// `plait_linked(at)`.
#pragma once

#include "compiler/target.hpp"

namespace plait::compiler {

Generator wgsl_generator();

}  // namespace plait::compiler
