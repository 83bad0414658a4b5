#include "backends/vulkan/spirv/lower.hpp"

#include <algorithm>
#include <iterator>
#include <unordered_map>
#include <unordered_set>

#include "backends/vulkan/spirv/emitter.hpp"
#include "backends/vulkan/spirv/entry.hpp"
#include "backends/vulkan/spirv/unfiltered.hpp"

namespace plait::vulkan::spirv {
namespace {

using spv::Capability;

constexpr Word kBlockAlignment = 16;

bool is_buffer(const Parameter& parameter) {
  return parameter.access && parameter.object == ObjectKind::none;
}

/// What the rewriting of all functions shares.
struct Lowering {
  Module& module;
  const hal::Artifact& artifact;
  std::span<const Word> alignments;
  std::unordered_map<Id, const Resource*> resources = {};
  std::unordered_set<Id> retyped = {};  ///< Pointer types that are now physical.
  Inputs inputs = {};

  Id private_address() {
    const Id u64 = module.declare_type(Op::OpTypeInt, {64, 0});
    const Id id = module.fresh_id();
    module.add_global(
        {Op::OpVariable,
         {module.declare_pointer(StorageClass::Private, u64), id, word(StorageClass::Private)}});
    return id;
  }

  Id field(const Resource& buffer, std::size_t offset) {
    Id& variable =
        inputs.fields[artifact.signature.placements[buffer.parameter].offset + word(offset)];
    if (variable == 0) variable = private_address();
    return variable;
  }
};

class FunctionRewriter {
 public:
  explicit FunctionRewriter(Lowering& lowering)
      : lowering_(lowering), module_(lowering.module), top_(module_), body_(module_) {}

  Instructions rewrite(Instructions function) {
    for (Instruction& instruction : function) take(std::move(instruction));
    Instructions& code = body_.code;
    const auto start = std::find_if(code.begin(), code.end(), [](const Instruction& instruction) {
      return instruction.op != Op::OpFunction && instruction.op != Op::OpFunctionParameter &&
             instruction.op != Op::OpLabel && instruction.op != Op::OpVariable;
    });
    code.insert(start, top_.code.begin(), top_.code.end());
    return std::move(code);
  }

 private:
  struct Pointer {
    Id pointee;
    Word alignment;
    bool invariant;   ///< It points into the argument block, and is computed at the top.
    Word offset = 0;  ///< In the block, if it is invariant.
  };

  const Resource* resource(Id variable) const {
    const auto found = lowering_.resources.find(variable);
    return found == lowering_.resources.end() ? nullptr : found->second;
  }

  const Pointer* pointer(Id id) const {
    const auto found = pointers_.find(id);
    return found == pointers_.end() ? nullptr : &found->second;
  }

  void take(Instruction instruction) {
    if (instruction.op == Op::OpArrayLength && resource(instruction[2]) != nullptr) {
      return measure(instruction, *resource(instruction[2]));
    }
    if (instruction.is_access_chain()) {
      follow_built_in(instruction);
      step_to_element(instruction);
      index_values_by_lane(instruction);
    }
    for (const std::size_t position : instruction.pointer_positions()) {
      if (const Resource* bound = resource(instruction[position])) {
        instruction.operands[position] = start_of(*bound);
      }
    }
    bool invariant = false;
    if (instruction.op == Op::OpLoad) {
      invariant = pointer(instruction[2]) != nullptr && pointer(instruction[2])->invariant;
      if (invariant) note_address(instruction);
      state_alignment(instruction, 2, 3);
    } else if (instruction.op == Op::OpStore || instruction.op == Op::OpCopyMemory) {
      state_alignment(instruction, 0, 2);
      if (instruction.op == Op::OpCopyMemory) state_alignment(instruction, 1, 2);
    } else if (lowering_.retyped.contains(instruction.type())) {
      invariant = note_pointer(instruction);
    } else {
      follow_address(instruction);
    }
    if (instruction.op == Op::OpPtrAccessChain) step_in_integers(instruction);
    if (instruction.op == Op::OpConvertUToPtr) {
      instruction.operands[2] = by_lane(body_, instruction[2]);
    }
    // A driver must assume that a store changes the argument block, so it would not move loads
    // from there out of a loop.
    (invariant ? top_ : body_).code.push_back(std::move(instruction));
  }

