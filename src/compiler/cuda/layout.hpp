// CUDA aligns float4 to 16 bytes and float2 to 8, where the host's C layout asks for 4. That is
// what lets a vector load in one instruction, so it is kept wherever it moves no field. Otherwise
// the whole kernel is compiled with vector types that are aligned like their scalars.
#pragma once

#include <string>

#include "compiler/kernel_info.hpp"

namespace plait::compiler {

/// Slang's prelude, changed if the kernel's types need it. Raises the alignments in `signature` to
/// what the code will assume. Throws unsupported for a type that cannot have its C layout.
std::string prelude_for(const KernelInfo& kernel, std::string prelude, hal::Signature& signature);

}  // namespace plait::compiler
