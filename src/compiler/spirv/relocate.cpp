#include "compiler/relocation.hpp"
#include "compiler/spirv/code.hpp"

namespace plait::compiler {

std::vector<std::byte> relocate_spirv(std::string_view code, const Relocation& relocation) {
  SpirvCode module(code);
  const std::vector<hal::Placement>& from = relocation.from.placements;
  for (SpirvCode::Instruction* note : module.block_offsets()) {
    std::uint32_t& offset = note->operands.at(3);
    std::size_t after = 0;
    while (after < from.size() && from[after].offset <= offset) ++after;
    if (after == 0) continue;
    const std::size_t index = relocation.parameters[after - 1];
    offset += relocation.to.placements[index].offset - from[after - 1].offset;
  }
  for (const auto& [variable, note] : module.locations(spv::StorageClass::Output)) {
    const auto moved = relocation.locations.find((*note)[2]);
    if (moved != relocation.locations.end()) note->operands.at(2) = moved->second;
  }
  return module.assemble();
}

}  // namespace plait::compiler