  void follow_built_in(Instruction& chain) {
    for (const auto& built_in : lowering_.inputs.built_ins) {
      if (built_in.second != chain[2]) continue;
      chain.operands[0] = module_.declare_pointer(StorageClass::Private, module_.pointee(chain[0]));
    }
  }

  Id address_of(const Resource& bound) {
    if (bound.kind == Resource::Kind::unused) return top_.constant64(0);
    Id& address = addresses_[bound.variable];
    if (address == 0) {
      const Id source = bound.kind == Resource::Kind::values
                            ? lowering_.inputs.block
                            : lowering_.field(bound, offsetof(hal::BufferArgument, address));
      address = top_.value(Op::OpLoad, top_.u64, {source});
    }
    return address;
  }

  Id by_lane(Emitter& emitter, Id address) const {
    const Id zero = lowering_.inputs.lane_zero;
    if (zero == 0) return address;
    return emitter.value(Op::OpIAdd, emitter.u64,
                         {address, emitter.value(Op::OpLoad, emitter.u64, {zero})});
  }

  void index_values_by_lane(Instruction& chain) {
    const Resource* bound = resource(chain[2]);
    const bool values = bound != nullptr
                            ? bound->kind == Resource::Kind::values
                            : pointer(chain[2]) != nullptr && pointer(chain[2])->invariant;
    if (!values || lowering_.inputs.lane_zero == 0) return;
    for (Id& index : std::span(chain.operands).subspan(3)) {
      if (module_.value_of(index)) continue;
      const bool wide = module_.at(module_.type_of(index))[1] == 64;
      index = by_lane(body_, wide ? index : body_.value(Op::OpSConvert, body_.u64, {index}));
    }
  }

  Id point_at(Emitter& emitter, const Resource& bound, Id address, Word step) {
    const bool values = bound.kind == Resource::Kind::values;
    if (!values) address = by_lane(emitter, address);
    Word alignment = values ? kBlockAlignment : module_.scalar_alignment(bound.block);
    if (bound.kind == Resource::Kind::buffer) {
      alignment = std::max(alignment, lowering_.alignments[bound.parameter]);
    }
    const Id id = emitter.value(Op::OpConvertUToPtr, module_.type_of(bound.variable), {address});
    pointers_[id] = {bound.block, common_alignment(alignment, step), values};
    return id;
  }

  Id start_of(const Resource& bound) {
    Id& start = starts_[bound.variable];
    if (start == 0) start = point_at(top_, bound, address_of(bound), 0);
    return start;
  }

  // Drivers multiply an array index by its stride in 32 bits. So buffer[i] becomes element 0 of a
  // buffer that starts i elements later, which reaches past 4 GiB.
  void step_to_element(Instruction& chain) {
    const Resource* bound = resource(chain[2]);
    if (bound == nullptr || bound->kind != Resource::Kind::buffer) return;
    const auto tail = tail_of(module_, bound->block);
    if (!tail || chain.operands.size() < 5 || module_.value_of(chain[3]) != tail->member) return;

    const Id address = advance(address_of(*bound), chain[4], Op::OpUConvert, tail->stride);
    chain.operands[2] = point_at(body_, *bound, address, tail->stride);
    chain.operands[4] = body_.constant32(0);
  }

  // NVIDIA's driver 580 gets OpPtrAccessChain wrong for a negative element. Arithmetic on the
  // address itself leaves a driver nothing to narrow, for large elements either.
  void step_in_integers(Instruction& chain) {
    if (module_.at(chain[0])[1] != word(StorageClass::PhysicalStorageBuffer)) return;
    const Id type = module_.type_of(chain[2]);
    const Word stride = module_.decoration(type, Decoration::ArrayStride).value_or(0);
    const Id base = body_.value(Op::OpConvertPtrToU, body_.u64, {chain[2]});
    const Id address = advance(base, chain[3], Op::OpSConvert, stride);
    if (chain.operands.size() == 4) {
      chain = {Op::OpConvertUToPtr, {chain[0], chain[1], address}};
      return;
    }
    chain.op = Op::OpAccessChain;
    chain.operands[2] = body_.value(Op::OpConvertUToPtr, type, {address});
    chain.operands.erase(chain.operands.begin() + 3);
  }

