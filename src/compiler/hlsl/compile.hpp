// HLSL becomes DXBC by FXC, which Windows has, or DXIL by DXC, which comes with Plait. Both run in
// the helper plait-hlsl, so that a crash or a hang of theirs is only an error.
#pragma once

#include <string>

#include "compiler/hlsl/program.hpp"

namespace plait::compiler::hlsl {

/// The bytecode of `program.source`. Cached on disk. Throws backend_unavailable if the compiler is
/// missing, unsupported if the code needs more than `kind` can hold, and else compile_failed.
std::string compile(const Program& program, Bytecode kind);

/// DXBC, of a source that is part of Plait. On Windows FXC runs in this process, so that a program
/// which loads only bundles needs no helper.
std::string compile_own(const Program& program);

/// Text that changes with the compilers.
std::string compilers_identity();

}  // namespace plait::compiler::hlsl
