#include <unordered_map>

#include "shader/builder.hpp"
#include "shader/foreign/steps.hpp"

namespace plait::shader::foreign {
namespace {

using enum spv::Op;

void expand_decoration_groups(Code& code) {
  std::unordered_map<Id, std::vector<Words>> decorations;
  Code expanded;
  for (ParsedInstruction& one : code) {
    if (one.op == OpDecorate) decorations[one[0]].push_back(one.operands);
    if (one.op != OpGroupDecorate && one.op != OpGroupMemberDecorate) {
      expanded.push_back(std::move(one));
      continue;
    }
    const bool members = one.op == OpGroupMemberDecorate;
    for (std::size_t at = 1; at < one.operands.size(); at += members ? 2 : 1) {
      for (Words operands : decorations[one[0]]) {
        operands[0] = one[at];
        if (members) operands.insert(operands.begin() + 1, one[at + 1]);
        expanded.push_back({.op = members ? OpMemberDecorate : OpDecorate, .operands = operands});
      }
    }
  }
  code = std::move(expanded);
}

// The printer writes for GLSL's memory model, where only a coherent access is seen by other groups.
void make_shared_access_coherent(ParsedInstruction& access) {
  const std::size_t mask = access.op == OpLoad ? 1 : 2;
  if (access.operands.size() > mask &&
      (access[mask] & word(spv::MemoryAccessMask::NonPrivatePointer)) != 0) {
    access.operands[mask] |= word(spv::MemoryAccessMask::Volatile);
  }
}

Id as_signed(Builder& b, Id integer) {
  const Word bits = b.form.type_of(integer)->bits;
  return b.convert(b.bitcast(integer, b.form.types.integer(bits, true)),
                   b.form.types.integer(std::max(bits, 32U), true));
}

Id pointer_difference(Builder& b, const Instruction& one) {
  const Type* pointer = b.form.type_of(one[0]);
  if (pointer->storage == StorageClass::Workgroup) {
    fail(Errc::unsupported, "its SPIR-V subtracts pointers to group memory");
  }
  const Type* wide = b.form.types.integer(64, true);
  const auto address = [&](Id id) { return b.op(OpConvertPtrToU, b.form.types.u64, {id}); };
  const Id first = address(one[0]), second = address(one[1]);
  const Id bytes = b.op(OpISub, wide, {first, second});
  return b.convert(b.binary(OpSDiv, bytes, b.like(bytes, pointer->stride)), one.type);
}

Id spell_out(Builder& b, Id id, Instruction& one) {
  if (one.op == OpFOrdNotEqual) {
    const Id less = b.op(OpFOrdLessThan, one.type, one.operands);
    return b.binary(OpLogicalOr, less, b.op(OpFOrdGreaterThan, one.type, one.operands));
  }
  if (one.is(GLSLstd450SAbs) && !one.type->scalar()->is_signed) {
    one.math = GLSLstd450SMax;
    one.operands.push_back(b.op(OpSNegate, one.type, {one[0]}));
  }
  if (one.op == OpPtrAccessChain) one.operands[1] = as_signed(b, one[1]);
  return one.op == OpPtrDiff ? pointer_difference(b, one) : id;
}

void zero_with_all_threads(Builder& b, Id variable) {
  Form& form = b.form;
  const Type* held = form.type_of(variable)->element;
  const bool is_array = held->kind == Type::Kind::array;
  const Type* part = is_array ? held->element : held;
  const Id zero =
      part->is_scalar() ? form.constant(part, 0) : form.add({.op = OpConstantNull, .type = part});
  const auto [x, y, z] = form.signature.group_size;
  const Word count = is_array ? held->count : 1, threads = x * y * z;
  b.repeat((count - 1) / threads + 1, [&](Builder& turn, Id round) {
    const Id first = turn.binary(OpIMul, round, form.u32(threads));
    const Id index = turn.binary(OpIAdd, first, turn.built_in(spv::BuiltIn::LocalInvocationIndex));
    turn.branch(turn.compare(OpULessThan, index, form.u32(count)), [&](Builder& inside) {
      inside.store(is_array ? inside.chain(variable, index) : variable, zero);
    });
  });
}

// Vulkan lets group memory have an initial value only if that is zero.
void zero_group_memory(Form& form) {
  Nodes& body = form.entry().body;
  Nodes start;
  Builder b(form, start);
  for (const Id variable : variables_in(form, body)) {
    Instruction& made = form[variable];
    if (made.type->storage != StorageClass::Workgroup || made.operands.empty()) continue;
    made.operands.clear();
    zero_with_all_threads(b, variable);
  }
  if (start.empty()) return;
  using enum spv::MemorySemanticsMask;
  const Id group = form.u32(word(spv::Scope::Workgroup));
  b.op(OpControlBarrier, nullptr, {group, group, form.u32(word(AcquireRelease | WorkgroupMemory))});
  body.insert(body.begin(), start.begin(), start.end());
}

}  // namespace

void normalise_code(Code& code) {
  expand_decoration_groups(code);
  std::erase_if(code, [](const auto& one) { return one.op == OpExtInstWithForwardRefsKHR; });
  for (ParsedInstruction& one : code) {
    if (one.op == OpLoad || one.op == OpStore) make_shared_access_coherent(one);
    if (one.op == OpDecorate && one[1] == word(spv::Decoration::FPRoundingMode) &&
        one[2] != word(spv::FPRoundingMode::RTE)) {
      fail(Errc::unsupported,
           "its SPIR-V has a conversion that does not round to nearest; use the execution mode "
           "RoundingModeRTZ");
    }
  }
}

void normalise_form(Form& form) {
  rewrite(form, spell_out);
  zero_group_memory(form);
}

}  // namespace plait::shader::foreign
