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
      // A Buffer<T> is an image, and has no layout.
      if (words[3] == static_cast<std::uint32_t>(spv::StorageClass::UniformConstant)) return;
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

Layouts::Member Layouts::elements_of(shader::Slot buffer) const {
  const Type* type = &types_.at(pointees_.at(buffer));
  while (type->op != OpTypeStruct) type = &types_.at(type->element);
  return type->members.at(0);
}

std::optional<std::uint32_t> Layouts::element_stride(shader::Slot buffer) const {
  if (!pointees_.contains(buffer)) return std::nullopt;
  return types_.at(elements_of(buffer).type).stride;
}

std::optional<Extent> Layouts::locate(shader::Slot block, const std::vector<Step>& steps) const {
  if (!pointees_.contains(block)) return std::nullopt;
  const Member at = follow(block, steps);
  return Extent{at.offset, size_of(at.type, at)};
}

Layouts::Member Layouts::follow(shader::Slot block, const std::vector<Step>& steps) const {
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
  at.offset = offset;
  return at;
}

DataType Layouts::element_type(shader::Slot buffer, DataType declared) const {
  if (!pointees_.contains(buffer)) return declared;
  Member at = elements_of(buffer);
  const Type& elements = types_.at(at.type);
  at.type = elements.element;
  return whole_type(declared, at, elements.stride);
}

DataType Layouts::value_type(shader::Slot block, const std::vector<Step>& steps, DataType declared,
                             std::size_t size) const {
  return whole_type(declared, follow(block, steps), size);
}

DataType Layouts::whole_type(DataType declared, const Member& at, std::size_t size) const {
  if (!declared) return {};
  return type_if_possible([&] {
    const DataType laid = as_laid(declared, at, size);
    if (laid.size() == size) return laid;
    // Only a vector can be followed by padding, which then counts as lanes.
    const DataType lane = laid.element();
    return size % lane.size() == 0 ? DataType::array(lane, size / lane.size()) : DataType();
  });
}

std::optional<Layouts::Member> Layouts::find_field(const Type& holder,
                                                   const std::string& name) const {
  for (const auto& [index, member] : holder.members) {
    if (member.name == name) return member;
  }
  // It is in a base, or the struct only wraps the one that is meant.
  if (holder.members.empty()) return std::nullopt;
  const Member& first = holder.members.at(0);
  std::optional<Member> found = find_field(types_.at(first.type), name);
  if (found) found->offset += first.offset;
  return found;
}

DataType Layouts::as_laid(DataType declared, Member at, std::size_t room) const {
  if (!declared.fields().empty()) {
    std::vector<Field> fields;
    std::size_t end = 0;
    for (const Field& field : declared.fields()) {
      const std::optional<Member> member = find_field(types_.at(at.type), field.name);
      if (!member) fail(Errc::unsupported, "the code has no member '{}'", field.name);
      fields.push_back({field.name, as_laid(field.type, *member, 0), member->offset});
      end = std::max<std::size_t>(end, member->offset + fields.back().type.size());
    }
    if (room == 0) room = std::ranges::equal(fields, declared.fields()) ? declared.size() : end;
    return DataType::structure(std::string(declared.name()), room, std::move(fields));
  }
  if (!declared.element()) {
    // Outside the C layout a bool is a word.
    const bool widened = declared.dtype() == DType::boolean && size_of(at.type, at) == 4;
    return widened ? DataType::number(DType::u32) : declared;
  }
  // Slang wraps arrays and matrices in a struct.
  while (types_.at(at.type).members.size() == 1) at = types_.at(at.type).members.at(0);
  const Type& type = types_.at(at.type);
  if (type.op == OpTypeMatrix) {
    return DataType::array(declared.element(), declared.count(), at.matrix_stride);
  }
  // A vector of one lane is a number in the code.
  if (type.op == OpTypeArray || type.op == OpTypeVector) at.type = type.element;
  return DataType::array(as_laid(declared.element(), at, type.stride), declared.count(),
                         type.stride);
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
