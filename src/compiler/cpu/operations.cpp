// Leaving the planner fewer kinds of instruction, and only such as a C++ compiler can vectorise.
#include <map>
#include <tuple>

#include "base/error.hpp"
#include "compiler/cpu/program.hpp"

namespace plait::compiler::host {
namespace {

using spv::BuiltIn;

bool tells_groups_apart(const Form& form) {
  bool found = form.signature.whole_groups;
  for_each_instruction(form, [&](Id, const Instruction& instruction) {
    if (instruction.is(Intrinsic::built_in)) {
      const auto which = static_cast<BuiltIn>(form.literal_at(instruction[0]));
      found |= which != BuiltIn::GlobalInvocationId && which != BuiltIn::NumWorkgroups;
    }
    for (const Id operand : instruction.operands) {
      found |= form[operand].op == Op::OpVariable &&
               form.type_of(operand)->storage == shader::StorageClass::Workgroup;
    }
  });
  return found;
}

Id system_value(Builder& builder, BuiltIn which, Word axis = 0) {
  using enum spv::Op;
  Form& form = builder.form;
  const auto size = form.signature.group_size;
  const auto of = [&](BuiltIn other, Word along = 0) {
    return system_value(builder, other, along);
  };
  const auto with = [&](Op op, Id value, Word number) {
    return builder.binary(op, value, form.u32(number));
  };
  const auto from_own_lane = [&](Word bits) {
    if (axis != 0) return form.u32(0);
    return builder.binary(OpShiftLeftLogical, form.u32(bits),
                          of(BuiltIn::SubgroupLocalInvocationId));
  };
  const auto others = [&](Id lanes) { return axis != 0 ? lanes : with(OpBitwiseXor, lanes, ~0U); };
  switch (which) {
    case BuiltIn::WorkgroupId:
    case BuiltIn::NumWorkgroups:
      return builder.built_in(which, axis);
    case BuiltIn::WorkgroupSize:
      return form.u32(size.at(axis));
    case BuiltIn::LocalInvocationId:
      return size.at(axis) == 1 ? form.u32(0) : builder.built_in(which, axis);
    case BuiltIn::GlobalInvocationId: {
      const Id first = with(OpIMul, of(BuiltIn::WorkgroupId, axis), size.at(axis));
      return builder.binary(OpIAdd, first, of(BuiltIn::LocalInvocationId, axis));
    }
    case BuiltIn::LocalInvocationIndex: {
      Id index = form.u32(0);
      for (const Word along : {2, 1, 0}) {
        index = with(OpIMul, index, size.at(along));
        index = builder.binary(OpIAdd, index, of(BuiltIn::LocalInvocationId, along));
      }
      return index;
    }
    case BuiltIn::SubgroupSize:
      return form.u32(kSubgroupSize);
    case BuiltIn::NumSubgroups:
      return form.u32((size[0] * size[1] * size[2] - 1) / kSubgroupSize + 1);
    case BuiltIn::SubgroupId:
      return with(OpUDiv, of(BuiltIn::LocalInvocationIndex), kSubgroupSize);
    case BuiltIn::SubgroupLocalInvocationId:
      return with(OpUMod, of(BuiltIn::LocalInvocationIndex), kSubgroupSize);
    case BuiltIn::SubgroupEqMask:
      return from_own_lane(1);
    case BuiltIn::SubgroupGeMask:
      return from_own_lane(~0U);
    case BuiltIn::SubgroupGtMask:
      return from_own_lane(~1U);
    case BuiltIn::SubgroupLtMask:
      return others(from_own_lane(~0U));
    case BuiltIn::SubgroupLeMask:
      return others(from_own_lane(~1U));
    default:
      fail(Errc::unsupported, "the CPU has no system value {}", spv::BuiltInToString(which));
  }
}

// A load or a store of a vector, as one of each lane.
Id access_by_lanes(Builder& builder, const Instruction& access, const shader::Type* vector) {
  Form& form = builder.form;
  const bool loads = access.op == Op::OpLoad;
  Ids lanes;
  for (Word lane = 0; lane < vector->count; ++lane) {
    Instruction part = access;
    part.operands[0] = form.type_of(access[0]) == form.types.address
                           ? builder.step(access[0], form.u32(lane), vector->element->bytes())
                           : builder.chain(access[0], form.u32(lane));
    if (loads) {
      part.type = vector->element;
    } else {
      part.operands[1] = builder.extract(access[1], lane);
    }
    lanes.push_back(builder.emit(std::move(part)));
  }
  return loads ? builder.op(Op::OpCompositeConstruct, vector, std::move(lanes)) : 0;
}

Id clock_in_halves(Builder& builder, const Instruction& clock) {
  Form& form = builder.form;
  const Id ticks = builder.op(clock.op, form.types.u64, clock.operands);
  const Id high = builder.binary(Op::OpShiftRightLogical, ticks, form.u32(32));
  return builder.op(
      Op::OpCompositeConstruct, clock.type,
      {builder.convert(ticks, form.types.u32), builder.convert(high, form.types.u32)});
}

}  // namespace

void reduce_operations(Program& program) {
  Form& form = program.form;
  program.fused = !tells_groups_apart(form);
  rewrite(form, form.entry(), [&](Builder& builder, Id id, const Instruction& instruction) {
    const Op op = instruction.op;
    if (instruction.is(Intrinsic::built_in) && !program.fused) {
      return system_value(builder, static_cast<BuiltIn>(form.literal_at(instruction[0])),
                          form.literal_at(instruction[1]));
    }
    if (op == Op::OpCompositeExtract) {
      return builder.extract(instruction[0], form.literal_at(instruction[1]));
    }
    const shader::Type* type = op == Op::OpStore ? form.type_of(instruction[1]) : instruction.type;
    if (type == nullptr || type->lanes() == 1) return id;
    if (op == Op::OpReadClockKHR) return clock_in_halves(builder, instruction);
    return op == Op::OpLoad || op == Op::OpStore ? access_by_lanes(builder, instruction, type) : id;
  });
}

// A compiler does not move a load out of a branch, and one inside keeps a loop from vectorising.
void hoist_arguments(Program& program) {
  Form& form = program.form;
  Nodes start;
  Builder at_start(form, start);
  std::map<std::pair<const shader::Type*, Ids>, Id> hoisted;
  rewrite(form, form.entry(), [&](Builder&, Id id, const Instruction& instruction) {
    const bool fixed = instruction.is(Intrinsic::argument) && form.constant_at(instruction[1]);
    if (!fixed && !instruction.is(Intrinsic::buffer)) return id;
    Id& value = hoisted[{instruction.type, instruction.operands}];
    if (value != 0) return value;
    value = at_start.emit(instruction);

    const Word parameter = form.literal_at(instruction[0]);
    if (!fixed || parameter == shader::kHeader || program.rare) return value;
    const std::size_t rank = form.signature.parameters.at(parameter).rank;
    const std::uint64_t offset = form[instruction[1]].bits;
    const auto suppose = [&](std::set<Word>& parameters, Word usual) {
      parameters.insert(parameter);
      const Id general = build_hook(at_start, Hook::general, form.types.boolean);
      value = at_start.select(general, value, at_start.like(value, usual));
    };
    if (rank != 0 && offset == stride_offset(rank, rank - 1)) suppose(program.dense, 1);
    // Only checks read the high half of a count or of an extent.
    const bool is_size =
        rank == 0 ? offset == kCountOffset + 4
                  : offset > extent_offset(0) && offset < extent_offset(rank) && offset % 8 == 4;
    if (is_size && form.signature.parameters[parameter].access) suppose(program.modest, 0);
    return value;
  });
  program.body().insert(program.body().begin(), start.begin(), start.end());
}

}  // namespace plait::compiler::host
