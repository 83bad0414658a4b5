// A browser takes a barrier only where it can prove that the whole group comes, and its proof
// trusts nothing that was loaded from memory. So a loop whose length is in a buffer could hold no
// barrier.
//
// Such a condition is printed inside a call of plait_agreed, which returns its argument. In a
// browser the back end gives that function a body that hands one thread's value to the group. That
// changes nothing for conditions that all threads compute alike, so no other is marked.
#pragma once

#include <set>

#include "shader/form.hpp"

namespace plait::compiler::wgsl_text {

/// The branches and choices that decide whether a barrier is reached, on a value that comes from
/// memory and is the same in the whole group. Exits must go only one level.
std::set<const shader::Node*> find_agreed_conditions(const shader::Form& form);

}  // namespace plait::compiler::wgsl_text
