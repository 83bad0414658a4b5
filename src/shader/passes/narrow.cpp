// An 8- or 16-bit integer becomes a u32 with zeros above it. An operation that heeds the sign
// extends it first, and one that can leave the range clears the upper bits afterwards.
#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "base/error.hpp"
#include "shader/builder.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {
namespace {

bool is_narrow(const Type* type) {
  return type != nullptr && type->scalar()->is_integer() && type->scalar()->bits < 32;
}

bool heeds_sign(const Instruction& instruction, std::size_t operand, const Type* type) {
  switch (instruction.op) {
    case Op::OpSDiv:
    case Op::OpSLessThan:
    case Op::OpSLessThanEqual:
    case Op::OpSGreaterThan:
    case Op::OpSGreaterThanEqual:
    case Op::OpSConvert:
    case Op::OpConvertSToF:
      return true;
    case Op::OpShiftRightArithmetic:
      return operand == 0;
    default:
      return instruction.is(GLSLstd450SAbs) || instruction.is(GLSLstd450SMin) ||
             instruction.is(GLSLstd450SMax) || (instruction.is(Intrinsic::step) && type->is_signed);
  }
}

bool keeps_upper_zeros(const Instruction& instruction) {
  constexpr std::array kOps = {
      Op::OpLoad, Op::OpSelect,     Op::OpFunctionCall, Op::OpUDiv,       Op::OpShiftRightLogical,
      Op::OpUMod, Op::OpBitwiseAnd, Op::OpBitwiseOr,    Op::OpBitwiseXor, Op::OpCompositeExtract};
  return !instruction.type->is_scalar() || std::ranges::find(kOps, instruction.op) != kOps.end() ||
         instruction.is(GLSLstd450UMin) || instruction.is(GLSLstd450UMax);
}

class NarrowIntegers {
 public:
  explicit NarrowIntegers(Form& form) : form_(form), u32_(form.types.u32) {}

  void run() {
    // The types of operands must be noted before any is replaced.
    for_each_instruction(form_, [&](Id id, const Instruction& instruction) {
      std::vector<const Type*> types;
      types.reserve(instruction.operands.size());
      for (const Id operand : instruction.operands) types.push_back(form_.type_of(operand));
      if (is_narrow(instruction.type) || std::ranges::any_of(types, is_narrow)) {
        operand_types_[id] = std::move(types);
      }
    });
    if (operand_types_.empty()) return;

    for (Id id = 1, bound = form_.id_bound(); id < bound; ++id) {
      Instruction& entry = form_[id];
      if (entry.op != Op::OpVariable && entry.op != Op::OpConstantComposite &&
          entry.op != Op::OpFunctionParameter && entry.op != Op::OpAccessChain &&
          entry.op != Op::OpUndef) {
        continue;
      }
      entry.type = widened(entry.type);
      for (Id& operand : entry.operands) operand = widened_constant(operand);
    }
    rewrite(form_, [&](Builder& builder, Id id, Instruction& instruction) {
      return operand_types_.contains(id) ? replace(builder, id, instruction) : id;
    });
    for (Function& function : form_.functions) function.result = widened_constant(function.result);
  }

 private:
  const Type* widened(const Type* type) {
    switch (type->kind) {
      case Type::Kind::vector:
        return form_.types.vector(widened(type->element), type->count);
      case Type::Kind::array:
      case Type::Kind::pointer: {
        // Those of device memory may be recursive, and are no longer in use.
        if (type->stride != 0 || type->storage == StorageClass::PhysicalStorageBuffer) return type;
        Type same = *type;
        same.element = widened(type->element);
        return form_.types.intern(std::move(same));
      }
      default:
        return is_narrow(type) ? u32_ : type;
    }
  }

  Id widened_constant(Id id) {
    const auto bits = form_.constant_at(id);
    return bits && is_narrow(form_.type_of(id)) ? form_.constant(u32_, *bits) : id;
  }

  Id resize(Builder& builder, Id value, const Type* type) {
    return form_.type_of(value) == type ? value : builder.op(Op::OpUConvert, type, {value});
  }

