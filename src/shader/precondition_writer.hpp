// From code of the form to the steps of precondition.hpp.
#pragma once

#include "shader/form.hpp"

namespace plait::shader {

/// Whether a precondition can have this instruction. Floats are left out, since a device may round
/// them in another way than the host.
bool runs_on_host(const Form& form, const Instruction& one);

/// The steps that compute `holds`. Empty if they are too many, or if one cannot run on the host.
Words write_precondition(const Form& form, Id holds);

}  // namespace plait::shader
