// A form as text, for people and for tests.
#include <array>
#include <unordered_map>

#include "base/error.hpp"
#include "shader/form.hpp"

namespace plait::shader {
namespace {

// In the order of GLSLstd450.
constexpr std::string_view kMathNames =
    "Bad Round RoundEven Trunc FAbs SAbs FSign SSign Floor Ceil Fract Radians Degrees Sin Cos Tan "
    "Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Atan2 Pow Exp Log Exp2 Log2 Sqrt InverseSqrt "
    "Determinant MatrixInverse Modf ModfStruct FMin UMin SMin FMax UMax SMax FClamp UClamp SClamp "
    "FMix IMix Step SmoothStep Fma Frexp FrexpStruct Ldexp PackSnorm4x8 PackUnorm4x8 PackSnorm2x16 "
    "PackUnorm2x16 PackHalf2x16 PackDouble2x32 UnpackSnorm2x16 UnpackUnorm2x16 UnpackHalf2x16 "
    "UnpackSnorm4x8 UnpackUnorm4x8 UnpackDouble2x32 Length Distance Cross Normalize FaceForward "
    "Reflect Refract FindILsb FindSMsb FindUMsb InterpolateAtCentroid InterpolateAtSample "
    "InterpolateAtOffset NMin NMax NClamp ";

// In the order of Intrinsic.
constexpr std::string_view kIntrinsicNames =
    "none literal argument buffer step axis inside only_if object heap built_in set_built_in input "
    "set_output unpack_half pack_half native print report ";

std::string nth_word(std::string_view words, Word index) {
  for (; index != 0; --index) words.remove_prefix(words.find(' ') + 1);
  return std::string(words.substr(0, words.find(' ')));
}

class TextWriter {
 public:
  explicit TextWriter(const Form& form) : form_(form) {}

  std::string run() {
    for (const Function& function : form_.functions) {
      out_ += text("function {}({})\n", function.name, list(function.parameters));
      for (const Id variable : variables_in(form_, function.body)) {
        const Instruction& made = form_[variable];
        line(1, text("{} = {} {} {}", name(variable), spv::StorageClassToString(made.type->storage),
                     to_text(*made.type->element), list(made.operands)));
      }
      write(function.body, 1);
      if (function.result != 0) line(1, "return " + name(function.result));
    }
    return std::move(out_);
  }

 private:
  std::string name(Id id) {
    const Instruction& made = form_[id];
    if (made.is(Intrinsic::literal)) return text("<{}>", static_cast<std::int32_t>(made.bits));
    if (made.op == Op::OpConstantComposite) return text("{{{}}}", list(made.operands));
    if (made.op == Op::OpConstantNull) return "{}";
    if (made.op != Op::OpConstant) {
      return text("%{}", numbers_.try_emplace(id, numbers_.size()).first->second);
    }
    if (made.type->is_floating()) return text("{}:{}", form_.real_at(id), to_text(*made.type));
    return text("{}:{}", made.bits, to_text(*made.type));
  }

  std::string list(const Ids& ids) {
    std::string names;
    for (const Id id : ids) names += (names.empty() ? "" : " ") + name(id);
    return names;
  }

  void line(std::size_t depth, std::string_view words) {
    out_.append(2 * depth, ' ').append(words.substr(0, words.find_last_not_of(' ') + 1)) += '\n';
  }

  std::string instruction(Id id) {
    const Instruction& made = form_[id];
    const std::string result =
        made.type == nullptr ? "" : text("{}:{} = ", name(id), to_text(*made.type));
    return text("{}{} {}{}", result, name_of(made), list(made.operands),
                made.coherent ? " coherent" : "");
  }

  std::size_t label(Label own) { return labels_.try_emplace(own, labels_.size()).first->second; }

  void write(const Nodes& nodes, std::size_t depth) {
    for (const Node& node : nodes) {
      using enum Node::Kind;
      if (node.kind == Node::Kind::instruction) line(depth, this->instruction(node.value));
      if (node.kind == exit) line(depth, text("exit {}", label(node.label)));
      if (node.kind == block) line(depth, text("block {}", label(node.label)));
      if (node.kind == loop) line(depth, "loop");
      if (node.kind == branch) line(depth, "if " + name(node.value));
      if (node.kind == choice) line(depth, "switch " + name(node.value));
      for (std::size_t arm = 0; arm < node.arms.size(); ++arm) {
        if (arm < node.cases.size()) {
          std::string values = "case";
          for (const std::uint64_t value : node.cases[arm]) values += text(" {}", value);
          line(depth, values);
        } else if (arm != 0 && !node.arms[arm].empty()) {
          line(depth, "else");
        }
        write(node.arms[arm], depth + 1);
      }
    }
  }

  const Form& form_;
  std::string out_;
  std::unordered_map<Id, std::size_t> numbers_, labels_;
};

}  // namespace

std::string name_of(const Instruction& instruction) {
  if (instruction.op == OpIntrinsic) return nth_word(kIntrinsicNames, word(instruction.intrinsic));
  if (instruction.op == Op::OpExtInst) return nth_word(kMathNames, instruction.math);
  return spv::OpToString(instruction.op);
}

std::string to_text(const Form& form) { return TextWriter(form).run(); }

}  // namespace plait::shader
