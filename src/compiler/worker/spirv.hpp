// Looking through the SPIR-V that Slang has just made.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <spirv/unified1/spirv.hpp11>
#include <string>

namespace plait::compiler {

using SpirvWords = std::span<const std::uint32_t>;

inline constexpr std::size_t kSpirvHeaderWords = 5;

/// `visit` gets all of an instruction's words, the one with its opcode first.
void for_each_instruction(SpirvWords spirv, const std::function<void(spv::Op, SpirvWords)>& visit);

/// Of an OpName.
std::string name_in(SpirvWords instruction);

/// Slang makes a `ref` accessor return a value where its caller expects an address, and calls it on
/// a copy. Throws unsupported, naming the accessor.
void refuse_ref_accessors(SpirvWords spirv);

/// Where a vector is multiplied or divided by a scalar that a loop has computed, Slang's backward
/// derivative has an undefined value in that scalar's place. Throws unsupported, naming the
/// function.
void refuse_lost_factors(SpirvWords spirv);

}  // namespace plait::compiler
