#include "shader/spirv/read.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "shader/spirv/declarations.hpp"
#include "shader/spirv/structure.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;
using Code = std::span<const ParsedInstruction>;
using FunctionIndices = std::unordered_map<Id, Word>;

// Ids that this class takes are those of the SPIR-V, and those that it returns are the form's.
class FunctionReader {
 public:
  FunctionReader(Form& form, Declarations& declared, const FunctionIndices& functions)
      : form_(form), declared_(declared), functions_(functions) {}

  void read(Code code, Function& function) {
    function.name = declared_.text_of(code.front().result);
    name_results(code, function);
    std::size_t block = 0;
    for (const ParsedInstruction& instruction : code.subspan(1)) {
      if (instruction.op == OpLabel) {
        block = labels_.at(label_ = instruction.result);
      } else if (block != 0 && !read_control(instruction, blocks_[block])) {
        read_instruction(instruction, blocks_[block].code);
      }
    }
    Builder end(form_, blocks_.back().code);
    if (const Type* type = declared_.type(code.front().type)) {
      function.result = result_variable_ != 0 ? end.load(result_variable_)
                        : result_ != 0        ? result_
                                              : declared_.zero(type);
    }
    structure_control_flow(form_, std::move(blocks_), function);
  }

 private:
  // A phi or a branch may name what comes later. The first block is for constants that have to be
  // computed, and the last is where the function returns.
  void name_results(Code code, Function& function) {
    blocks_.push_back({.edges = {{1}}});
    Id label = 0;
    int returns = 0;
    for (const ParsedInstruction& instruction : code.subspan(1)) {
      const Id id = instruction.result;
      if (instruction.op == OpLabel) {
        labels_[label = id] = blocks_.size();
        blocks_.emplace_back();
      } else if (instruction.op == OpUndef) {
        values_[id] = declared_.zero(declared_.type(instruction.type));
      } else if (id != 0) {
        values_[id] = form_.add({.op = instruction.op, .type = declared_.type(instruction.type)});
      }
      if (instruction.op == OpFunctionParameter) function.parameters.push_back(values_[id]);
      if (instruction.op == OpPhi) {
        phis_[label].push_back(&instruction);
        phi_variables_[id] = form_.variable(declared_.type(instruction.type));
      }
      returns += instruction.op == OpReturnValue;
    }
    if (labels_.empty()) fail(Errc::unsupported, "the function '{}' has no body", function.name);
    if (returns > 1) result_variable_ = form_.variable(declared_.type(code.front().type));
    blocks_.emplace_back();
  }

  Id value(Id id) {
    Builder start(form_, blocks_.front().code);
    return declared_.value(id, start, values_);
  }

  BasicBlock::Edge edge(Id target) {
    BasicBlock::Edge result = {labels_.at(target)};
    Builder copies(form_, result.copies);
    for (const ParsedInstruction* phi : phis_[target]) {
      for (std::size_t at = 0; at < phi->operands.size(); at += 2) {
        if ((*phi)[at + 1] == label_) copies.store(phi_variables_[phi->result], value((*phi)[at]));
      }
    }
    return result;
  }

  bool read_control(const ParsedInstruction& instruction, BasicBlock& block) {
    switch (instruction.op) {
      case OpLoopMerge:
        block.continue_target = labels_.at(instruction[1]);
        if ((instruction[2] & word(spv::LoopControlMask::Unroll)) != 0) {
          block.unroll = Node::Unroll::always;
        } else if ((instruction[2] & word(spv::LoopControlMask::DontUnroll)) != 0) {
          block.unroll = Node::Unroll::never;
        }
        [[fallthrough]];
      case OpSelectionMerge:
        block.merge = labels_.at(instruction[0]);
        return true;
      case OpBranch:
        block.edges = {edge(instruction[0])};
        return true;
      case OpBranchConditional:
        block.end = {.kind = Node::Kind::branch, .value = value(instruction[0])};
        block.edges = {edge(instruction[1])};
        if (instruction[2] != instruction[1]) block.edges.push_back(edge(instruction[2]));
        return true;
      case OpSwitch:
        read_switch(instruction, block);
        return true;
      case OpReturnValue:
        result_ = value(instruction[0]);
        if (result_variable_ != 0) Builder(form_, block.code).store(result_variable_, result_);
        [[fallthrough]];
      case OpReturn:
      case OpUnreachable:
        block.edges = {{blocks_.size() - 1}};
        return true;
      case OpKill:
      case OpTerminateInvocation:
      case OpIgnoreIntersectionKHR:
      case OpTerminateRayKHR:
        block.edges = {{blocks_.size() - 1}};
        return false;
      default:
        return false;
    }
  }

