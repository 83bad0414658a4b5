// Slang indexes an array that is a value by first storing all of it in a variable, at every use.
// In a loop over the array that takes time in proportion to the square of its length.
#pragma once

#include <unordered_set>

#include "shader/form.hpp"

namespace plait::shader {

/// The local variables that one list of nodes fills and then only reads: all of their stores stand
/// in that list, and all of their loads come later in it.
std::unordered_set<Id> find_temporaries(const Form& form, const Function& function);

/// Fills each such array of scalars before the loops that do not change what it is filled with.
void hoist_temporaries(Form& form, Function& function);

}  // namespace plait::shader
