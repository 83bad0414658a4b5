#include "compiler/worker/layouts.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace plait::compiler {
namespace {

using enum spv::Op;

}  // namespace

Layouts::Layouts(SpirvWords spirv) {
  std::map<std::uint32_t, shader::Slot> slots;
  std::map<std::uint32_t, std::uint32_t> constants;
  for_each_instruction(spirv, [&](spv::Op op, SpirvWords words) {
    const auto is = [&](std::size_t at, spv::Decoration kind) {
      return words[at] == static_cast<std::uint32_t>(kind);
    };
    if (op == OpMemberName) {
      types_[words[1]].members[words[2]].name = name_in(words.subspan(1));
    } else if (op == OpDecorate) {
      if (is(2, spv::Decoration::DescriptorSet)) slots[words[1]].set = words[3];
      if (is(2, spv::Decoration::Binding)) slots[words[1]].binding = words[3];
      if (is(2, spv::Decoration::ArrayStride)) types_[words[1]].stride = words[3];
    } else if (op == OpMemberDecorate) {
      Member& member = types_[words[1]].members[words[2]];
      if (is(3, spv::Decoration::Offset)) member.offset = words[4];
      if (is(3, spv::Decoration::MatrixStride)) member.matrix_stride = words[4];
      if (is(3, spv::Decoration::RowMajor)) member.transposed = true;
    } else if (op == OpConstant) {
      constants[words[2]] = words[3];
    } else if (op == OpVariable && slots.contains(words[2])) {
      pointees_[slots[words[2]]] = types_[words[1]].element;
    } else if (op >= OpTypeBool && op <= OpTypePointer) {
      Type& type = types_[words[1]];
      type.op = op;
      if (op == OpTypeInt || op == OpTypeFloat) type.count = words[2];
      if (op == OpTypeVector || op == OpTypeMatrix) type.count = words[3];
      if (op == OpTypeArray) type.count = constants[words[3]];
      if (words.size() > 2) type.element = words[op == OpTypePointer ? 3 : 2];
      for (std::uint32_t i = 2; op == OpTypeStruct && i < words.size(); ++i) {
        type.members[i - 2].type = words[i];
      }
    }
  });
}

std::optional<std::uint32_t> Layouts::element_stride(shader::Slot buffer) const {
  if (!pointees_.contains(buffer)) return std::nullopt;
  const Type* type = &types_.at(pointees_.at(buffer));
  while (type->op != OpTypeStruct) type = &types_.at(type->element);
  return types_.at(type->members.at(0).type).stride;
}

std::optional<Extent> Layouts::locate(shader::Slot block, const std::vector<Step>& steps) const {
  if (!pointees_.contains(block)) return std::nullopt;
  Member at = {.type = pointees_.at(block)};
  std::uint64_t offset = 0;
  for (auto step = steps.begin(); step != steps.end();) {
    const Type& type = types_.at(at.type);
    if (step->member.empty() && type.op == OpTypeArray) {
      offset += std::uint64_t{step++->index} * type.stride;
      at.type = type.element;
      continue;
    }
    // Globals of two namespaces may have one name.
    const Member* found = nullptr;
    for (const auto& [index, member] : type.members) {
      if (step->member.empty() || member.name != step->member) continue;
      if (found == nullptr || member.offset == step->index) found = &member;
    }
    if (found != nullptr) {
      ++step;
    } else if (type.members.size() == 1) {
      found = &type.members.at(0);  // Slang wraps arrays and the contents of blocks in a struct.
    } else {
      fail(Errc::unsupported, "Plait cannot find the member '{}' in Slang's SPIR-V", step->member);
    }
    at = *found;
    offset += at.offset;
  }
  return Extent{offset, size_of(at.type, at)};
}

std::uint64_t Layouts::size_of(std::uint32_t id, const Member& holder) const {
  const Type& type = types_.at(id);
  switch (type.op) {
    case OpTypeInt:
    case OpTypeFloat:
      return type.count / 8;
    case OpTypeVector:
      return type.count * size_of(type.element, holder);
    case OpTypeMatrix:
      return std::uint64_t{holder.matrix_stride} *
             (holder.transposed ? types_.at(type.element).count : type.count);
    case OpTypeArray:
      return std::uint64_t{type.count} * type.stride;
    case OpTypePointer:
      return sizeof(std::uint64_t);
    default:
      std::uint64_t end = 0;
      for (const auto& [index, member] : type.members) {
        end = std::max(end, member.offset + size_of(member.type, member));
      }
      return end;
  }
}

}  // namespace plait::compiler