  Id advance(Id address, Id index, Op widen, Word stride) {
    if (const Id type = module_.type_of(index); type != body_.u64) {
      index = body_.value(module_.at(type)[1] == 64 ? Op::OpBitcast : widen, body_.u64, {index});
    }
    const Id bytes = body_.value(Op::OpIMul, body_.u64, {index, body_.constant64(stride)});
    return body_.value(Op::OpIAdd, body_.u64, {address, bytes});
  }

  void measure(const Instruction& length, const Resource& bound) {
    const auto tail = tail_of(module_, bound.block);
    const Id u64 = body_.u64;
    Id count = body_.constant64(0);
    if (tail && bound.kind == Resource::Kind::buffer) {
      const Word size = word(lowering_.artifact.signature.parameters[bound.parameter].size);
      count = top_.value(Op::OpLoad, u64,
                         {lowering_.field(bound, offsetof(hal::BufferArgument, count))});
      if (tail->offset != 0 || tail->stride != size) {
        const Id head = body_.constant64(tail->offset);
        const Id bytes = body_.value(Op::OpIMul, u64, {count, body_.constant64(size)});
        const Id too_short = body_.value(Op::OpULessThan, body_.boolean, {bytes, head});
        const Id end = body_.value(Op::OpSelect, u64, {too_short, head, bytes});
        const Id rest = body_.value(Op::OpISub, u64, {end, head});
        count = body_.value(Op::OpUDiv, u64, {rest, body_.constant64(tail->stride)});
      }
    }
    body_.statement(length[0] == u64 ? Op::OpCopyObject : Op::OpUConvert,
                    {length[0], length[1], count});
  }

  Pointer follow(Pointer at, const Instruction& chain) const {
    std::size_t position = 3;
    if (chain.op == Op::OpPtrAccessChain) {
      const auto stride = module_.decoration(module_.type_of(chain[2]), Decoration::ArrayStride);
      at.alignment = common_alignment(at.alignment, stride.value_or(1));
      ++position;
    }
    for (; position < chain.operands.size(); ++position) {
      const Instruction& type = module_.at(at.pointee);
      const auto index = module_.value_of(chain[position]);
      Word step = module_.scalar_alignment(at.pointee);
      if (type.op == Op::OpTypeStruct && index) {
        step = module_.decoration(at.pointee, *index, Decoration::Offset).value_or(step);
        at.pointee = type[1 + *index];
      } else {
        step = module_.decoration(at.pointee, Decoration::ArrayStride).value_or(step);
        if (index && type.op != Op::OpTypeMatrix) step *= *index;
        at.pointee = type[1];
      }
      at.alignment = common_alignment(at.alignment, step);
      at.offset += step;
      at.invariant = at.invariant && index.has_value();
    }
    return at;
  }

  /// Returns whether the instruction belongs at the top of the function.
  bool note_pointer(const Instruction& instruction) {
    const Id pointee = module_.pointee(instruction[0]);
    Pointer result = {pointee, module_.scalar_alignment(pointee), false};
    if (instruction.is_access_chain() && pointer(instruction[2]) != nullptr) {
      result = follow(*pointer(instruction[2]), instruction);
    }
    if (instruction.op == Op::OpFunctionParameter) {
      module_.decorate(instruction[1], Decoration::Aliased);
    }
    pointers_[instruction[1]] = result;
    return result.invariant;
  }

  // Generated code takes its buffers' addresses from the block itself, and assumes only a scalar's
  // alignment. These three follow an address to its loads and stores, which can then assume more.
  void note_address(const Instruction& load) {
    const hal::Signature& signature = lowering_.artifact.signature;
    for (std::size_t index = 0; index < signature.parameters.size(); ++index) {
      if (is_buffer(signature.parameters[index]) &&
          signature.placements[index].offset == pointer(load[2])->offset) {
        divisors_[load[1]] = lowering_.alignments[index];
      }
    }
  }

  /// A power of two, up to 16, that is known to divide an integer.
  Word divisor_of(Id integer) const {
    if (const auto known = module_.value_of(integer)) return common_alignment(16, *known);
    const auto found = divisors_.find(integer);
    return found == divisors_.end() ? 1 : found->second;
  }

