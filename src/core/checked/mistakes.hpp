#pragma once

#include <cstddef>
#include <string>

#include <plait/hal/kernel.hpp>

#include "shader/checked.hpp"

namespace plait::detail {

/// "index 9 is out of bounds for parameter 'y', whose size is 8 elements". `block` is that of the
/// dispatch or the draw. The violation may be garbage, since unchecked code can write anywhere.
std::string describe_violation(const shader::Violation& violation, const hal::Signature& signature,
                               const std::byte* block);

}  // namespace plait::detail
