#include "compiler/spirv/code.hpp"

#include <algorithm>
#include <set>

#include "compiler/serial.hpp"

namespace plait::compiler {

using enum spv::Op;

SpirvCode::SpirvCode(std::string_view bytes) {
  Reader reader(bytes);
  reader(header_);
  while (!reader.rest().empty()) {
    std::uint16_t op = 0;
    std::uint16_t words = 0;
    reader(op, words);
    instructions.push_back({static_cast<spv::Op>(op), {}});
    for (int i = 1; i < words; ++i) reader(instructions.back().operands.emplace_back());
  }
}

std::vector<std::byte> SpirvCode::assemble() const {
  Writer writer;
  writer(header_);
  for (const Instruction& one : instructions) {
    writer(static_cast<std::uint16_t>(one.op), static_cast<std::uint16_t>(one.operands.size() + 1));
    for (const Word operand : one.operands) writer(operand);
  }
  return to_bytes(writer.bytes);
}

bool SpirvCode::contains(spv::Op op) const {
  return std::any_of(instructions.begin(), instructions.end(),
                     [&](const Instruction& one) { return one.op == op; });
}

std::map<SpirvCode::Word, SpirvCode::Instruction*> SpirvCode::locations(spv::StorageClass storage) {
  std::map<Word, Instruction*> found;
  for (Instruction& one : instructions) {
    if (one.op == OpDecorate && one.has(1, spv::Decoration::Location)) found[one[0]] = &one;
    if (one.op == OpVariable && !one.has(2, storage)) found.erase(one[1]);
  }
  return found;
}

std::vector<SpirvCode::Instruction*> SpirvCode::block_offsets() {
  std::map<Word, Word> pointees;
  std::set<Word> blocks;
  for (const Instruction& one : instructions) {
    if (one.op == OpTypePointer) pointees[one[0]] = one[2];
    if (one.op == OpVariable && one.has(2, spv::StorageClass::PushConstant)) {
      blocks.insert(pointees[one[0]]);
    }
  }
  std::vector<Instruction*> found;
  for (Instruction& one : instructions) {
    if (one.op == OpMemberDecorate && blocks.contains(one[0]) &&
        one.has(2, spv::Decoration::Offset)) {
      found.push_back(&one);
    }
  }
  return found;
}

}  // namespace plait::compiler
