// Calls Microsoft's compilers, which are Windows libraries.
#pragma once

#include <string>

#include "compiler/protocol.hpp"

namespace plait::compiler::hlsl {

inline constexpr const char* kDxcLibrary = "dxcompiler.dll";
inline constexpr const char* kFxcLibrary = "d3dcompiler_47.dll";
// The options of an order.
inline constexpr const char* kStrictFloats = "strict";  ///< Arithmetic is done as it is written.

/// The bytecode for a Task::hlsl. The order's `name` is the profile, which decides the compiler.
/// That is the first of `libraries` that loads, or else the one beside the program or the system's.
std::string run_compiler(const Order& order);

}  // namespace plait::compiler::hlsl
