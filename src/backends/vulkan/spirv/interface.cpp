#include "backends/vulkan/spirv/interface.hpp"

#include <stdexcept>
#include <unordered_map>
#include <unordered_set>

#include <plait/hal/kernel.hpp>

#include "base/error.hpp"
#include "base/math.hpp"

namespace plait::vulkan::spirv {
namespace {

/// The global variables and other pointers that the functions below an entry point use.
std::unordered_set<Id> find_used(const Module& module, Id entry) {
  std::unordered_map<Id, const Instructions*> unvisited;
  for (const Instructions& function : module.functions) unvisited[function.at(0)[1]] = &function;
  std::unordered_set<Id> used;
  for (std::vector<Id> pending = {entry}; !pending.empty();) {
    const auto function = unvisited.extract(pending.back());
    pending.pop_back();
    if (function.empty()) continue;
    for (const Instruction& instruction : *function.mapped()) {
      if (instruction.op == Op::OpFunctionCall) pending.push_back(instruction[2]);
      for (const std::size_t at : instruction.pointer_positions()) used.insert(instruction[at]);
    }
  }
  return used;
}

Resource resource_of(const Module& module, const Instruction& variable, bool used,
                     const std::vector<std::size_t>& buffers) {
  Resource resource = {.variable = variable[1], .block = module.pointee(variable[0])};
  const bool is_block = module.at(resource.block).op == Op::OpTypeStruct;
  const bool is_buffer = variable[2] == word(StorageClass::StorageBuffer) ||
                         module.decoration(resource.block, Decoration::BufferBlock).has_value();
  const Word set = module.decoration(variable[1], Decoration::DescriptorSet).value_or(0);
  const Word binding = module.decoration(variable[1], Decoration::Binding).value_or(0);
  if (is_block && !is_buffer) {
    resource.kind = Resource::Kind::values;
  } else if (is_block && set == 0 && binding < buffers.size()) {
    resource.kind = Resource::Kind::buffer;
    resource.parameter = buffers[binding];
  } else if (used) {
    throw std::out_of_range(text("no parameter is at binding {} of set {}", binding, set));
  }
  return resource;
}

}  // namespace

DType scalar_of(const Module& module, Id type) {
  const Instruction& declared = module.at(type);
  auto by_width = [&](DType w8, DType w16, DType w32, DType w64) {
    if (declared[1] <= 16) return declared[1] == 8 ? w8 : w16;
    return declared[1] == 32 ? w32 : w64;
  };
  switch (declared.op) {
    case Op::OpTypeInt:
      if (declared[2] != 0) return by_width(DType::i8, DType::i16, DType::i32, DType::i64);
      return by_width(DType::u8, DType::u16, DType::u32, DType::u64);
    case Op::OpTypeFloat:
      if (declared.operands.size() > 2) return declared[1] == 16 ? DType::bf16 : DType::opaque;
      return by_width(DType::opaque, DType::f16, DType::f32, DType::f64);
    case Op::OpTypeVector:
    case Op::OpTypeMatrix:
    case Op::OpTypeArray:
      return scalar_of(module, declared[1]);
    default:
      return DType::opaque;
  }
}

std::optional<Tail> tail_of(const Module& module, Id block) {
  const Word members = module.member_count(block);
  if (members == 0) return {};
  const Instruction& last = module.at(module.at(block)[members]);
  if (last.op != Op::OpTypeRuntimeArray) return {};
  return Tail{members - 1, module.decoration(block, members - 1, Decoration::Offset).value_or(0),
              module.decoration(last[0], Decoration::ArrayStride).value_or(0), last[1]};
}

Interface find_interface(const Module& module, const hal::Signature& signature) {
  std::vector<std::size_t> buffers;
  for (std::size_t index = 0; index < signature.parameters.size(); ++index) {
    if (signature.parameters[index].access) buffers.push_back(index);
  }
  Interface found = {.entry_point = module.entry_points.at(0)};
  const std::unordered_set<Id> used = find_used(module, found.entry_point[1]);
  for (const Instruction& global : module.globals) {
    if (global.op != Op::OpVariable) continue;
    using enum StorageClass;
    const auto storage = static_cast<StorageClass>(global[2]);
    if (storage == Workgroup && used.contains(global[1])) {
      found.shared_bytes =
          saturating_add(found.shared_bytes, module.bytes(module.pointee(global[0])));
    }
    found.uses_descriptors |= storage == UniformConstant;
    if (storage == StorageBuffer || storage == Uniform || storage == PushConstant) {
      found.resources.push_back(resource_of(module, global, used.contains(global[1]), buffers));
    }
  }
  for (const Instructions& function : module.functions) {
    for (const Instruction& one : function) {
      if (one.op != Op::OpVariable) continue;
      const Id held = module.pointee(one[0]);
      if (module.at(held).op != Op::OpTypeArray) continue;
      found.local_bytes = saturating_add(found.local_bytes, module.bytes(held));
    }
  }
  return found;
}

}  // namespace plait::vulkan::spirv
