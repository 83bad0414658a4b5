#include "shader/passes/parameters.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "shader/limits.hpp"

namespace plait::shader {
namespace {

constexpr Word kPointerBytes = sizeof(std::uint64_t);

Word pointer_bytes(const Binding& binding) {
  return binding.parameter.access && binding.resource.set == Slot::kNone ? kPointerBytes : 0;
}

std::uint64_t data_bytes(const Binding& binding) {
  const Parameter& parameter = binding.parameter;
  if (!parameter.access) return parameter.size;
  return pointer_bytes(binding) + 2 * parameter.rank * sizeof(std::int64_t);
}

[[noreturn]] void fail_unknown() {
  fail(Errc::unsupported, "it uses a parameter that Slang's reflection does not show");
}

bool names_parameter(const Form& form, const Instruction& instruction) {
  if (instruction.is(Intrinsic::argument)) return form.literal_at(instruction[0]) != kHeader;
  return instruction.is(Intrinsic::buffer) || instruction.is(Intrinsic::object);
}

}  // namespace

Word Parameters::of_descriptor(Slot slot, Word element) const {
  for (Word index = 0; index < bindings_.size(); ++index) {
    if (bindings_[index].resource == slot && bindings_[index].element == element) return index;
  }
  fail_unknown();
}

std::optional<Word> Parameters::find_data(Slot block, Word offset) const {
  for (Word index = 0; index < bindings_.size(); ++index) {
    const Binding& one = bindings_[index];
    if (one.block == block && offset >= one.offset && offset - one.offset < data_bytes(one)) {
      return index;
    }
  }
  return std::nullopt;
}

Word Parameters::of_data(Slot block, Word offset) const {
  const auto found = find_data(block, offset);
  if (!found) fail_unknown();
  return *found;
}

bool Parameters::is_one(Slot block, Word offset, std::uint64_t bytes) const {
  const auto first = find_data(block, offset);
  return first && offset - bindings_[*first].offset >= pointer_bytes(bindings_[*first]) &&
         offset + bytes <= bindings_[*first].offset + data_bytes(bindings_[*first]);
}

Id Parameters::read(Builder& builder, const Type* type, Slot block, Word offset, Id more) const {
  Form& form = builder.form;
  if (block.set == Slot::kArguments && offset < sizeof(hal::GridHeader)) {
    return builder.argument(type, kHeader, offset);
  }
  const Word index = of_data(block, offset);
  const Binding& binding = bindings_[index];
  offset -= binding.offset;
  if (offset < pointer_bytes(binding)) {
    const Id address =
        builder.intrinsic(Intrinsic::buffer, form.types.address, {form.literal(index)});
    return type == form.types.address ? address : builder.op(Op::OpConvertPtrToU, type, {address});
  }
  if (binding.parameter.access) offset += sizeof(hal::BufferArgument) - pointer_bytes(binding);
  const Id at = more != 0 ? builder.binary(Op::OpIAdd, more, form.u32(offset)) : form.u32(offset);
  const bool address = type == form.types.address;
  const Id value = builder.intrinsic(Intrinsic::argument, address ? form.types.u64 : type,
                                     {form.literal(index), at});
  return address ? builder.op(Op::OpConvertUToPtr, type, {value}) : value;
}

void Parameters::require_alignment(Word index, Word bytes) {
  bindings_.at(index).alignment = std::max(bindings_.at(index).alignment, bytes);
}

void Parameters::finish(Form& form) const {
  std::set<std::string> reached = {""};
  for_each_instruction(form, [&](Id, const Instruction& one) {
    if (names_parameter(form, one)) reached.insert(bindings_.at(form.literal_at(one[0])).global);
  });
  hal::Signature& signature = form.signature;
  Words numbers, alignments;
  for (const Binding& binding : bindings_) {
    numbers.push_back(word(signature.parameters.size()));
    if (!reached.contains(binding.global)) continue;
    signature.parameters.push_back(binding.parameter);
    alignments.push_back(binding.alignment);
  }
  check_limits(signature);
  hal::lay_out(signature);
  for (std::size_t index = 0; index < alignments.size(); ++index) {
    const Parameter& parameter = signature.parameters[index];
    if (parameter.access && parameter.object == ObjectKind::none && !parameter.any_view) {
      signature.placements[index].alignment = alignments[index];
    }
  }
  for_each_instruction(form, [&](Id id, const Instruction& one) {
    if (names_parameter(form, one))
      form[id].operands[0] = form.literal(numbers[form.literal_at(one[0])]);
  });
}

}  // namespace plait::shader
