// Foreign SPIR-V takes the same way as Slang's does, from the form on. That needs no Slang.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <plait/hal/kernel.hpp>

#include <plait/compile_options.hpp>

namespace plait::compiler {

/// An artifact as Plait generates them. `declared` is as for shader::read_foreign. Cached.
hal::Artifact compile_spirv(std::span<const std::uint32_t> code, const std::string& entry,
                            const hal::Signature& declared, const hal::Target& target,
                            Bounds bounds);

}  // namespace plait::compiler
