// WGSL cannot say that floating-point arithmetic is to be done as written, and drivers do rewrite
// it: (a + b) - a becomes b, and x * 0 becomes 0.
#pragma once

#include "shader/form.hpp"

namespace plait::compiler::wgsl_text {

/// Hides from the driver how an operand was made, wherever it could cancel terms,
/// combine constants, regroup factors or fuse a product. That takes one exclusive or with a zero
/// that only the argument block knows. Chains of plain additions and of Fma are left as they are,
/// unless they are exact.
void keep_order_of_arithmetic(shader::Form& form);

}  // namespace plait::compiler::wgsl_text
