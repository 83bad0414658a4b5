// CUDA aligns float4 to 16 bytes and float2 to 8, where the host's C layout asks for 4. That is
// what lets a vector load in one instruction, so it is kept wherever it moves no field. Otherwise
// the whole kernel is compiled with vector types that are aligned like their scalars.
#pragma once

#include "compiler/kernel_info.hpp"

namespace plait::compiler {

enum class Vectors { native, packed };

/// Raises the alignments in `signature` to what the code will assume. Throws unsupported for a type
/// that cannot have its C layout either way.
Vectors choose_vectors(const KernelInfo& kernel, hal::Signature& signature);

}  // namespace plait::compiler
