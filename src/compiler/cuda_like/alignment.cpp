#include "compiler/cuda_like/alignment.hpp"

#include <algorithm>

namespace plait::compiler {

shader::Word widest_access(const shader::Type* type) {
  return type->lanes() == 3 ? type->scalar()->bytes() : std::min(type->bytes(), 16U);
}

const shader::Type* moved_type(const shader::Form& form, const shader::Instruction& instruction) {
  const bool loads = instruction.op == shader::Op::OpLoad;
  if (!loads && instruction.op != shader::Op::OpStore) return nullptr;
  if (form.type_of(instruction[0]) != form.types.address) return nullptr;
  return loads ? instruction.type : form.type_of(instruction[1]);
}

void align_vectors(shader::Form& form) {
  hal::Signature& signature = form.signature;
  // The manual promises that a kernel with a byte buffer, or with a vector at an odd place in a
  // struct, takes all of its buffers at their scalars' alignment.
  bool packed = std::ranges::any_of(signature.parameters, [](const Parameter& parameter) {
    return parameter.access && parameter.dtype == DType::opaque && parameter.size == 1;
  });
  std::vector<std::pair<shader::Id, shader::Word>> accesses;  // Each with its parameter.
  for_each_instruction(form, [&](shader::Id id, const shader::Instruction& access) {
    const shader::Type* type = moved_type(form, access);
    if (type == nullptr || access.alignment >= widest_access(type)) return;
    const shader::Instruction& root = form[root_of(form, access[0])];
    if (!root.is(shader::Intrinsic::buffer)) return;
    // A raw buffer has no elements, and its kernel states each alignment.
    if (signature.parameters.at(form.literal_at(root[0])).any_view) return;
    const shader::Word parameter = form.literal_at(root[0]);
    const shader::Word width = widest_access(type);
    packed |= signature.parameters.at(parameter).size % width != 0 ||
              alignment_of(form, access[0], width) < width;
    accesses.emplace_back(id, parameter);
  });
  if (packed) return;
  for (const auto& [id, parameter] : accesses) {
    form[id].alignment = widest_access(moved_type(form, form[id]));
    std::uint32_t& needed = signature.placements.at(parameter).alignment;
    needed = std::max(needed, form[id].alignment);
  }
}

}  // namespace plait::compiler
