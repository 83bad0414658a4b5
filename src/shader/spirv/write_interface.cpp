#include <algorithm>
#include <array>
#include <bit>

#include "base/error.hpp"
#include "shader/spirv/write.hpp"
#include "shader/spirv/writer.hpp"

namespace plait::shader {
namespace {

using spv::BuiltIn;
using spv::Decoration;

/// The arrays of set 0.
enum class HeapBinding : Word { samplers, textures, storage_textures };

HeapBinding heap_binding(const Type* object) {
  constexpr std::size_t kSampled = 4;
  if (object->op == Op::OpTypeSampler) return HeapBinding::samplers;
  return object->words.at(kSampled) == 2 ? HeapBinding::storage_textures : HeapBinding::textures;
}

bool is_subgroup_mask(BuiltIn which) {
  return which >= BuiltIn::SubgroupEqMask && which <= BuiltIn::SubgroupLtMask;
}

/// Zero for an array.
Word lanes_of(BuiltIn which) {
  using enum BuiltIn;
  switch (which) {
    case ClipDistance:
    case CullDistance:
    case SampleMask:
      return 0;
    case PointCoord:
    case SamplePosition:
    case FragSizeEXT:
      return 2;
    case GlobalInvocationId:
    case LocalInvocationId:
    case WorkgroupId:
    case NumWorkgroups:
    case BaryCoordKHR:
    case BaryCoordNoPerspKHR:
    case LaunchIdKHR:
    case LaunchSizeKHR:
      return 3;
    case Position:
    case FragCoord:
      return 4;
    default:
      return is_subgroup_mask(which) ? 4 : 1;
  }
}

spv::ExecutionModel model_of(Stage stage) {
  using enum spv::ExecutionModel;
  constexpr std::array kModels = {GLCompute,        Vertex,          Fragment,
                                  RayGenerationKHR, MissKHR,         ClosestHitKHR,
                                  AnyHitKHR,        IntersectionKHR, CallableKHR};
  return kModels.at(word(stage));
}

}  // namespace

void SpirvWriter::declare_block() {
  const Id block = module_.fresh_id();
  Words members = {block};
  const auto add = [&](Word parameter, Word offset, Word unit, std::size_t bytes) {
    const Word index = word(members.size() - 1);
    members_[parameter] = {index, unit};
    members.push_back(laid_out_array(unsigned_type(8 * unit), unit, word(bytes / unit)));
    module_.annotations.push_back(
        {Op::OpMemberDecorate, {block, index, word(Decoration::Offset), offset}});
    if (unit == 1) require(spv::Capability::StoragePushConstant8);
  };
  add(kHeader, 0, 4, sizeof(hal::GridHeader));
  const hal::Signature& signature = form_.signature;
  for (Word index = 0; index < signature.parameters.size(); ++index) {
    const Parameter& parameter = signature.parameters[index];
    const Word offset = signature.placements.at(index).offset;
    if (parameter.access || parameter.object != ObjectKind::none) {
      add(index, offset, 8, sizeof(hal::BufferArgument) + 16 * parameter.rank);
    } else if (parameter.size != 0) {
      add(index, offset, parameter.size % 4 == 0 ? 4 : 1, parameter.size);
    }
  }
  module_.add_global({Op::OpTypeStruct, members});
  decorate(block, Decoration::Block);
  block_ = global_variable(StorageClass::PushConstant, block);
}

/// Bytes come widened to 32 bits.
Id SpirvWriter::load_unit(Word parameter, Id index) {
  const Member& member = members_.at(parameter);
  const Id unit = unsigned_type(8 * member.unit);
  const Id pointer = emit(Op::OpAccessChain, pointer_type(StorageClass::PushConstant, unit),
                          {block_, u32(member.index), index});
  const Id loaded = emit(Op::OpLoad, unit, {pointer});
  return member.unit == 1 ? emit(Op::OpUConvert, unsigned_type(32), {loaded}) : loaded;
}

Id SpirvWriter::write_argument(const Instruction& argument) {
  const Word parameter = form_.literal_at(argument[0]);
  const Word unit = members_.at(parameter).unit, bytes = argument.type->bytes();
  const Id word_type = unsigned_type(32);
  const auto known = form_.constant_at(argument[1]);
  const auto piece = [&](Word number) {
    if (known) return load_unit(parameter, u32(word(*known) / unit + number));
    const Id index = emit(Op::OpShiftRightLogical, word_type,
                          {value(argument[1]), u32(word(std::countr_zero(unit)))});
    return load_unit(parameter, emit(Op::OpIAdd, word_type, {index, u32(number)}));
  };

  Id bits = piece(0);
  Word width = unit == 8 ? 64 : 32;
  if (bytes < unit && !(known && *known % unit == 0)) {
    const Id within = emit(Op::OpBitwiseAnd, word_type, {value(argument[1]), u32(unit - 1)});
    bits = emit(Op::OpShiftRightLogical, unsigned_type(width),
                {bits, emit(Op::OpIMul, word_type, {within, u32(8)})});
  } else if (bytes == 8 && unit == 4) {
    bits = emit(Op::OpCompositeConstruct, vector_type(word_type, 2), {bits, piece(1)});
    return emit(Op::OpBitcast, type(argument.type), {bits});
  } else if (bytes > unit) {
    width = std::max(8 * bytes, 32U);
    const Id whole = unsigned_type(width);
    const auto widen = [&](Id part) {
      return width == 32 ? part : emit(Op::OpUConvert, whole, {part});
    };
    bits = widen(bits);
    for (Word number = 1; number < bytes; ++number) {
      const Id part = emit(Op::OpShiftLeftLogical, whole, {widen(piece(number)), u32(8 * number)});
      bits = emit(Op::OpBitwiseOr, whole, {bits, part});
    }
  }
  const Id wanted = type(argument.type);
  if (width != 8 * bytes) {
    if (argument.type->is_integer()) return emit(Op::OpSConvert, wanted, {bits});
    bits = emit(Op::OpUConvert, unsigned_type(8 * bytes), {bits});
  }
  return wanted == unsigned_type(8 * bytes) ? bits : emit(Op::OpBitcast, wanted, {bits});
}

Id SpirvWriter::write_object(const Instruction& instruction) {
  const Type* object = instruction.type;
  if (instruction.op == Op::OpSampledImage) {
    return emit(Op::OpCompositeConstruct, type(object),
                {value(instruction[0]), value(instruction[1])});
  }
  if (instruction.op == Op::OpImage) {
    return emit(Op::OpCompositeExtract, type(object), {value(instruction[0]), 0});
  }
  if (instruction.op == Op::OpConvertUToAccelerationStructureKHR) {
    return value_as(instruction[0], types_.u64);
  }
  if (object->op == Op::OpTypeSampledImage) {
    fail(Errc::unsupported, "a texture and its sampler must be separate");
  }
  if (instruction.is(Intrinsic::object)) {
    const Id handle = load_unit(form_.literal_at(instruction[0]), u32(0));
    if (object->op == Op::OpTypeAccelerationStructureKHR) return handle;
    return emit(Op::OpUConvert, type(object), {handle});
  }
  // A handle that the code makes of two numbers can claim any type.
  const bool sampled = object->op == Op::OpTypeImage &&
                       heap_binding(object) == HeapBinding::textures &&
                       object->words[0] != word(spv::Dim::Buffer);
  if (!sampled && object->op != Op::OpTypeSampler) {
    fail(Errc::unsupported, "a handle refers to a read-only texture or a sampler");
  }
  return resize(instruction[0], types_.u32, false);
}

Id SpirvWriter::heap_element(const Type* of, Id index, bool divergent, bool coherent) {
  using enum spv::Capability;
  if (coherent && vulkan_model_) {
    fail(Errc::unsupported, "a kernel with cooperative types cannot have a coherent texture");
  }
  const Id element = opaque_type(of);
  const HeapBinding binding = heap_binding(of);
  const bool storage = binding == HeapBinding::storage_textures;
  Id& heap = heaps_[{element, coherent}];
  if (heap == 0) {
    heap =
        global_variable(StorageClass::UniformConstant, declare(Op::OpTypeRuntimeArray, {element}));
    decorate(heap, Decoration::DescriptorSet, {0});
    decorate(heap, Decoration::Binding, {word(binding)});
    if (coherent) decorate(heap, Decoration::Coherent);
    require(RuntimeDescriptorArray);
  }
  const Id pointer =
      emit(Op::OpAccessChain, pointer_type(StorageClass::UniformConstant, element), {heap, index});
  if (divergent) {
    require(ShaderNonUniform);
    require(storage ? StorageImageArrayNonUniformIndexing : SampledImageArrayNonUniformIndexing);
    decorate(pointer, Decoration::NonUniform);
  }
  return pointer;
}

Id SpirvWriter::look_up(Id id, bool coherent) {
  const Instruction& made = form_[id];
  const Type* object = made.type;
  if (object->op == Op::OpTypeAccelerationStructureKHR) {
    return emit(Op::OpConvertUToAccelerationStructureKHR, opaque_type(object), {value(id)});
  }
  const auto is_parameter = [&](Id part) { return form_[part].is(Intrinsic::object); };
  const bool divergent = made.op == Op::OpSampledImage
                             ? !is_parameter(made[0]) || !is_parameter(made[1])
                             : !is_parameter(id);
  const auto marked = [&](Id result) {
    if (divergent) decorate(result, Decoration::NonUniform);
    return result;
  };
  const auto load = [&](const Type* of, Id index) {
    return marked(
        emit(Op::OpLoad, opaque_type(of), {heap_element(of, index, divergent, coherent)}));
  };
  if (object->op != Op::OpTypeSampledImage) return load(object, value(id));
  const auto half = [&](Word lane) {
    return made.op == Op::OpSampledImage
               ? value(made[lane])
               : emit(Op::OpCompositeExtract, unsigned_type(32), {value(id), lane});
  };
  const Type* sampler = types_.intern({.kind = Type::Kind::opaque, .op = Op::OpTypeSampler});
  return marked(emit(Op::OpSampledImage, opaque_type(object),
                     {load(object->element, half(0)), load(sampler, half(1))}));
}

Id SpirvWriter::write_texel_pointer(const Instruction& instruction) {
  const Instruction& image = form_[instruction[0]];
  const bool divergent = !image.is(Intrinsic::object);
  const Id result =
      emit_like(instruction, {heap_element(image.type, value(instruction[0]), divergent, false),
                              value(instruction[1]), value(instruction[2])});
  if (divergent) decorate(result, Decoration::NonUniform);
  return result;
}

SpirvWriter::Port SpirvWriter::declare_port(StorageClass storage, Port port) {
  const Id scalar = type(port.scalar);
  if (port.scalar->bits == 16) require(spv::Capability::StorageInputOutput16);
  port.variable =
      global_variable(storage, port.is_array ? declare(Op::OpTypeArray, {scalar, u32(port.lanes)})
                                             : vector_type(scalar, port.lanes));
  return port;
}

void SpirvWriter::declare_varyings() {
  const bool fragment = form_.signature.stage == Stage::fragment;
  const auto add = [&](StorageClass storage, const hal::Varying& varying, Word lanes) {
    const Type* scalar = varying.dtype == DType::boolean ? types_.u32 : types_.of(varying.dtype);
    const Port port = declare_port(storage, {.scalar = scalar, .lanes = lanes});
    decorate(port.variable, Decoration::Location, {varying.location});
    return port;
  };
  for (const hal::Varying& output : form_.signature.outputs) {
    outputs_[output.location] = add(StorageClass::Output, output, fragment ? 4 : output.lanes);
  }
  for (const hal::Varying& input : form_.signature.inputs) {
    const Port& port = inputs_[input.location] = add(StorageClass::Input, input, input.lanes);
    if (!fragment) continue;
    const auto found = form_.interpolations.find(input.location);
    const Interpolation how = found == form_.interpolations.end() ? Interpolation() : found->second;
    if (how.flat || !port.scalar->is_floating() || port.scalar->bits == 64) {
      decorate(port.variable, Decoration::Flat);
    } else if (how.linear) {
      decorate(port.variable, Decoration::NoPerspective);
    }
    if (how.sample) require(spv::Capability::SampleRateShading);
    if (how.sample || how.centroid) {
      decorate(port.variable, how.sample ? Decoration::Sample : Decoration::Centroid);
    }
  }
}

const SpirvWriter::Port& SpirvWriter::built_in(BuiltIn which, StorageClass storage,
                                               const Type* scalar) {
  Port& port = built_ins_[{which, storage}];
  if (port.variable != 0) return port;
  const Word lanes = lanes_of(which);
  port = declare_port(storage, {.scalar = scalar->is_integer() ? types_.u32 : scalar,
                                .lanes = lanes != 0 ? lanes : lanes_used_.at(which),
                                .is_array = lanes == 0});
  decorate(port.variable, Decoration::BuiltIn, {word(which)});
  const Stage stage = form_.signature.stage;
  if (stage == Stage::fragment && storage == StorageClass::Input && scalar->is_integer()) {
    decorate(port.variable, Decoration::Flat);
  }
  if (which >= BuiltIn::BaseVertex && which <= BuiltIn::DrawIndex) {
    require(spv::Capability::DrawParameters);
  }
  if (is_subgroup_mask(which)) require(spv::Capability::GroupNonUniformBallot);
  if (is_subgroup_mask(which) ||
      (which >= BuiltIn::SubgroupSize && which <= BuiltIn::SubgroupLocalInvocationId)) {
    require(spv::Capability::GroupNonUniform);
    // A ray may go on in another subgroup.
    if (stage >= Stage::ray_generation && !vulkan_model_) {
      decorate(port.variable, Decoration::Volatile);
    }
  }
  return port;
}

Id SpirvWriter::read_port(const Port& port, const Instruction& instruction) {
  const Id scalar = type(port.scalar), wanted = type(instruction.type);
  Id result = emit(Op::OpLoad, module_.pointee(module_.at(port.variable)[0]), {port.variable});
  if (port.is_array || port.lanes > 1) {
    result = emit(Op::OpCompositeExtract, scalar, {result, form_.literal_at(instruction[1])});
  }
  if (wanted == scalar) return result;
  if (instruction.type == types_.boolean) return emit(Op::OpINotEqual, wanted, {result, u32(0)});
  return emit(Op::OpBitcast, wanted, {result});
}

void SpirvWriter::write_port(const Port& port, const Instruction& instruction) {
  Words lanes;
  for (const Id id : std::span(instruction.operands).subspan(1)) {
    lanes.push_back(form_.type_of(id) == types_.boolean
                        ? emit(Op::OpSelect, unsigned_type(32), {value(id), u32(1), u32(0)})
                        : value_as(id, port.scalar));
  }
  Id whole = lanes.at(0);
  if (port.is_array || port.lanes > 1) {
    whole = emit(Op::OpCompositeConstruct, module_.pointee(module_.at(port.variable)[0]), lanes);
  }
  emit_statement(Op::OpStore, {port.variable, whole});
}

void SpirvWriter::write_entry_point() {
  using enum spv::ExecutionMode;
  const Stage stage = form_.signature.stage;
  const Id entry = function_at(0);
  const Words name = spirv::string_words(kSpirvEntryName);
  module_.entry_points = {
      {Op::OpEntryPoint,
       spirv::joined(spirv::joined({word(model_of(stage)), entry}, name), interface_)}};

  std::set<Words> modes;
  for (const auto& [kind, operands] : form_.modes) {
    if (kind == LocalSize || kind == LocalSizeId || kind == DepthReplacing) continue;
    if (kind == QuadDerivativesKHR || kind == RequireFullQuadsKHR) {
      // Slang adds these for QuadAny in any stage, but they concern helper invocations.
      if (stage != Stage::fragment) continue;
      require(spv::Capability::QuadControlKHR);
    }
    modes.insert(spirv::joined({word(kind)}, operands));
  }
  // The back end takes this out again for a device that lacks it.
  if (stage == Stage::compute && joins_lanes_) modes.insert({word(MaximallyReconvergesKHR)});
  if (modes.contains({word(MaximallyReconvergesKHR)})) {
    extensions_.insert("SPV_KHR_maximal_reconvergence");
  }
  const auto& size = form_.signature.group_size;
  if (stage == Stage::compute) modes.insert({word(LocalSize), size[0], size[1], size[2]});
  if (stage == Stage::fragment) modes.insert({word(OriginUpperLeft)});
  if (built_ins_.contains({BuiltIn::FragDepth, StorageClass::Output})) {
    modes.insert({word(DepthReplacing)});
  }
  for (const Words& mode : modes) {
    module_.execution_modes.push_back({Op::OpExecutionMode, spirv::joined({entry}, mode)});
  }
}

}  // namespace plait::shader
