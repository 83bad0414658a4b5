// Slang writes for GLSL's memory model, where a barrier orders every access and a decoration makes
// memory coherent. Under Vulkan's model each access has to ask for both.
#include <algorithm>

#include "shader/spirv/writer.hpp"

namespace plait::shader {
namespace {

using AccessMask = spv::MemoryAccessMask;
using SemanticsMask = spv::MemorySemanticsMask;

bool stores(Op op) {
  return op == Op::OpStore || op == Op::OpCooperativeMatrixStoreKHR ||
         op == Op::OpCooperativeVectorStoreNV;
}

bool is_address(const Form& form, Id id) { return form.type_of(id)->kind == Type::Kind::address; }

bool is_only_read(const Form& form, Id address) {
  const Instruction& root = form[root_of(form, address)];
  return root.is(Intrinsic::buffer) &&
         form.signature.parameters.at(form.literal_at(root[0])).access == Access::read;
}

}  // namespace

Id SpirvWriter::write_step(const Instruction& step) {
  const Id wide = unsigned_type(64);
  const Word stride = form_.literal_at(step[2]);
  const Type* counter = form_.type_of(step[1]);
  Id bytes = 0;
  if (const auto known = form_.constant_at(step[1]); known && *known >> (counter->bits - 1) == 0) {
    bytes = u64(*known * stride);
  } else {
    bytes = resize(step[1], types_.u64, counter->is_signed);
    if (stride != 1) bytes = emit(Op::OpIMul, wide, {bytes, u64(stride)});
  }
  return emit(Op::OpIAdd, wide, {value(step[0]), bytes});
}

Id SpirvWriter::device_pointer(Id id, Id pointee) {
  return emit(Op::OpConvertUToPtr, pointer_type(StorageClass::PhysicalStorageBuffer, pointee),
              {value(id)});
}

Id SpirvWriter::array_pointer(Id id, const Type* vector) {
  const Type* element =
      vector != nullptr && vector->element != nullptr ? vector->element : types_.u32;
  return device_pointer(id, laid_out_array(type(element), element->bytes(), 0));
}

Words SpirvWriter::memory_operands(const Instruction& access, Word alignment) {
  const bool device = is_address(form_, access[0]);
  const bool shared = !device && form_.type_of(access[0])->storage == StorageClass::Workgroup;
  Words operands = {0};
  const auto add = [&](AccessMask flag) { operands[0] |= word(flag); };
  if (access.coherent && (device || shared)) add(AccessMask::Volatile);
  if (device || (access.op != Op::OpLoad && access.op != Op::OpStore)) {
    add(AccessMask::Aligned);
    operands.push_back(std::max(alignment, access.alignment));
  }
  if (vulkan_model_ && (shared || (device && access.coherent))) {
    add(AccessMask::NonPrivatePointer);
    add(stores(access.op) ? AccessMask::MakePointerAvailable : AccessMask::MakePointerVisible);
    operands.push_back(u32(word(shared ? spv::Scope::Workgroup : spv::Scope::QueueFamily)));
  } else if (vulkan_model_ && device && !is_only_read(form_, access[0])) {
    add(AccessMask::NonPrivatePointer);
  }
  return operands[0] == 0 ? Words() : operands;
}

Id SpirvWriter::write_access(const Instruction& access) {
  const bool is_store = access.op == Op::OpStore;
  const Type* held = is_store ? form_.type_of(access[1]) : access.type;
  Id pointer = 0;
  if (!is_address(form_, access[0])) {
    held = form_.type_of(access[0])->element;
    pointer = value(access[0]);
  } else if (access.coherent && !vulkan_model_) {
    // Only a variable or a member can be coherent.
    const Id member = type(held);
    Id& holder = declared_[{word(Op::OpMemberDecorate), member}];
    if (holder == 0) {
      holder = module_.fresh_id();
      module_.add_global({Op::OpTypeStruct, {holder, member}});
      decorate(holder, spv::Decoration::Block);
      module_.decorate_member(holder, 0, spv::Decoration::Offset, {0});
      module_.decorate_member(holder, 0, spv::Decoration::Coherent);
    }
    pointer = emit(Op::OpAccessChain, pointer_type(StorageClass::PhysicalStorageBuffer, member),
                   {device_pointer(access[0], holder), u32(0)});
  } else {
    pointer = device_pointer(access[0], type(held));
  }
  const Words flags = memory_operands(access, held->scalar()->bytes());
  if (is_store) {
    return emit_like(access, spirv::joined({pointer, value_as(access[1], held)}, flags));
  }
  const Id loaded = emit(Op::OpLoad, type(held), spirv::joined({pointer}, flags));
  if (type(held) == type(access.type)) return loaded;
  return emit(Op::OpBitcast, type(access.type), {loaded});
}

Id SpirvWriter::write_cooperative_access(const Instruction& access) {
  const bool of_matrix =
      access.op == Op::OpCooperativeMatrixLoadKHR || access.op == Op::OpCooperativeMatrixStoreKHR;
  const Type* held = stores(access.op) ? form_.type_of(access[of_matrix ? 1 : 2]) : access.type;
  // A matrix's stride counts what the pointer points to.
  const Word unit = access.bits != 0 ? word(access.bits) : held->element->bytes();
  const Word alignment = unit & -unit;
  Words operands;
  if (!is_address(form_, access[0])) {
    operands = {value(access[0])};
  } else if (!of_matrix) {
    operands = {array_pointer(access[0], held)};
  } else if (unit == held->element->bytes()) {
    operands = {device_pointer(access[0], type(held->element))};
  } else {
    const Word lane = std::min(alignment, 4U);
    operands = {device_pointer(access[0], vector_type(unsigned_type(8 * lane), unit / lane))};
  }
  for (std::size_t at = 1; at < access.operands.size(); ++at) operands.push_back(value(access[at]));
  return emit_like(access, spirv::joined(operands, memory_operands(access, alignment)));
}

// Only one queue family runs a kernel, so that scope and the device's are the same.
Id SpirvWriter::scope(Id id) {
  const auto stated = static_cast<spv::Scope>(form_.constant_at(id).value_or(0));
  const bool widest = stated <= spv::Scope::Device || stated == spv::Scope::QueueFamily;
  if (!widest) return u32(word(stated));
  return u32(word(vulkan_model_ ? spv::Scope::QueueFamily : spv::Scope::Device));
}

// Vulkan has no sequential consistency, and wants an order and a kind of memory both or neither.
Id SpirvWriter::semantics(Id id, SemanticsMask strongest) {
  using enum SemanticsMask;
  const Word stated = word(form_.constant_at(id).value_or(word(AcquireRelease)));
  const auto allows = [&](SemanticsMask half) {
    return (stated & word(half | AcquireRelease | SequentiallyConsistent)) != 0 &&
           (strongest == half || strongest == AcquireRelease);
  };
  const bool acquires = allows(Acquire), releases = allows(Release);
  if (!acquires && !releases) return u32(0);
  Word kinds = stated & word(UniformMemory | WorkgroupMemory | ImageMemory);
  if (kinds == 0) kinds = word(UniformMemory | WorkgroupMemory | ImageMemory);
  Word result = kinds | word(acquires && releases ? AcquireRelease : acquires ? Acquire : Release);
  // Accesses to group memory publish themselves.
  if (vulkan_model_ && kinds != word(WorkgroupMemory)) {
    result |= (acquires ? word(MakeVisible) : 0) | (releases ? word(MakeAvailable) : 0);
  }
  return u32(result);
}

Id SpirvWriter::write_atomic(const Instruction& atomic) {
  const Op op = atomic.op;
  const bool device = is_address(form_, atomic[0]);
  const Type* held = op == Op::OpAtomicStore ? form_.type_of(atomic[3]) : atomic.type;
  if (!device) held = form_.type_of(atomic[0])->element;
  // Moving a float atomically takes a feature, and moving its bits takes none.
  if (device && held->bits == 32 && op <= Op::OpAtomicExchange) held = types_.u32;
  if (held->is_integer() && held->bits == 64) require(spv::Capability::Int64Atomics);

  SemanticsMask strongest = SemanticsMask::AcquireRelease;
  if (op == Op::OpAtomicLoad) strongest = SemanticsMask::Acquire;
  if (op == Op::OpAtomicStore) strongest = SemanticsMask::Release;
  Words operands = {device ? device_pointer(atomic[0], type(held)) : value(atomic[0]),
                    scope(atomic[1]), semantics(atomic[2], strongest)};
  if (op == Op::OpAtomicCompareExchange) {
    operands.push_back(semantics(atomic[3], SemanticsMask::Acquire));
  }
  while (operands.size() < atomic.operands.size()) {
    operands.push_back(value_as(atomic[operands.size()], held));
  }
  if (op == Op::OpAtomicStore) return emit_like(atomic, operands);
  const Id old = emit(op, type(held), operands);
  return type(held) == type(atomic.type) ? old : emit(Op::OpBitcast, type(atomic.type), {old});
}

void SpirvWriter::write_barrier(const Instruction& barrier) {
  const std::size_t last = barrier.operands.size() - 1;
  Words operands = {scope(barrier[last - 1]),
                    semantics(barrier[last], SemanticsMask::AcquireRelease)};
  if (barrier.op == Op::OpControlBarrier) {
    operands.insert(operands.begin(), scope(barrier[0]));
  } else if (operands[1] == u32(0)) {
    return;
  }
  emit_statement(barrier.op, std::move(operands));
}

}  // namespace plait::shader
