#include "backends/vulkan/spirv/unfiltered.hpp"

#include <algorithm>
#include <unordered_map>

#include "backends/vulkan/spirv/emitter.hpp"

namespace plait::vulkan::spirv {
namespace {

bool samples_integers(const Module& module, const Instruction& type) {
  if (type.op != Op::OpTypeSampledImage) return false;
  return module.at(module.at(type[1])[1]).op == Op::OpTypeInt;
}

/// Rewrites one function. Behind each parameter that is a sampler comes another, for its twin.
class TwinWriter : Emitter {
 public:
  explicit TwinWriter(Module& module) : Emitter(module), module_(module) {}

  Instructions rewrite(const Instructions& function) && {
    Words signature = {function.at(0).type()};
    for (const Instruction& instruction : function) {
      const Op op = instruction.op;
      if (op == Op::OpLoad || op == Op::OpCopyObject || instruction.is_access_chain()) {
        definitions_[instruction.result()] = &instruction;
      }
      statement(op, operands_of(instruction));
      if (op != Op::OpFunctionParameter) continue;
      signature.push_back(instruction.type());
      if (!is_sampler(instruction.result())) continue;
      signature.push_back(instruction.type());
      twins_[instruction.result()] = value(op, instruction.type(), {});
    }
    if (!twins_.empty())
      code[0].operands.at(3) = module_.declare_type(Op::OpTypeFunction, signature);
    return std::move(code);
  }

 private:
  bool is_sampler(Id id) const { return module_.at(module_.type_of(id)).op == Op::OpTypeSampler; }

  Words operands_of(const Instruction& instruction) {
    Words operands = instruction.operands;
    if (instruction.op == Op::OpSampledImage &&
        samples_integers(module_, module_.at(instruction.type()))) {
      operands.at(3) = twin_of(instruction[3]);
    } else if (instruction.op == Op::OpFunctionCall) {
      operands.resize(3);
      for (std::size_t at = 3; at < instruction.operands.size(); ++at) {
        operands.push_back(instruction[at]);
        if (is_sampler(instruction[at])) operands.push_back(twin_of(instruction[at]));
      }
    }
    return operands;
  }

  /// The sampler itself, if it comes neither from the array nor from a parameter.
  Id twin_of(Id sampler) {
    bool divergent = false;
    for (Id source = sampler;; source = (*definitions_.at(source))[2]) {
      if (twins_.contains(source)) return twins_.at(source);
      if (!definitions_.contains(source)) return sampler;
      divergent |= module_.decoration(source, Decoration::NonUniform).has_value();
      const Instruction& made = *definitions_.at(source);
      if (made.is_access_chain()) return load_twin(made, divergent);
    }
  }

  Id load_twin(const Instruction& element, bool divergent) {
    const Id index =
        value(Op::OpBitwiseOr, module_.type_of(element[3]), {element[3], constant32(1)});
    const Id place = value(Op::OpAccessChain, element.type(), {element[2], index});
    const Id twin = value(Op::OpLoad, module_.pointee(element.type()), {place});
    for (const Id id : {index, place, twin}) {
      if (divergent) module_.decorate(id, Decoration::NonUniform);
    }
    return twin;
  }

  Module& module_;
  std::unordered_map<Id, const Instruction*> definitions_;
  std::unordered_map<Id, Id> twins_;  ///< Of parameters.
};

}  // namespace

void sample_integers_unfiltered(Module& module) {
  const auto needs_twins = [&](const Instruction& type) { return samples_integers(module, type); };
  if (std::none_of(module.globals.begin(), module.globals.end(), needs_twins)) return;
  for (Instructions& function : module.functions) function = TwinWriter(module).rewrite(function);
}

}  // namespace plait::vulkan::spirv
