// The host target: a Slang kernel as a shared object.
#pragma once

#include "compiler/target.hpp"

namespace plait::compiler {

Generator host_generator();

}  // namespace plait::compiler
