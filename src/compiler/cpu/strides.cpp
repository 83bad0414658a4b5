#include "compiler/cpu/strides.hpp"

#include <map>
#include <optional>

namespace plait::compiler::host {
namespace {

constexpr std::int64_t kLongestStep = 64;

// Looks through a choice between the two versions of the kernel.
Id in_usual_version(const Form& form, Id value) {
  const Instruction& made = form[value];
  return made.op == Op::OpSelect && hook_of(form, form[made[0]]) == Hook::general ? made[2] : value;
}

bool is_wide_integer(const shader::Type* type) {
  return type != nullptr && type->is_integer() && type->bits >= 32;
}

// Nothing unless the instruction is linear in its operands.
std::optional<std::int64_t> step_of(const Form& form, const Instruction& instruction,
                                    const std::vector<Stride>& strides) {
  if (is_position_in_row(form, instruction)) return 1;
  if (!is_wide_integer(instruction.type)) return std::nullopt;
  const auto step = [&](std::size_t operand) { return strides[instruction[operand]].step; };
  const auto number = [&](std::size_t operand) {
    return form.constant_at(in_usual_version(form, instruction[operand]));
  };
  switch (instruction.op) {
    case Op::OpIAdd:
      return step(0) + step(1);
    case Op::OpISub:
      return step(0) - step(1);
    case Op::OpSNegate:
      return -step(0);
    case Op::OpUConvert:
    case Op::OpSConvert:
    case Op::OpBitcast:
      return step(0);
    case Op::OpIMul:
      if (const auto factor = number(1)) return step(0) * static_cast<std::int32_t>(*factor);
      if (const auto factor = number(0)) return step(1) * static_cast<std::int32_t>(*factor);
      return std::nullopt;
    case Op::OpShiftLeftLogical:
      if (const auto count = number(1); count && *count < 32) return step(0) * (1LL << *count);
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

// A 32-bit index may wrap from one lane to the next, so a compiler cannot load a row of lanes as
// one vector. But where it equals `origin + step * n` modulo 2^32, the origin can be widened once
// for the row. One that is just below 2^32 is taken to be negative. That is right for any index
// that is inside its array, unless the array has that many elements: then the general version runs.
class Widener {
 public:
  explicit Widener(Program& program)
      : program_(program), form_(program.form), strides_(find_strides(program)) {}

  void run() {
    Nodes unused;
    Builder idle(form_, unused);
    for_each_instruction(form_, program_.body(), [&](Id id, const Instruction&) {
      replace_indices(idle, form_[id], [&](Id index, std::optional<Word>) {
        need_origin(index);
        return index;
      });
    });
    rewrite(form_, form_.entry(), [&](Builder& builder, Id id, Instruction& instruction) {
      if (origins_.contains(id)) origins_[id] = origin_of(builder, instruction);
      replace_indices(builder, instruction, [&](Id index, std::optional<Word> buffer) {
        return widened(builder, index, buffer);
      });
      return id;
    });
  }

 private:
  // It gets an index that steps, and the parameter whose extent bounds it, if that is no constant.
  using Change = std::function<Id(Id index, std::optional<Word> buffer)>;

  void replace_indices(Builder& builder, Instruction& instruction, const Change& change) const {
    const bool steps = instruction.is(Intrinsic::step);
    if (!steps && instruction.op != Op::OpAccessChain) return;
    Id& index = instruction.operands.at(1);
    const Word count = steps ? form_.literal_at(instruction[3]) : 1;
    if (count != shader::kElements) {
      if (count != 0 && count <= kLargestModestExtent && gains(index)) index = change(index, {});
      return;
    }
    const Instruction& base = form_[instruction[0]];
    if (!base.is(Intrinsic::buffer)) return;
    const Word buffer = form_.literal_at(base[0]);
    const Parameter& parameter = form_.signature.parameters.at(buffer);
    if (parameter.rank != 0) {
      index = replace_in_offset(builder, index, buffer, change);
    } else if (!parameter.any_view && gains(index)) {
      index = change(index, buffer);
    }
  }

  // The offset of a tensor's element is the sum of each index times its stride.
  Id replace_in_offset(Builder& builder, Id offset, Word tensor, const Change& change) const {
    const Instruction& made = form_[offset];
    Ids operands = made.operands;
    if (made.op == Op::OpIAdd || made.op == Op::OpBitcast) {
      for (Id& term : operands) term = replace_in_offset(builder, term, tensor, change);
    } else if (made.op == Op::OpIMul) {
      const std::size_t index = is_stride_of(tensor, form_[made[0]]) ? 1 : 0;
      if (is_stride_of(tensor, form_[made[1 - index]]) && gains(made[index])) {
        operands[index] = change(made[index], tensor);
      }
    }
    return operands == made.operands ? offset : builder.op(made.op, made.type, std::move(operands));
  }

  bool is_stride_of(Word tensor, const Instruction& value) const {
    const std::size_t rank = form_.signature.parameters[tensor].rank;
    return value.is(Intrinsic::argument) && form_.literal_at(value[0]) == tensor &&
           value.type->bits == 64 && form_.constant_at(value[1]) >= stride_offset(rank, 0);
  }

  // A compiler can follow the counter of the loop over lanes by itself.
  bool gains(Id index) const {
    Id source = index;
    while (form_[source].op == Op::OpUConvert ||
           (form_[source].op == Op::OpBitcast && form_.type_of(source)->bits == 64)) {
      source = form_[source][0];
    }
    return strides_[index].step != 0 && !is_position_in_row(form_, form_[source]);
  }

  void need_origin(Id index) {
    for (Ids todo = {index}; !todo.empty();) {
      const Id value = todo.back();
      todo.pop_back();
      if (strides_[value].step == 0 || !origins_.emplace(value, 0).second) continue;
      todo.insert(todo.end(), form_[value].operands.begin(), form_[value].operands.end());
    }
  }

  Id origin_of(Builder& builder, Instruction value) const {
    if (is_position_in_row(form_, value)) return build_hook(builder, Hook::row_start, value.type);
    for (Id& operand : value.operands) {
      if (origins_.contains(operand)) operand = origins_.at(operand);
    }
    return builder.emit(std::move(value));
  }

  Id widened(Builder& builder, Id index, std::optional<Word> buffer) {
    using enum spv::Op;
    const shader::Types& types = form_.types;
    const auto wide = [&](Id value) { return builder.convert(value, types.u64); };
    const Id position = wide(builder.built_in(program_.fused ? spv::BuiltIn::GlobalInvocationId
                                                             : spv::BuiltIn::LocalInvocationId));
    const Id lane =
        builder.binary(OpISub, position, wide(build_hook(builder, Hook::row_start, types.u32)));
    const Id along = builder.binary(OpIMul, lane, form_.constant(types.u64, strides_[index].step));

    const Id margin = form_.u32(kRowMargin);
    Id origin = builder.binary(OpIAdd, builder.convert(origins_.at(index), types.u32), margin);
    origin = builder.binary(OpISub, wide(origin), wide(margin));
    const Id result = builder.binary(OpIAdd, origin, along);
    if (!buffer) return result;
    program_.modest.insert(*buffer);
    const Id general = build_hook(builder, Hook::general, types.boolean);
    return builder.select(general, wide(index), result);
  }

  Program& program_;
  Form& form_;
  const std::vector<Stride> strides_;
  std::map<Id, Id> origins_;
};

}  // namespace

std::vector<Stride> find_strides(const Program& program) {
  const Form& form = program.form;
  std::vector<Stride> strides(form.id_bound());
  for (Id id = 1; id < program.residences.size(); ++id) {
    strides[id].scattered = form[id].op == Op::OpVariable && program.residences[id].varying;
  }
  for_each_instruction(form, program.body(), [&](Id id, const Instruction& instruction) {
    Stride& stride = strides[id];
    if (const Id usual = in_usual_version(form, id); usual != id) {
      stride = strides[usual];
      return;
    }
    bool steps = false;
    stride.scattered =
        shader::is_atomic(instruction.op) || hook_of(form, instruction) == Hook::result;
    for (const Id operand : instruction.operands) {
      steps |= strides[operand].step != 0;
      stride.scattered |= strides[operand].scattered;
    }
    if (instruction.is(Intrinsic::step) || instruction.op == Op::OpAccessChain) {
      stride.step = steps ? 1 : 0;
    } else if (const auto step = step_of(form, instruction, strides);
               step && std::abs(*step) <= kLongestStep) {
      stride.step = *step;
    } else {
      stride.scattered |= steps;
    }
  });
  return strides;
}

void widen_indices(Program& program) { Widener(program).run(); }

}  // namespace plait::compiler::host
