#pragma once

#include "compiler/target.hpp"

namespace plait::compiler {

Generator spirv_generator();

}  // namespace plait::compiler
