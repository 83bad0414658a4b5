// The host target: a Slang kernel as a shared object.
#pragma once

#include <cstdint>

#include "compiler/target.hpp"

namespace plait::compiler {

inline constexpr std::uint32_t kHostSubgroupSize = 32;

Generator host_generator();

}  // namespace plait::compiler