  void read_switch(const ParsedInstruction& instruction, BasicBlock& block) {
    block.end = {.kind = Node::Kind::choice, .value = value(instruction[0])};
    const Type* type = form_.type_of(block.end.value);
    std::unordered_map<Id, std::size_t> arms;
    const std::size_t words = type->bits == 64 ? 2 : 1;
    for (std::size_t at = 2; at < instruction.operands.size(); at += words + 1) {
      const Id target = instruction[at + words];
      if (target == instruction[1]) continue;
      const auto [arm, is_new] = arms.try_emplace(target, arms.size());
      if (is_new) {
        block.edges.push_back(edge(target));
        block.end.cases.emplace_back();
      }
      const std::uint64_t high = words == 2 ? instruction[at + 1] : 0;
      block.end.cases[arm->second].push_back(
          form_[form_.constant(type, high << 32 | instruction[at])].bits);
    }
    block.edges.push_back(edge(instruction[1]));
  }

  void add_operands(const ParsedInstruction& from, std::size_t first, std::size_t end,
                    Instruction& to) {
    for (std::size_t at = first; at < end; ++at) {
      to.operands.push_back(from.is_id.at(at) ? value(from[at]) : form_.literal(from[at]));
    }
  }

  void read_access(const ParsedInstruction& from, std::size_t operands, Instruction& to) {
    using Mask = spv::MemoryAccessMask;
    add_operands(from, 0, operands, to);
    const Word mask = from.operands.size() > operands ? from[operands] : 0;
    if ((mask & word(Mask::Aligned)) != 0) to.alignment = from[operands + 1];
    to.coherent =
        (mask & word(Mask::Volatile | Mask::MakePointerAvailable | Mask::MakePointerVisible)) != 0;
  }

  // Under Vulkan's memory model a coherent texture is marked at each access. The scope comes last.
  void read_texel_access(const ParsedInstruction& from, std::size_t operands, Instruction& to) {
    using Mask = spv::ImageOperandsMask;
    constexpr Word kPublishes = word(Mask::MakeTexelAvailable | Mask::MakeTexelVisible);
    const Word mask = from.operands.size() > operands ? from[operands] : 0;
    to.coherent = (mask & kPublishes) != 0;
    add_operands(from, 0, from.operands.size() - (to.coherent ? 1 : 0), to);
    if (!to.coherent) return;
    to.operands[operands] = form_.literal(mask & ~(kPublishes | word(Mask::NonPrivateTexel)));
  }

  // For a bit_cast of a matrix of floats, Slang takes every element from the first row, by an index
  // that runs on past that row's end.
  void carry_into_next_rows(Instruction& extract, Builder& builder) {
    const Instruction row = form_[extract.operands[0]];
    if (row.op != OpCompositeExtract || row.operands.size() != 2 ||
        form_[row.operands[0]].type->kind != Type::Kind::matrix) {
      return;
    }
    const Word index = form_.literal_at(extract.operands[1]), lanes = row.type->count;
    if (index < lanes) return;
    const Word right_row = form_.literal_at(row.operands[1]) + index / lanes;
    extract.operands = {builder.extract(row.operands[0], right_row), form_.literal(index % lanes)};
  }

  /// Returns false for debug information.
  bool read_extended(const ParsedInstruction& from, Instruction& to) {
    const std::string set = declared_.text_of(from[0]);
    if (set == "GLSL.std.450") {
      to.math = static_cast<GLSLstd450>(from[1]);
      add_operands(from, 2, from.operands.size(), to);
    } else if (set == "NonSemantic.DebugPrintf") {
      to = {.op = OpIntrinsic,
            .operands = {form_.string(declared_.text_of(from[2]))},
            .intrinsic = Intrinsic::print};
      add_operands(from, 3, from.operands.size(), to);
    } else if (!set.starts_with("NonSemantic.")) {
      fail(Errc::unsupported, "it uses the instruction set {}", set);
    }
    return to.op == OpIntrinsic || to.math != GLSLstd450Bad;
  }

  void read_instruction(const ParsedInstruction& from, Nodes& out) {
    Instruction to = {.op = from.op, .type = declared_.type(from.type)};
    Builder builder(form_, out);
    switch (from.op) {
      case OpNop:
      case OpLine:
      case OpNoLine:
      case OpUndef:
      case OpFunctionEnd:
        return;
      case OpVariable:
        declared_.name_variable(from.result, value(from.result));
        if (from.operands.size() > 1) builder.store(value(from.result), value(from[1]));
        return;
      case OpCopyMemory:
        return builder.store(value(from[0]), builder.load(value(from[1])));
      case OpPhi:
        to.op = OpLoad;
        to.operands = {phi_variables_[from.result]};
        break;
      case OpLoad:
      case OpStore:
        read_access(from, from.op == OpLoad ? 1 : 2, to);
        break;
      case OpImageRead:
      case OpImageWrite:
        read_texel_access(from, from.op == OpImageRead ? 2 : 3, to);
        break;
      case OpCooperativeVectorLoadNV:
        read_access(from, 2, to);
        break;
      case OpCooperativeMatrixLoadKHR:
      case OpCooperativeVectorStoreNV:
        read_access(from, 3, to);
        break;
      case OpCooperativeMatrixStoreKHR:
        read_access(from, 4, to);
        break;
      case OpExtInst:
        if (!read_extended(from, to)) return;
        break;
      case OpFunctionCall:
        to.operands = {form_.literal(functions_.at(from[0]))};
        add_operands(from, 1, from.operands.size(), to);
        break;
      case OpCompositeExtract:
        add_operands(from, 0, from.operands.size(), to);
        carry_into_next_rows(to, builder);
        break;
      case OpCooperativeMatrixLengthKHR:  // Its operand is a type, which a value stands for.
        to.operands = {declared_.zero(declared_.type(from[0]))};
        break;
      default:
        if (from.op == OpInBoundsAccessChain) to.op = OpAccessChain;
        add_operands(from, 0, from.operands.size(), to);
    }
    to.exact = declared_.decoration(from.result, spv::Decoration::NoContraction).has_value();
    const Id id = from.result != 0 ? values_.at(from.result) : form_.add({});
    form_[id] = std::move(to);
    out.push_back({.value = id});
  }

