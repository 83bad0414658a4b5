#pragma once

#include <cstdint>
#include <set>

#include "compiler/spirv/code.hpp"

namespace plait::compiler {

/// Mends the places where Slang 2026.12 emits SPIR-V that is invalid, or that asks too much of a
/// device. `traces` says that it is a stage of a ray pipeline. Throws unsupported for a
/// handle to anything but a sampled texture or a sampler.
void mend_spirv(SpirvCode& code, bool traces);

/// The places in the argument block of the textures that are sampled with a comparison.
std::set<std::uint32_t> compared_textures(SpirvCode& code);

}  // namespace plait::compiler