  void follow_address(const Instruction& instruction) {
    const auto divisor = [&](std::size_t at) { return divisor_of(instruction[at]); };
    if (instruction.is_access_chain() || instruction.op == Op::OpPtrAccessChain) {
      if (const Pointer* base = pointer(instruction[2])) {
        pointers_[instruction[1]] = follow(*base, instruction);
      }
    } else if (instruction.op == Op::OpIAdd) {
      divisors_[instruction[1]] = std::min(divisor(2), divisor(3));
    } else if (instruction.op == Op::OpIMul) {
      divisors_[instruction[1]] = std::min(divisor(2) * divisor(3), 16U);
    } else if (instruction.op == Op::OpConvertUToPtr && divisor(2) > 1) {
      pointers_[instruction[1]] = {module_.pointee(instruction[0]), divisor(2), false};
    }
  }

  // Every access through a device address has to state its alignment.
  void state_alignment(Instruction& access, std::size_t position, std::size_t mask) const {
    const Pointer* target = pointer(access[position]);
    if (target == nullptr) return;
    const Word alignment = std::max(target->alignment, module_.scalar_alignment(target->pointee));
    constexpr Word kAligned = word(spv::MemoryAccessMask::Aligned);
    Words& operands = access.operands;
    if (operands.size() <= mask) operands.resize(mask + 1);
    if ((operands[mask] & kAligned) != 0) {
      Word& stated = operands.at(mask + 1);  // A copy has one for both of its sides.
      stated =
          access.op == Op::OpCopyMemory ? std::min(stated, alignment) : std::max(stated, alignment);
      return;
    }
    operands[mask] |= kAligned;
    operands.insert(std::next(operands.begin(), static_cast<std::ptrdiff_t>(mask) + 1), alignment);
  }

