#pragma once

#include <string>
#include <string_view>

namespace plait::compiler {

/// Copies each function that is handed a module-scope variable by pointer, so that it names the
/// variable instead. Slang emits such calls for `inout` groupshared and static variables, but core
/// WGSL forbids the first, and the second has the wrong address space. The same is done for
/// textures and samplers. Functions that `entry` does not reach are dropped.
std::string specialise_pointers(std::string_view source, std::string_view entry);

}  // namespace plait::compiler
