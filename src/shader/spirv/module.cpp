#include "shader/spirv/module.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "base/math.hpp"

namespace plait::shader::spirv {
namespace {

constexpr std::size_t kHeaderWords = 5;

struct Produces {
  bool result = false, type = false;
  explicit Produces(Op op) { spv::HasResultAndType(op, &result, &type); }
};

bool is_debug(Op op) {
  switch (op) {
    case Op::OpNop:
    case Op::OpSource:
    case Op::OpSourceContinued:
    case Op::OpSourceExtension:
    case Op::OpName:
    case Op::OpMemberName:
    case Op::OpString:
    case Op::OpLine:
    case Op::OpNoLine:
    case Op::OpModuleProcessed:
    case Op::OpDecorateString:
    case Op::OpMemberDecorateString:
      return true;
    default:
      return false;
  }
}

bool is_debug_extension(std::string_view name) {
  return name.starts_with("SPV_GOOGLE_") || name == "SPV_KHR_non_semantic_info" ||
         name == "SPV_KHR_relaxed_extended_instruction";
}

// The arithmetic that array lengths are made of.
std::optional<Word> evaluate(Op op, Word left, Word right) {
  if (op == Op::OpIAdd) return left + right;
  if (op == Op::OpISub) return left - right;
  if (op == Op::OpIMul) return left * right;
  if (op == Op::OpShiftLeftLogical && right < 32) return left << right;
  const bool divides = op == Op::OpUDiv || (op == Op::OpSDiv && (left | right) <= INT32_MAX);
  if (divides && right != 0) return left / right;
  return {};
}

}  // namespace

Id Instruction::type() const { return Produces(op).type ? operands.at(0) : 0; }

Id Instruction::result() const {
  const Produces produces(op);
  return produces.result ? operands.at(produces.type ? 1 : 0) : 0;
}

std::string Instruction::string_at(std::size_t index) const {
  const char* start = reinterpret_cast<const char*>(&operands.at(index));
  return {start, strnlen(start, (operands.size() - index) * sizeof(Word))};
}

std::vector<std::size_t> Instruction::pointer_positions() const {
  auto from = [&](std::size_t first, std::size_t step) {
    std::vector<std::size_t> positions;
    for (std::size_t at = first; at < operands.size(); at += step) positions.push_back(at);
    return positions;
  };
  switch (op) {
    case Op::OpStore:
    case Op::OpCopyMemory:
      return {0, 1};
    case Op::OpAtomicStore:
    case Op::OpReturnValue:
    case Op::OpCooperativeMatrixStoreKHR:
      return {0};
    case Op::OpSelect:
      return {3, 4};
    case Op::OpPhi:
      return from(2, 2);
    case Op::OpFunctionCall:
      return from(3, 1);
    case Op::OpLoad:
    case Op::OpAccessChain:
    case Op::OpInBoundsAccessChain:
    case Op::OpPtrAccessChain:
    case Op::OpCopyObject:
    case Op::OpArrayLength:
    case Op::OpImageTexelPointer:
    case Op::OpCooperativeMatrixLoadKHR:
    case Op::OpAtomicLoad:
    case Op::OpAtomicFAddEXT:
    case Op::OpAtomicFMinEXT:
    case Op::OpAtomicFMaxEXT:
      return {2};
    default:
      if (op >= Op::OpAtomicExchange && op <= Op::OpAtomicXor) return {2};
      return {};
  }
}

Words string_words(std::string_view value) {
  Words words(value.size() / sizeof(Word) + 1);
  std::memcpy(words.data(), value.data(), value.size());
  return words;
}

Words joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words to_words(std::span<const std::byte> bytes) {
  Words words(bytes.size() / sizeof(Word));
  if (!words.empty()) std::memcpy(words.data(), bytes.data(), words.size() * sizeof(Word));
  return words;
}

std::vector<std::byte> to_bytes(std::span<const Word> words) {
  const std::span bytes = std::as_bytes(words);
  return {bytes.begin(), bytes.end()};
}

Module::Module(std::span<const Word> code) {
  if (code.size() < kHeaderWords || code[0] != spv::MagicNumber) {
    throw std::out_of_range("it does not start with SPIR-V's header");
  }
  version = code[1];
  bound_ = code[3];
  for (code = code.subspan(kHeaderWords); !code.empty();) {
    const std::size_t count = code[0] >> spv::WordCountShift;
    if (count == 0 || count > code.size()) throw std::out_of_range("an instruction is cut short");
    const auto operands = code.subspan(1, count - 1);
    take({static_cast<Op>(code[0] & spv::OpCodeMask), {operands.begin(), operands.end()}});
    code = code.subspan(count);
  }
  if (functions.empty() || functions.back().back().op != Op::OpFunctionEnd) {
    throw std::out_of_range("it does not end with a whole function");
  }
}

void Module::take(Instruction instruction) {
  if (is_debug(instruction.op)) return;
  if (const Id type = instruction.type()) types_[instruction.result()] = type;
  switch (instruction.op) {
    case Op::OpCapability:
      return capabilities.push_back(static_cast<spv::Capability>(instruction[0]));
    case Op::OpExtension:
      if (is_debug_extension(instruction.string_at(0))) return;
      return extensions.push_back(instruction.string_at(0));
    case Op::OpExtInstImport:
      if (!instruction.string_at(1).starts_with("NonSemantic.")) {
        return imports.push_back(std::move(instruction));
      }
      return debug_imports_.push_back(instruction[0]);
    case Op::OpMemoryModel:
      memory_model = std::move(instruction);
      return;
    case Op::OpEntryPoint:
      return entry_points.push_back(std::move(instruction));
    case Op::OpExecutionMode:
    case Op::OpExecutionModeId:
      return execution_modes.push_back(std::move(instruction));
    case Op::OpDecorateId:
      if (instruction[1] == word(Decoration::CounterBuffer)) return;
      [[fallthrough]];
    case Op::OpDecorate:
    case Op::OpMemberDecorate:
    case Op::OpDecorationGroup:
    case Op::OpGroupDecorate:
    case Op::OpGroupMemberDecorate:
      return annotations.push_back(std::move(instruction));
    case Op::OpExtInst:
    case Op::OpExtInstWithForwardRefsKHR:
      if (std::count(debug_imports_.begin(), debug_imports_.end(), instruction[2]) != 0) return;
      break;
    case Op::OpFunction:
      functions.emplace_back();
      break;
    default:
      break;
  }
  if (functions.empty()) return add_global(std::move(instruction));
  functions.back().push_back(std::move(instruction));
}

Words Module::assemble() const {
  Words code = {spv::MagicNumber, version, 0, bound_, 0};
  auto put = [&](Op op, const Words& operands) {
    if (op == Op::OpNop) return;
    code.push_back(static_cast<Word>(operands.size() + 1) << spv::WordCountShift | word(op));
    code.insert(code.end(), operands.begin(), operands.end());
  };
  auto put_all = [&](const Instructions& section) {
    for (const Instruction& instruction : section) put(instruction.op, instruction.operands);
  };
  for (const spv::Capability capability : capabilities) put(Op::OpCapability, {word(capability)});
  for (const std::string& extension : extensions) put(Op::OpExtension, string_words(extension));
  put_all(imports);
  put(memory_model.op, memory_model.operands);
  put_all(entry_points);
  put_all(execution_modes);
  put_all(annotations);
  put_all(globals);
  for (const Instructions& function : functions) put_all(function);
  return code;
}

const Instruction* Module::find(Id id) const {
  const auto found = global_index_.find(id);
  return found == global_index_.end() ? nullptr : &globals[found->second];
}

std::optional<Word> Module::value_of(Id constant) const {
  const Instruction* found = find(constant);
  if (found == nullptr) return {};
  const Instruction& made = *found;
  if (made.op == Op::OpConstant || made.op == Op::OpSpecConstant) return made[2];
  if (made.op != Op::OpSpecConstantOp || made.operands.size() != 5) return {};
  const auto op = static_cast<Op>(made[2]);
  if (op == Op::OpCompositeExtract) {
    const Instruction& whole = at(made[3]);
    const bool listed =
        whole.op == Op::OpSpecConstantComposite || whole.op == Op::OpConstantComposite;
    return listed ? value_of(whole[2 + made[4]]) : std::nullopt;
  }
  const auto left = value_of(made[3]);
  const auto right = value_of(made[4]);
  return left && right ? evaluate(op, *left, *right) : std::nullopt;
}

std::optional<Word> Module::decoration(Id target, Decoration kind) const {
  for (const Instruction& note : annotations) {
    if (note.op != Op::OpDecorate || note[0] != target || note[1] != word(kind)) continue;
    return note.operands.size() > 2 ? note[2] : 0;
  }
  return {};
}

std::optional<Word> Module::decoration(Id structure, Word member, Decoration kind) const {
  for (const Instruction& note : annotations) {
    if (note.op != Op::OpMemberDecorate || note[0] != structure || note[1] != member) continue;
    if (note[2] == word(kind)) return note.operands.size() > 3 ? note[3] : 0;
  }
  return {};
}

Word Module::member_count(Id structure) const {
  return static_cast<Word>(at(structure).operands.size() - 1);
}

std::uint64_t Module::member_bytes(Id structure, Word member) const {
  const Instruction& type = at(at(structure)[1 + member]);
  const auto stride = decoration(structure, member, Decoration::MatrixStride);
  if (type.op != Op::OpTypeMatrix || !stride) return bytes(type[0]);
  const bool by_rows = decoration(structure, member, Decoration::RowMajor).has_value();
  return std::uint64_t{*stride} * (by_rows ? at(type[1])[2] : type[2]);
}

std::uint64_t Module::bytes(Id type) const {
  const Instruction& declared = at(type);
  switch (declared.op) {
    case Op::OpTypeVector:
    case Op::OpTypeMatrix:
      return bytes(declared[1]) * declared[2];
    case Op::OpTypeArray: {
      const auto stride = decoration(type, Decoration::ArrayStride);
      return saturating_multiply(stride ? *stride : bytes(declared[1]),
                                 value_of(declared[2]).value_or(1));
    }
    case Op::OpTypeRuntimeArray:
      return 0;
    case Op::OpTypeStruct: {
      std::uint64_t end = 0;
      for (Word member = 0; member < member_count(type); ++member) {
        const auto offset = decoration(type, member, Decoration::Offset);
        end = std::max(end, saturating_add(offset ? *offset : end, member_bytes(type, member)));
      }
      return end;
    }
    default:
      return scalar_alignment(type);
  }
}

Word Module::scalar_alignment(Id type) const {
  const Instruction& declared = at(type);
  switch (declared.op) {
    case Op::OpTypeInt:
    case Op::OpTypeFloat:
      return declared[1] / 8;
    case Op::OpTypePointer:
      return 8;
    case Op::OpTypeVector:
    case Op::OpTypeMatrix:
    case Op::OpTypeArray:
    case Op::OpTypeRuntimeArray:
      return scalar_alignment(declared[1]);
    case Op::OpTypeStruct: {
      Word widest = 1;
      for (Word member = 0; member < member_count(type); ++member) {
        widest = std::max(widest, scalar_alignment(declared[1 + member]));
      }
      return widest;
    }
    default:
      return 4;
  }
}

void Module::add_global(Instruction instruction) {
  if (const Id id = instruction.result()) {
    if (find(id) != nullptr) at(id) = {};
    global_index_[id] = globals.size();
  }
  globals.push_back(std::move(instruction));
}

Id Module::declare_type(Op op, const Words& operands) {
  for (const Instruction& global : globals) {
    if (global.op == op && global.operands == joined({global[0]}, operands)) return global[0];
  }
  const Id id = fresh_id();
  add_global({op, joined({id}, operands)});
  return id;
}

Id Module::declare_pointer(StorageClass storage, Id type) {
  return declare_type(Op::OpTypePointer, {word(storage), type});
}

Id Module::declare_constant(Id type, const Words& value, Op op) {
  for (const Instruction& global : globals) {
    if (global.op == op && global.operands == joined({type, global[1]}, value) &&
        !decoration(global[1], Decoration::BuiltIn)) {
      return global[1];
    }
  }
  const Id id = fresh_id();
  add_global({op, joined({type, id}, value)});
  return id;
}

void Module::decorate(Id target, Decoration kind, const Words& operands) {
  if (decoration(target, kind)) return;
  annotations.push_back({Op::OpDecorate, joined({target, word(kind)}, operands)});
}

void Module::decorate_member(Id structure, Word member, Decoration kind, const Words& operands) {
  if (decoration(structure, member, kind)) return;
  annotations.push_back({Op::OpMemberDecorate, joined({structure, member, word(kind)}, operands)});
}

}  // namespace plait::shader::spirv
