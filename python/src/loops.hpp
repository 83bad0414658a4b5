#pragma once

#include "binding.hpp"
#include "dispatch.hpp"

namespace plait::python {

void bind_loops(nb::module_& module, nb::class_<List>& commands);

}  // namespace plait::python