  Form& form_;
  Declarations& declared_;
  const FunctionIndices& functions_;
  std::vector<BasicBlock> blocks_;
  std::unordered_map<Id, std::size_t> labels_;
  std::unordered_map<Id, Id> values_, phi_variables_;
  std::unordered_map<Id, std::vector<const ParsedInstruction*>> phis_;  ///< By their block.
  Id label_ = 0, result_ = 0, result_variable_ = 0;
};

// These are of SPV_NV_cooperative_matrix2 and SPV_NV_tensor_addressing.
void refuse_matrix_extensions(Op op) {
  static constexpr auto kUses = std::to_array<std::pair<Op, std::string_view>>({
      {OpCooperativeMatrixConvertNV, "convertUse"},
      {OpCooperativeMatrixTransposeNV, "Transpose"},
      {OpCooperativeMatrixReduceNV, "a reduction"},
      {OpCooperativeMatrixPerElementOpNV, "MapElement"},
      {OpTypeTensorLayoutNV, "a TensorLayout"},
      {OpTypeTensorViewNV, "a TensorView"},
  });
  for (const auto& [extended, use] : kUses) {
    if (op != extended) continue;
    fail(
        Errc::unsupported,
        "it uses {} of a cooperative matrix, which needs the feature VK_NV_cooperative_matrix2; no "
        "device of Plait has that",
        use);
  }
}

void read_mode(const ParsedInstruction& instruction, Declarations& declared, Form& form) {
  Note<spv::ExecutionMode> mode = {spv::ExecutionMode{instruction[1]}};
  if (mode.kind == spv::ExecutionMode::FPFastMathDefault) return;
  Nodes unfolded;
  Builder builder(form, unfolded);
  Declarations::Values computed;
  for (std::size_t at = 2; at < instruction.operands.size(); ++at) {
    const Word operand = instruction[at];
    mode.operands.push_back(
        instruction.is_id[at]
            ? word(form.constant_at(declared.value(operand, builder, computed)).value_or(0))
            : operand);
  }
  if (mode.kind == spv::ExecutionMode::LocalSize || mode.kind == spv::ExecutionMode::LocalSizeId) {
    form.signature.group_size = {mode.operands.at(0), mode.operands.at(1), mode.operands.at(2)};
  } else {
    form.modes.push_back(std::move(mode));
  }
}

}  // namespace

Form read_spirv(std::span<const Word> code, std::span<const SpecializationValue> constants) {
  return read_parsed(parse_spirv(code), constants).form;
}

Reading read_parsed(const std::vector<ParsedInstruction>& parsed,
                    std::span<const SpecializationValue> constants) {
  Form form;
  const auto find = [&](auto from, Op op) {
    return std::find_if(from, parsed.end(),
                        [&](const ParsedInstruction& one) { return one.op == op; });
  };
  for (const ParsedInstruction& one : parsed) refuse_matrix_extensions(one.op);
  const Code head(parsed.begin(), find(parsed.begin(), OpFunction));
  Declarations declared(form, head, constants);
  FunctionIndices indices;
  const auto index_of = [&](Id function) {
    const auto [found, is_new] = indices.try_emplace(function, word(form.functions.size()));
    if (is_new) form.functions.emplace_back();
    return found->second;
  };
  for (const ParsedInstruction& one : head) {
    if (one.op == OpCapability) form.capabilities.push_back(spv::Capability{one[0]});
    if (one.op == OpExtension) form.extensions.push_back(one.string_at(0));
    if (one.op == OpEntryPoint) index_of(one[1]);
    if ((one.op == OpExecutionMode || one.op == OpExecutionModeId) && index_of(one[0]) == 0) {
      read_mode(one, declared, form);
    }
  }
  if (form.functions.empty()) fail(Errc::compile_failed, "its SPIR-V has no entry point");
  for (const ParsedInstruction& one : parsed) {
    if (one.op == OpFunction) index_of(one.result);
  }
  for (auto start = find(parsed.begin(), OpFunction); start != parsed.end();) {
    const auto end = find(start, OpFunctionEnd);
    FunctionReader(form, declared, indices)
        .read({start, end}, form.functions[index_of(start->result)]);
    start = find(end, OpFunction);
  }
  return {std::move(form), std::move(declared).values()};
}

}  // namespace plait::shader
