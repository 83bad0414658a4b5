#include "base/error.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

void need(DType dtype, hal::Features& features) {
  if (dtype == DType::i8 || dtype == DType::u8) features.add(Feature::int8);
  if (dtype == DType::i16 || dtype == DType::u16) features.add(Feature::int16);
  if (dtype == DType::i64 || dtype == DType::u64) features.add(Feature::int64);
  if (dtype == DType::f16) features.add(Feature::float16);
  if (dtype == DType::bf16) features.add(Feature::bfloat16);
  if (dtype == DType::f64) features.add(Feature::float64);
}

// Every device can load and store narrow integers, and convert them to wider ones and back.
bool only_moves_bits(const Form& form, const Instruction& one) {
  if (one.op == OpLoad || one.op == OpStore) return form.type_of(one[0]) == form.types.address;
  return one.is(Intrinsic::argument) || one.op == OpUConvert || one.op == OpSConvert ||
         one.op == OpBitcast;
}

void need_type(const Type* type, bool moves, hal::Features& features) {
  if (type == nullptr) return;
  if (type->op == OpTypeCooperativeMatrixKHR) features.add(Feature::cooperative_matrices);
  if (type->op == OpTypeCooperativeVectorNV) features.add(Feature::cooperative_vectors);
  if (type->op == OpTypeRayQueryKHR) features.add(Feature::ray_query);
  if (type->kind != Type::Kind::pointer || type->storage != StorageClass::PhysicalStorageBuffer) {
    need_type(type->element, moves, features);
  }
  if (!moves || !type->is_integer() || type->bits >= 32) need(type->dtype(), features);
}

bool is_of_subgroups(spv::BuiltIn built_in) {
  using enum spv::BuiltIn;
  return (built_in >= SubgroupSize && built_in <= SubgroupLocalInvocationId) ||
         (built_in >= SubgroupEqMask && built_in <= SubgroupLtMask);
}

void mark_as_depth(Form& form, Id image) {
  const Instruction& made = form[image];
  if (made.is(Intrinsic::object))
    form.signature.parameters.at(form.literal_at(made[0])).depth = true;
  if (made.op == OpSampledImage) mark_as_depth(form, made[0]);
  if (made.op != OpSelect) return;
  mark_as_depth(form, made[1]);
  mark_as_depth(form, made[2]);
}

bool changes_use_of_matrix(const Form& form, const Instruction& one) {
  return one.op >= OpConvertFToU && one.op <= OpBitcast &&
         one.type->op == OpTypeCooperativeMatrixKHR &&
         form.type_of(one[0])->words != one.type->words;
}

void note(Form& form, const Instruction& one) {
  hal::Signature& signature = form.signature;
  hal::Features& features = signature.features;
  const bool moves = only_moves_bits(form, one);
  need_type(one.type, moves, features);
  for (const Id operand : one.operands) need_type(form.type_of(operand), moves, features);
  if (changes_use_of_matrix(form, one)) {
    fail(Errc::unsupported,
         "it converts a cooperative matrix to another use, which needs the feature "
         "VK_NV_cooperative_matrix2; store it to groupshared memory, and load that");
  }
  if (one.is(Intrinsic::heap)) features.add(Feature::bindless);
  if (is_subgroup_operation(one.op) ||
      (one.is(Intrinsic::built_in) && is_of_subgroups(spv::BuiltIn{form.literal_at(one[0])})) ||
      (one.op == OpControlBarrier && form.constant_at(one[0]) == word(spv::Scope::Subgroup))) {
    features.add(Feature::subgroups);
  }
  signature.whole_groups |= one.op == OpControlBarrier;
  if (one.op == OpImageSampleDrefImplicitLod || one.op == OpImageSampleDrefExplicitLod ||
      one.op == OpImageDrefGather) {
    mark_as_depth(form, one[0]);
  }
  if ((one.op == OpImageSampleImplicitLod || one.op == OpImageSampleDrefImplicitLod) &&
      signature.stage != Stage::fragment) {
    fail(Errc::unsupported,
         "only a fragment shader can let a sampler choose the mip level; use SampleLevel, "
         "SampleGrad or SampleCmpLevelZero");
  }
}

}  // namespace

void find_requirements(Form& form) {
  hal::Signature& signature = form.signature;
  hal::Features& features = signature.features;
  const Feature rays = traces(signature.stage) ? Feature::ray_tracing : Feature::ray_query;
  for (const Parameter& parameter : signature.parameters) {
    need(parameter.dtype, features);
    if (parameter.object == ObjectKind::none) continue;
    features.add(parameter.object == ObjectKind::structure ? rays : Feature::raster);
  }
  for_each_instruction(form, [&](Id, const Instruction& one) { note(form, one); });
  const bool computes = signature.stage == Stage::compute;
  if (!computes) features.add(traces(signature.stage) ? Feature::ray_tracing : Feature::raster);
  signature.whole_groups =
      computes && (signature.whole_groups || features.has(Feature::subgroups) ||
                   features.has(Feature::cooperative_matrices));
}

}  // namespace plait::shader
