// Slang declares a buffer as array<T>. That starts at a multiple of 256 bytes, has WGSL's layout
// rather than C's, and cannot hold a bool or take an atomic. So each use of one, such as
// `y[i].v.x = ...`, becomes a call that takes a byte offset into an array of words. The same goes
// for groupshared variables that take atomics.
//
// This reads WGSL as Slang writes it: every name is unique, no assignment is compound, and a buffer
// is never named but at the start of such a path.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/kernel_info.hpp"

namespace plait::compiler {

/// `buffers` is by binding. It also declares the argument block, and plait_block_word to read it.
/// Throws unsupported for atomics on anything but 32 bits, and for a type with no C layout in WGSL.
std::string rewrite_for_words(std::string_view source, const KernelInfo& kernel,
                              const std::vector<const Argument*>& buffers);

}  // namespace plait::compiler
