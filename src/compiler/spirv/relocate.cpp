#include <set>
#include <stdexcept>

#include "base/error.hpp"
#include "compiler/relocation.hpp"
#include "shader/spirv/module.hpp"

namespace plait::compiler {

std::vector<std::byte> relocate_spirv(std::string_view code, const Relocation& relocation) try {
  using shader::word;
  shader::spirv::Module module(shader::spirv::to_words(std::as_bytes(std::span(code))));
  std::set<shader::Id> blocks, outputs;
  for (const auto& global : module.globals) {
    if (global.op != spv::Op::OpVariable) continue;
    if (global[2] == word(spv::StorageClass::PushConstant))
      blocks.insert(module.pointee(global[0]));
    if (global[2] == word(spv::StorageClass::Output)) outputs.insert(global[1]);
  }
  const std::vector<hal::Placement>& from = relocation.from.placements;
  for (auto& note : module.annotations) {
    if (note.op == spv::Op::OpMemberDecorate && blocks.contains(note[0]) &&
        note[2] == word(spv::Decoration::Offset)) {
      std::uint32_t& offset = note.operands.at(3);
      std::size_t after = 0;
      while (after < from.size() && from[after].offset <= offset) ++after;
      if (after == 0) continue;
      const std::size_t index = relocation.parameters[after - 1];
      offset += relocation.to.placements[index].offset - from[after - 1].offset;
    } else if (note.op == spv::Op::OpDecorate && outputs.contains(note[0]) &&
               note[1] == word(spv::Decoration::Location)) {
      const auto moved = relocation.locations.find(note[2]);
      if (moved != relocation.locations.end()) note.operands[2] = moved->second;
    }
  }
  return shader::spirv::to_bytes(module.assemble());
} catch (const std::out_of_range& error) {
  fail(Errc::io, "a shader's SPIR-V is damaged: {}", error.what());
}

}  // namespace plait::compiler