  Id clear_upper(Builder& builder, Id value, Word bits) {
    return builder.binary(Op::OpBitwiseAnd, value, form_.u32((1U << bits) - 1));
  }

  Id extend_sign(Builder& builder, Id value, Word bits) {
    const Id spare = form_.u32(32 - bits);
    return builder.binary(Op::OpShiftRightArithmetic,
                          builder.binary(Op::OpShiftLeftLogical, value, spare), spare);
  }

  // It exchanges values with something outside the code, which fixes their width.
  bool is_boundary(const Instruction& instruction, const std::vector<const Type*>& types) const {
    const auto is_opaque = [](const Type* type) {
      return type != nullptr && type->kind == Type::Kind::opaque;
    };
    if (instruction.op == Op::OpLoad || instruction.op == Op::OpStore) {
      return types[0] == form_.types.address;
    }
    if (instruction.op == Op::OpBitcast)
      return !is_narrow(instruction.type) || !is_narrow(types[0]);
    if (instruction.op == OpIntrinsic) return !instruction.is(Intrinsic::step);
    return is_opaque(instruction.type) || std::ranges::any_of(types, is_opaque);
  }

  // From one type to the other, lane by lane.
  Id resize_lanes(Builder& builder, Id value, const Type* type) {
    if (type->is_scalar()) return resize(builder, value, type);
    Ids lanes;
    for (Word lane = 0; lane < type->count; ++lane) {
      lanes.push_back(resize(builder, builder.extract(value, lane), type->element));
    }
    return builder.op(Op::OpCompositeConstruct, type, std::move(lanes));
  }

  Id replace(Builder& builder, Id id, Instruction instruction) {
    const std::vector<const Type*>& types = operand_types_.at(id);
    const Type* result = instruction.type;
    if (is_atomic(instruction.op)) {
      fail(Errc::unsupported, "this device has no atomic operations on 8- or 16-bit integers");
    }
    for (Id& operand : instruction.operands) operand = widened_constant(operand);
    if (is_boundary(instruction, types)) {
      for (std::size_t at = 0; at < types.size(); ++at) {
        if (!is_narrow(types[at])) continue;
        instruction.operands[at] = resize_lanes(builder, instruction[at], types[at]);
      }
      const Id value = builder.emit(std::move(instruction));
      if (result == nullptr) return 0;
      return is_narrow(result) ? resize_lanes(builder, value, widened(result)) : value;
    }
    if (result != nullptr) instruction.type = widened(result);
    const Op op = instruction.op;
    if (op == Op::OpBitcast) return instruction[0];
    // At the top of a word the integers have their order, and the identities their values.
    if (op == Op::OpGroupNonUniformSMin || op == Op::OpGroupNonUniformSMax) {
      const Id spare = form_.u32(32 - result->bits);
      instruction.operands[2] = builder.binary(Op::OpShiftLeftLogical, instruction[2], spare);
      return builder.binary(Op::OpShiftRightLogical, builder.emit(std::move(instruction)), spare);
    }
    for (std::size_t at = 0; at < types.size(); ++at) {
      if (!is_narrow(types[at]) || !heeds_sign(instruction, at, types[at])) continue;
      instruction.operands[at] =
          builder.bitcast(extend_sign(builder, instruction[at], types[at]->bits), form_.types.i32);
    }
    const bool clean = !is_narrow(result) || keeps_upper_zeros(instruction);
    if ((op == Op::OpUConvert || op == Op::OpSConvert) &&
        instruction.type->bits == form_.type_of(instruction[0])->bits) {
      instruction.op = Op::OpBitcast;
    }
    const Id value = builder.emit(std::move(instruction));
    if (result == nullptr) return 0;
    return clean ? value : clear_upper(builder, value, result->bits);
  }

  Form& form_;
  const Type* u32_;
  std::map<Id, std::vector<const Type*>> operand_types_;  // Where a narrow integer is involved.
};

}  // namespace

void widen_narrow_integers(Form& form) { NarrowIntegers(form).run(); }

}  // namespace plait::shader
