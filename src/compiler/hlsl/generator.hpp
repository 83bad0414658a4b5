// The Direct3D target. program.hpp says what its artifacts hold.
#pragma once

#include "compiler/target.hpp"

namespace plait::compiler {

Generator hlsl_generator();

}  // namespace plait::compiler
