#pragma once

#include "shader/form.hpp"

namespace plait::compiler {

/// Code that can run before the entry point, and before its wait for the kernel ahead. It follows
/// the thread's path as far as that depends on no memory, and through the first turn of each loop.
/// Where the kernel would load from a buffer that it only reads, it calls the native function
/// `prefetch` with the address and with a bit for the buffer, counted among the parameters that are
/// no values. It has no other effect, and names no address that the thread would not load.
///
/// Empty if there is nothing to prefetch.
shader::Nodes rehearse_loads(shader::Form& form);

}  // namespace plait::compiler
