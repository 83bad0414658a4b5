#pragma once

#include <set>

#include "shader/form.hpp"

namespace plait::shader {

/// The nodes of the entry point that decide whether a barrier is reached: they hold one, or an exit
/// that skips one. Exits must go only one level.
std::set<const Node*> find_barrier_deciders(const Form& form);

}  // namespace plait::shader
