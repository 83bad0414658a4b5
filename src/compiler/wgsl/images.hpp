// Textures, samplers and derivatives.
#pragma once

#include "compiler/wgsl/code.hpp"

namespace plait::compiler::wgsl_text {

/// Declares the textures and samplers that the code uses. A storage texture that is never read is
/// write-only, which more formats allow.
void declare_objects(Code& code);

/// Prints an image operation or a derivative. Returns false for others.
bool print_image_operation(Code& code, Id id);

}  // namespace plait::compiler::wgsl_text