  Lowering& lowering_;
  Module& module_;
  Emitter top_, body_;
  std::unordered_map<Id, Id> addresses_, starts_;  ///< By variable.
  std::unordered_map<Id, Pointer> pointers_;
  std::unordered_map<Id, Word> divisors_;
};

void require_addressing(Module& module) {
  module.version = std::max(module.version, version(1, 3));
  module.memory_model.operands.at(0) = word(spv::AddressingModel::PhysicalStorageBuffer64);
  if (module.version < version(1, 5)) {
    std::erase(module.extensions, "SPV_KHR_physical_storage_buffer");
    module.extensions.emplace_back("SPV_KHR_physical_storage_buffer");
  }
  auto& capabilities = module.capabilities;
  for (Capability& capability : capabilities) {
    if (capability == Capability::StoragePushConstant16 ||
        capability == Capability::UniformAndStorageBuffer16BitAccess) {
      capability = Capability::StorageBuffer16BitAccess;
    }
    if (capability == Capability::StoragePushConstant8 ||
        capability == Capability::UniformAndStorageBuffer8BitAccess) {
      capability = Capability::StorageBuffer8BitAccess;
    }
  }
  capabilities.push_back(Capability::Int64);
  capabilities.push_back(Capability::PhysicalStorageBufferAddresses);
  std::sort(capabilities.begin(), capabilities.end());
  capabilities.erase(std::unique(capabilities.begin(), capabilities.end()), capabilities.end());
}

// The variables go, so their qualifiers move to the members of their blocks. No buffer is promised
// to stay unchanged or apart from the others, which makes use in place safe.
void move_qualifiers(Module& module, const Resource& bound) {
  std::erase_if(module.annotations, [&](const Instruction& note) {
    return note.op == Op::OpMemberDecorate && note[0] == bound.block &&
           (note[2] == word(Decoration::NonWritable) || note[2] == word(Decoration::Restrict));
  });
  for (Word member = 0; member < module.member_count(bound.block); ++member) {
    if (bound.kind == Resource::Kind::values) {
      module.decorate_member(bound.block, member, Decoration::NonWritable);
    }
    for (const Decoration kind : {Decoration::Coherent, Decoration::Volatile}) {
      if (module.decoration(bound.variable, kind))
        module.decorate_member(bound.block, member, kind);
    }
  }
}

void remove_annotations(Module& module, Id target) {
  std::erase_if(module.annotations, [&](const Instruction& note) { return note[0] == target; });
}

void unbind_resources(Lowering& lowering, const Interface& interface) {
  Module& module = lowering.module;
  for (const Resource& bound : interface.resources) {
    if (bound.kind != Resource::Kind::unused) move_qualifiers(module, bound);
    lowering.resources[bound.variable] = &bound;
    remove_annotations(module, bound.variable);
    module.at(bound.variable) = {};
  }
  for (Instruction& note : module.annotations) {
    if (note.op == Op::OpDecorate && note[1] == word(Decoration::BufferBlock)) {
      note.operands[1] = word(Decoration::Block);
    }
  }
  for (Instruction& global : module.globals) {
    if (global.op != Op::OpTypePointer) continue;
    const auto storage = static_cast<StorageClass>(global[1]);
    if (storage == StorageClass::StorageBuffer || storage == StorageClass::Uniform ||
        storage == StorageClass::PushConstant) {
      global.operands[1] = word(StorageClass::PhysicalStorageBuffer);
      lowering.retyped.insert(global[0]);
    }
  }
}

void take_over_built_ins(Lowering& lowering) {
  Module& module = lowering.module;
  for (const Instruction& note : module.annotations) {
    if (note.op != Op::OpDecorate || note[1] != word(Decoration::BuiltIn)) continue;
    const auto built_in = static_cast<spv::BuiltIn>(note[2]);
    if (is_provided(built_in, lowering.inputs))
      lowering.inputs.built_ins.emplace_back(built_in, note[0]);
  }
  for (const auto& [built_in, id] : lowering.inputs.built_ins) {
    remove_annotations(module, id);
    const Id type = module.declare_pointer(StorageClass::Private, module.pointee(module.at(id)[0]));
    module.add_global({Op::OpVariable, {type, id, word(StorageClass::Private)}});
  }
}

// The instances of one draw may share a subgroup, and here each has its own textures and samplers.
void allow_divergent_descriptors(Module& module) {
  module.capabilities.insert(
      module.capabilities.end(),
      {Capability::ShaderNonUniform, Capability::SampledImageArrayNonUniformIndexing,
       Capability::StorageImageArrayNonUniformIndexing});
  for (const Instructions& function : module.functions) {
    for (const Instruction& instruction : function) {
      if (instruction.type() == 0 || instruction.op == Op::OpFunction) continue;
      const Instruction& type = module.at(instruction.type());
      const bool points =
          type.op == Op::OpTypePointer &&
          (type[1] == word(StorageClass::UniformConstant) || type[1] == word(StorageClass::Image));
      if (points || type.op == Op::OpTypeImage || type.op == Op::OpTypeSampler ||
          type.op == Op::OpTypeSampledImage) {
        module.decorate(instruction.result(), Decoration::NonUniform);
      }
    }
  }
}

}  // namespace

Alignments find_alignments(const Module& module, const Interface& interface,
                           const hal::Signature& signature) {
  Alignments found;
  for (std::size_t index = 0; index < signature.parameters.size(); ++index) {
    const Parameter& parameter = signature.parameters[index];
    found.required.push_back(signature.placements[index].alignment);
    const bool has_elements = is_buffer(parameter) && !parameter.any_view;
    found.preferred.push_back(has_elements ? common_alignment(16, parameter.size) : 1);
  }
  for (const Resource& bound : interface.resources) {
    if (bound.kind != Resource::Kind::buffer) continue;
    Word& required = found.required[bound.parameter];
    Word& preferred = found.preferred[bound.parameter];
    required = std::max(required, module.scalar_alignment(bound.block));
    const auto tail = tail_of(module, bound.block);
    preferred = std::max({preferred, required, tail ? common_alignment(16, tail->stride) : 1});
  }
  return found;
}

Module lower(Module module, const Interface& interface, const hal::Artifact& artifact,
             const Form& form) {
  Lowering lowering = {module, artifact, form.alignments};
  lowering.inputs.layer_location = form.layer_location;
  if (interface.uses_descriptors) sample_integers_unfiltered(module);
  if (interface.uses_descriptors && form.layer_location) allow_divergent_descriptors(module);
  require_addressing(module);
  unbind_resources(lowering, interface);
  take_over_built_ins(lowering);
  lowering.inputs.block = lowering.private_address();
  if (form.masks_loads) lowering.inputs.lane_zero = lowering.private_address();
  for (Instructions& function : module.functions) {
    function = FunctionRewriter(lowering).rewrite(std::move(function));
  }
  add_entry_point(module, interface.entry_point, artifact, lowering.inputs);
  return module;
}

}  // namespace plait::vulkan::spirv
