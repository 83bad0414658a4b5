#pragma once

#include <string>
#include <string_view>

namespace plait::compiler {

/// Mends the places where Slang 2026.12 emits WGSL that is invalid, or means something else.
std::string mend_wgsl(std::string_view source);

}  // namespace plait::compiler
