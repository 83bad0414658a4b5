// Changes to the CUDA that Slang 2026.12 emits for a kernel. They rely on its layout: it spaces
// every binary operator, and only the top level starts in the first column.
#pragma once

#include <string>
#include <string_view>

namespace plait::compiler {

/// CUDA refuses a global whose initialiser calls a function or names another global.
std::string with_valid_constants(std::string_view code);

/// Slang nests the arithmetic of 8- and 16-bit integers as if C++ did not promote it to int.
std::string with_narrow_arithmetic(std::string_view code);

}  // namespace plait::compiler
