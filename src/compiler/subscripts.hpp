// A way round a fault in the text that Slang 2026.12 emits (CUDA and WGSL, and so the CPU's).
//
// It writes the address of an element anew at each use, together with the expression of its index.
// If that reads a variable or memory which has changed meanwhile, it is another element:
//
//             let k = b[0]; let t = a[k]; b[0] = 7; a[k] = t + 1;
//   becomes   b[0] = 7; a[b[0]] = a[b[0]] + 1;
//
// Slang also lets values share variables, so any `?:` may be such a change. The output does not
// show where an index belonged, so the source is changed: every index passes through plait_keep, an
// intrinsic that names its argument twice, for which Slang first puts the argument in a temporary.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "compiler/protocol.hpp"

namespace plait::compiler {

/// The text between two brackets.
struct Subscript {
  std::size_t file, begin, end;
};

/// Every index that may be a variable. When in doubt, that includes the size of an array.
std::vector<Subscript> find_subscripts(const std::vector<SourceFile>& files);

using RunSlang = std::function<Emitted(const std::vector<SourceFile>&, const Emission&)>;

/// What `run` emits for `files`, but with each index evaluated where the source has it.
Emitted emit_keeping_indices(const std::vector<SourceFile>& files, Emission emission,
                             const RunSlang& run);

}  // namespace plait::compiler
