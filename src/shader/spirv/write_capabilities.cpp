// A shader asks only for what its printed code needs. Slang's own list is kept for the operations
// and system values that pass through unchanged.
#include <algorithm>
#include <array>
#include <string_view>

#include "shader/spirv/writer.hpp"

namespace plait::shader {
namespace {

using Cap = spv::Capability;

/// A capability that Slang's list does not decide, and the extension that SPIR-V 1.5 needs for it.
struct DerivedCapability {
  Cap capability;
  std::string_view extension = {};
};

constexpr auto kDerivedCapabilities = std::to_array<DerivedCapability>({
    {Cap::Int8},
    {Cap::Int16},
    {Cap::Int64Atomics},
    {Cap::Float16},
    {Cap::Float64},
    {Cap::StorageBuffer8BitAccess},
    {Cap::UniformAndStorageBuffer8BitAccess},
    {Cap::StoragePushConstant8},
    {Cap::StorageBuffer16BitAccess},
    {Cap::UniformAndStorageBuffer16BitAccess},
    {Cap::StoragePushConstant16},
    {Cap::StorageInputOutput16},
    {Cap::VariablePointers},
    {Cap::VariablePointersStorageBuffer},
    {Cap::VulkanMemoryModel},
    {Cap::VulkanMemoryModelDeviceScope},
    {Cap::RuntimeDescriptorArray},
    {Cap::ShaderNonUniform},
    {Cap::UniformBufferArrayNonUniformIndexing},
    {Cap::StorageBufferArrayNonUniformIndexing},
    {Cap::SampledImageArrayNonUniformIndexing},
    {Cap::StorageImageArrayNonUniformIndexing},
    {Cap::StorageImageExtendedFormats},
    {Cap::StorageImageReadWithoutFormat},
    {Cap::StorageImageWriteWithoutFormat},
    {Cap::SampledBuffer},
    {Cap::ImageBuffer},
    {Cap::Int64ImageEXT, "SPV_EXT_shader_image_int64"},
    {Cap::Float8EXT, "SPV_EXT_float8"},
    {Cap::Float8CooperativeMatrixEXT},
    {Cap::GroupNonUniformPartitionedNV, "SPV_NV_shader_subgroup_partitioned"},
    {Cap::GroupNonUniformRotateKHR, "SPV_KHR_subgroup_rotate"},
    {Cap::QuadControlKHR, "SPV_KHR_quad_control"},
    {Cap::DrawParameters},
    {Cap::AtomicFloat16AddEXT, "SPV_EXT_shader_atomic_float16_add"},
    {Cap::AtomicFloat16AddEXT, "SPV_EXT_shader_atomic_float_add"},
    {Cap::AtomicFloat32AddEXT, "SPV_EXT_shader_atomic_float_add"},
    {Cap::AtomicFloat64AddEXT, "SPV_EXT_shader_atomic_float_add"},
    {Cap::AtomicFloat16MinMaxEXT, "SPV_EXT_shader_atomic_float_min_max"},
    {Cap::AtomicFloat32MinMaxEXT, "SPV_EXT_shader_atomic_float_min_max"},
    {Cap::AtomicFloat64MinMaxEXT, "SPV_EXT_shader_atomic_float_min_max"},
    {Cap::BFloat16TypeKHR, "SPV_KHR_bfloat16"},
    {Cap::BFloat16DotProductKHR},
    {Cap::BFloat16CooperativeMatrixKHR},
    {Cap::CooperativeMatrixKHR, "SPV_KHR_cooperative_matrix"},
    {Cap::CooperativeVectorNV, "SPV_NV_cooperative_vector"},
    {Cap::ReplicatedCompositesEXT, "SPV_EXT_replicated_composites"},
    {Cap::DemoteToHelperInvocation, "SPV_EXT_demote_to_helper_invocation"},
    {Cap::DotProduct, "SPV_KHR_integer_dot_product"},
    {Cap::DotProductInputAll},
    {Cap::DotProductInput4x8Bit},
    {Cap::DotProductInput4x8BitPacked},
    {Cap::RayQueryKHR, "SPV_KHR_ray_query"},
    {Cap::RayTracingKHR, "SPV_KHR_ray_tracing"},
});

/// Part of SPIR-V 1.5, or for what the printer leaves out.
constexpr auto kNeedlessExtensions = std::to_array<std::string_view>({
    "SPV_EXT_descriptor_indexing",
    "SPV_KHR_16bit_storage",
    "SPV_KHR_8bit_storage",
    "SPV_KHR_non_semantic_info",
    "SPV_KHR_physical_storage_buffer",
    "SPV_KHR_shader_draw_parameters",
    "SPV_KHR_storage_buffer_storage_class",
    "SPV_KHR_variable_pointers",
    "SPV_KHR_vulkan_memory_model",
});

bool is_cooperative(const Type* type) {
  return type->op == Op::OpTypeCooperativeMatrixKHR || type->op == Op::OpTypeCooperativeVectorNV;
}

bool is_narrow_scalar(const Type* type) {
  return type != nullptr && type->is_scalar() && (type->bits == 8 || type->bits == 16);
}

// Without the capability for its arithmetic, a narrow number can still be loaded from device
// memory, stored there, and converted to or from a wider one.
bool only_moves(const Form& form, const Instruction& instruction) {
  const auto operand = [&](std::size_t at) { return form.type_of(instruction[at]); };
  switch (instruction.op) {
    case Op::OpLoad:
      return operand(0)->kind == Type::Kind::address;
    case Op::OpStore:
      return operand(0)->kind == Type::Kind::address &&
             (operand(1)->is_integer() || form[instruction[1]].op != Op::OpConstant);
    case Op::OpUConvert:
    case Op::OpSConvert:
    case Op::OpFConvert:
      return is_narrow_scalar(operand(0)) != is_narrow_scalar(instruction.type);
    default:
      return instruction.is(Intrinsic::argument) && instruction.type->is_integer();
  }
}

Cap by_width(const Type* type, Cap of16, Cap of32, Cap of64) {
  const Word bits = type->scalar()->bits;
  return bits == 16 ? of16 : bits == 32 ? of32 : of64;
}

}  // namespace

void SpirvWriter::survey() {
  std::set<const Type*> computed;
  const auto note = [&](const auto& self, const Type* type) -> void {
    if (type == nullptr || !computed.insert(type).second) return;
    if (type->storage != StorageClass::PhysicalStorageBuffer) self(self, type->element);
    for (const Type::Member& member : type->members) self(self, member.type);
  };
  for_each_instruction(form_, [&](Id, const Instruction& instruction) {
    if (instruction.is(Intrinsic::built_in) || instruction.is(Intrinsic::set_built_in)) {
      Word& lanes = lanes_used_[static_cast<spv::BuiltIn>(form_.literal_at(instruction[0]))];
      lanes = std::max(lanes, instruction.type != nullptr ? form_.literal_at(instruction[1]) + 1
                                                          : word(instruction.operands.size() - 1));
    }
    if (only_moves(form_, instruction)) return;
    if (instruction.is(Intrinsic::argument)) note(note, types_.integer(instruction.type->bits));
    note(note, instruction.type);
    for (const Id id : instruction.operands) note(note, form_.type_of(id));
  });
  for (const Function& function : form_.functions) {
    for (const Id id : function.parameters) note(note, form_.type_of(id));
    if (function.result != 0) note(note, form_.type_of(function.result));
  }
  for (const Type* type : computed) {
    vulkan_model_ = vulkan_model_ || is_cooperative(type);
    if (!is_narrow_scalar(type)) continue;
    if (type->is_integer()) require(type->bits == 8 ? Cap::Int8 : Cap::Int16);
    if (type->is_floating() && type->words.empty()) require(Cap::Float16);
  }
}

void SpirvWriter::require_for(const Instruction& instruction) {
  const Type* result = instruction.type;
  if (result != nullptr && result->storage == StorageClass::Workgroup &&
      instruction.op != Op::OpAccessChain) {
    require(Cap::VariablePointers);
  }
  switch (instruction.op) {
    case Op::OpAtomicFAddEXT:
      return require(by_width(instruction.type, Cap::AtomicFloat16AddEXT, Cap::AtomicFloat32AddEXT,
                              Cap::AtomicFloat64AddEXT));
    case Op::OpAtomicFMinEXT:
    case Op::OpAtomicFMaxEXT:
      return require(by_width(instruction.type, Cap::AtomicFloat16MinMaxEXT,
                              Cap::AtomicFloat32MinMaxEXT, Cap::AtomicFloat64MinMaxEXT));
    case Op::OpGroupNonUniformBallot:
    case Op::OpGroupNonUniformBallotBitExtract:
      return require(Cap::GroupNonUniformBallot);
    case Op::OpGroupNonUniformShuffle:
      return require(Cap::GroupNonUniformShuffle);
    case Op::OpImageRead:
      return require(Cap::StorageImageReadWithoutFormat);
    case Op::OpImageWrite:
      return require(Cap::StorageImageWriteWithoutFormat);
    case Op::OpDemoteToHelperInvocation:
    case Op::OpIsHelperInvocationEXT:
      return require(Cap::DemoteToHelperInvocation);
    case Op::OpTerminateInvocation:
      extensions_.insert("SPV_KHR_terminate_invocation");
      return;
    case Op::OpCompositeConstructReplicateEXT:
      return require(Cap::ReplicatedCompositesEXT);
    default:
      break;
  }
  if (instruction.op >= Op::OpSDot && instruction.op <= Op::OpSUDotAccSat) {
    require(Cap::DotProduct);
    require(form_.type_of(instruction[0])->is_scalar() ? Cap::DotProductInput4x8BitPacked
                                                       : Cap::DotProductInputAll);
  }
}

void SpirvWriter::write_capabilities() {
  require(Cap::Shader);
  require(Cap::PhysicalStorageBufferAddresses);
  if (vulkan_model_) require(Cap::VulkanMemoryModel);
  if (form_.signature.stage >= Stage::ray_generation) require(Cap::RayTracingKHR);
  std::set<Cap> passed(form_.capabilities.begin(), form_.capabilities.end());
  std::set<std::string> named(form_.extensions.begin(), form_.extensions.end());
  for (const std::string_view extension : kNeedlessExtensions) named.erase(std::string(extension));
  for (const auto& [capability, extension] : kDerivedCapabilities) {
    passed.erase(capability);
    named.erase(std::string(extension));
    if (capabilities_.contains(capability) && !extension.empty()) extensions_.emplace(extension);
  }
  capabilities_.merge(passed);
  extensions_.merge(named);
  module_.capabilities.assign(capabilities_.begin(), capabilities_.end());
  module_.extensions.assign(extensions_.begin(), extensions_.end());
  module_.memory_model = {
      Op::OpMemoryModel,
      {word(spv::AddressingModel::PhysicalStorageBuffer64),
       word(vulkan_model_ ? spv::MemoryModel::Vulkan : spv::MemoryModel::GLSL450)}};
}

}  // namespace plait::shader
