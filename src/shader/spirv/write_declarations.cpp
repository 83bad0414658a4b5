#include <algorithm>

#include "base/error.hpp"
#include "shader/spirv/writer.hpp"

namespace plait::shader {

bool is_object(const Type* type) {
  return type->op == Op::OpTypeImage || type->op == Op::OpTypeSampler ||
         type->op == Op::OpTypeSampledImage || type->op == Op::OpTypeAccelerationStructureKHR;
}

Id SpirvWriter::declare(Op op, const Words& operands, Id result_type) {
  constexpr std::size_t kMostOperands = 65532;
  if (operands.size() > kMostOperands) {
    fail(Errc::unsupported, "a constant array has {} elements, but SPIR-V allows {}",
         operands.size(), kMostOperands);
  }
  Id& result = declared_[spirv::joined({word(op), result_type}, operands)];
  if (result != 0) return result;
  result = module_.fresh_id();
  const Words start = result_type != 0 ? Words{result_type, result} : Words{result};
  module_.add_global({op, spirv::joined(start, operands)});
  if (result_type != 0 && op != Op::OpUndef) constants_.insert(result);
  return result;
}

Id SpirvWriter::unsigned_type(Word bits) { return type(types_.integer(bits)); }

Id SpirvWriter::vector_type(Id scalar, Word lanes) {
  return lanes == 1 ? scalar : declare(Op::OpTypeVector, {scalar, lanes});
}

Id SpirvWriter::pointer_type(StorageClass storage, Id pointee) {
  return declare(Op::OpTypePointer, {word(storage), pointee});
}

// Variables may not have types with a layout, so these are kept apart from equal ones without.
Id SpirvWriter::laid_out_array(Id element, Word stride, Word count) {
  Id& array = declared_[{word(Op::OpDecorate), element, stride, count}];
  if (array != 0) return array;
  array = module_.fresh_id();
  if (count == 0) module_.add_global({Op::OpTypeRuntimeArray, {array, element}});
  if (count != 0) module_.add_global({Op::OpTypeArray, {array, element, u32(count)}});
  decorate(array, spv::Decoration::ArrayStride, {stride});
  return array;
}

Id SpirvWriter::type(const Type* of) {
  using enum spv::Capability;
  Id& result = printed_types_[of];
  if (result != 0) return result;
  if (of->is_scalar()) {
    if (of->bits == 8) require(StorageBuffer8BitAccess);
    if (of->bits == 16) require(StorageBuffer16BitAccess);
    if (of->bits == 64) require(of->is_integer() ? Int64 : Float64);
    if (of->is_bfloat16()) require(BFloat16TypeKHR);
  }
  switch (of->kind) {
    case Type::Kind::boolean:
      return result = declare(Op::OpTypeBool, {});
    case Type::Kind::integer:
      return result = declare(Op::OpTypeInt, {of->bits, word(of->is_signed)});
    case Type::Kind::floating:
      if (of->bits == 8) {
        fail(Errc::unsupported,
             "it has cooperative matrices of 8-bit floats, which need the feature "
             "VK_EXT_shader_float8; on Vulkan, convert the numbers to half");
      }
      return result = declare(Op::OpTypeFloat, spirv::joined({of->bits}, of->words));
    case Type::Kind::vector:
      return result = vector_type(type(of->element), of->count);
    case Type::Kind::matrix:
      return result = declare(Op::OpTypeMatrix, {type(of->element), of->count});
    case Type::Kind::array:
      return result = declare(Op::OpTypeArray, {type(of->element), u32(std::max(of->count, 1U))});
    case Type::Kind::structure: {
      Words members;
      for (const Type::Member& member : of->members) members.push_back(type(member.type));
      return result = declare(Op::OpTypeStruct, members);
    }
    case Type::Kind::pointer:
      if (of->storage == StorageClass::PhysicalStorageBuffer) break;
      return result = pointer_type(of->storage, type(of->element));
    case Type::Kind::address:
      break;
    case Type::Kind::opaque:
      if (!is_object(of)) return result = opaque_type(of);
      if (of->op == Op::OpTypeAccelerationStructureKHR) break;
      return result = vector_type(unsigned_type(32), of->op == Op::OpTypeSampledImage ? 2 : 1);
  }
  return result = unsigned_type(64);
}

Id SpirvWriter::opaque_type(const Type* of) {
  using enum spv::Capability;
  Words operands;
  if (of->element != nullptr) {
    operands = {is_object(of->element) ? opaque_type(of->element) : type(of->element)};
  }
  if (of->op == Op::OpTypeImage) {
    // Atomics need a format. Images of floats have none, so that one kernel serves several.
    constexpr std::size_t kSampled = 4, kFormat = 5;
    spv::ImageFormat format = spv::ImageFormat::Unknown;
    if (of->words.at(kSampled) == 2 && of->element->is_integer()) {
      format = of->element->is_signed ? spv::ImageFormat::R32i : spv::ImageFormat::R32ui;
    }
    operands.insert(operands.end(), of->words.begin(), of->words.begin() + kFormat);
    return declare(of->op, spirv::joined(operands, {word(format)}));
  }
  for (const Word number : of->words) operands.push_back(u32(number));
  if (of->op == Op::OpTypeCooperativeMatrixKHR) {
    require(CooperativeMatrixKHR);
    if (of->element->is_bfloat16()) require(BFloat16CooperativeMatrixKHR);
  }
  if (of->op == Op::OpTypeCooperativeVectorNV) require(CooperativeVectorNV);
  // A device may have only one of ray queries and ray pipelines, and either brings structures.
  if (of->op == Op::OpTypeRayQueryKHR || (of->op == Op::OpTypeAccelerationStructureKHR &&
                                          form_.signature.stage < Stage::ray_generation)) {
    require(RayQueryKHR);
  }
  return declare(of->op, operands);
}

Id SpirvWriter::u32(Word number) { return constant(types_.u32, number); }

Id SpirvWriter::u64(std::uint64_t number) { return constant(types_.u64, number); }

Id SpirvWriter::constant(const Type* of, std::uint64_t bits) {
  if (of->kind == Type::Kind::boolean) {
    return declare(bits != 0 ? Op::OpConstantTrue : Op::OpConstantFalse, {}, type(of));
  }
  if (of->bits == 64) return declare(Op::OpConstant, {word(bits), word(bits >> 32)}, type(of));
  Word number = word(bits);
  if (of->is_signed && of->bits < 32 && number >> (of->bits - 1) != 0) number |= ~0U << of->bits;
  // A type that is only loaded and stored may not have constants.
  if (of->is_integer() && of->bits < 32 &&
      !capabilities_.contains(of->bits == 8 ? spv::Capability::Int8 : spv::Capability::Int16)) {
    return emit(Op::OpSConvert, type(of), {u32(number)});
  }
  return declare(Op::OpConstant, {number}, type(of));
}

Id SpirvWriter::global_variable(StorageClass storage, Id pointee, const Words& initial) {
  const Id pointer = pointer_type(storage, pointee);
  const Id result = interface_.emplace_back(module_.fresh_id());
  module_.add_global({Op::OpVariable, spirv::joined({pointer, result, word(storage)}, initial)});
  return result;
}

Id SpirvWriter::variable(Id id) {
  const Instruction& declared = form_[id];
  const StorageClass storage = declared.type->storage;
  Words initial;
  if (!declared.operands.empty()) initial = {value_as(declared[0], declared.type->element)};
  if (storage == StorageClass::Function) {
    const Id result = module_.fresh_id();
    locals_.push_back(
        {Op::OpVariable, spirv::joined({type(declared.type), result, word(storage)}, initial)});
    return result;
  }
  const Id result = global_variable(storage, type(declared.type->element), initial);
  const auto [first, last] = form_.decorations.equal_range(id);
  for (auto note = first; note != last; ++note) {
    const auto& [kind, operands] = note->second;
    if (kind == spv::Decoration::BuiltIn || kind == spv::Decoration::Location ||
        (kind == spv::Decoration::Volatile && !vulkan_model_)) {
      decorate(result, kind, operands);
    }
  }
  return result;
}

Id SpirvWriter::value(Id id) {
  if (values_.at(id) != 0) return values_[id];
  const Instruction& made = form_[id];
  switch (made.op) {
    case Op::OpConstant:
      return constant(made.type, made.bits);
    case Op::OpVariable:
      return values_[id] = variable(id);
    case Op::OpUndef:
    case Op::OpConstantNull:
      return made.type->is_scalar() ? constant(made.type, 0)
                                    : declare(Op::OpConstantNull, {}, type(made.type));
    case Op::OpConstantComposite: {
      Words parts;
      for (const Id part : made.operands) {
        parts.push_back(value_as(part, made.type->part(word(parts.size()))));
      }
      return values_[id] = declare(made.op, parts, type(made.type));
    }
    default:
      fail(Errc::compile_failed, "the result of {} is used where it is not visible", name_of(made));
  }
}

Id SpirvWriter::value_as(Id id, const Type* wanted) {
  const Instruction& made = form_[id];
  if (type(made.type) == type(wanted)) return value(id);
  if (made.op == Op::OpConstant && wanted->is_scalar()) return constant(wanted, made.bits);
  return emit(Op::OpBitcast, type(wanted), {value(id)});
}

void SpirvWriter::decorate(Id target, spv::Decoration kind, const Words& operands) {
  module_.annotations.push_back({Op::OpDecorate, spirv::joined({target, word(kind)}, operands)});
}

}  // namespace plait::shader
