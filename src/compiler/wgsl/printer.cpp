#include "compiler/wgsl/printer.hpp"

#include "compiler/wgsl/arithmetic.hpp"
#include "compiler/wgsl/buffers.hpp"
#include "compiler/wgsl/entry.hpp"
#include "compiler/wgsl/images.hpp"
#include "compiler/wgsl/subgroups.hpp"
#include "compiler/wgsl/uniformity.hpp"
#include "compiler/wgsl/variables.hpp"

namespace plait::compiler::wgsl_text {
namespace {

using shader::Node;
using shader::Nodes;

class Printer {
 public:
  Printer(Code& code, bool flat)
      : code_(code),
        form_(code.form),
        buffers_(code),
        variables_(code),
        entry_(code, flat),
        agreed_(find_agreed_conditions(form_)) {}

  void print_function(std::size_t index) {
    const shader::Function& function = form_.functions[index];
    variables_.declare(function);
    print_nodes(function.body);
    if (index == 0) return entry_.finish();
    std::string parameters, result;
    for (const Id id : function.parameters) {
      parameters += text("{}: {}, ", code_.value(id), code_.type(form_.type_of(id)));
    }
    if (function.result != 0) {
      code_.line("return {};", code_.value(function.result));
      result = " -> " + code_.type(form_.type_of(function.result));
    }
    code_.end_function(text("fn function{}({}){}", index, parameters, result));
  }

 private:
  void print_nodes(const Nodes& nodes) {
    for (const Node& node : nodes) print_node(node);
  }

  void print_under(const std::string& head, const Nodes& nodes) {
    code_.line("{} {{", head);
    print_nodes(nodes);
    code_.line("}}");
  }

  // `word` is a u32. See uniformity.hpp.
  std::string agreed(const std::string& word) {
    code_.add_global("fn plait_agreed(word: u32, place: vec3<u32>) -> u32 { return word; }");
    return text("plait_agreed({}, {})", word, entry_.built_in(spv::BuiltIn::LocalInvocationId));
  }

  std::string condition(const Node& branch) {
    const std::string holds = code_.value(branch.value);
    return agreed_.contains(&branch) ? agreed(text("u32({})", holds)) + " != 0u" : holds;
  }

  void print_node(const Node& node) {
    switch (node.kind) {
      case Node::Kind::instruction:
        return print_instruction(node.value);
      case Node::Kind::branch:
        print_under("if " + condition(node), node.arms[0]);
        if (!node.arms[1].empty()) print_under("else", node.arms[1]);
        return;
      case Node::Kind::choice:
        return print_choice(node);
      case Node::Kind::block:
        return print_block(node.arms[0]);
      case Node::Kind::loop:
        return print_under("loop", node.arms[0]);
      case Node::Kind::exit:
        return code_.line("break;");
    }
  }

  void print_block(const Nodes& nodes) {
    if (nodes.size() == 1 &&
        (nodes[0].kind == Node::Kind::loop || nodes[0].kind == Node::Kind::choice)) {
      return print_node(nodes[0]);
    }
    code_.line("switch 0u {{ default {{");
    print_nodes(nodes);
    code_.line("}} }}");
  }

  // WGSL switches only on 32 bits, so a wider selector is first turned into the number of its arm.
  void print_choice(const Node& node) {
    const bool wide = form_.type_of(node.value)->bits == 64;
    std::string selector = code_.value(node.value);
    if (wide) {
      const std::string arm = text("arm{}", wide_choices_++);
      code_.line("var {} = 0xffffffffu;", arm);
      for (std::size_t index = 0; index < node.cases.size(); ++index) {
        for (const std::uint64_t value : node.cases[index]) {
          code_.line("if {} == {}lu {{ {} = {}u; }}", selector, value, arm, index);
        }
      }
      selector = arm;
    }
    code_.line("switch {} {{", agreed_.contains(&node) ? agreed(selector) : selector);
    for (std::size_t index = 0; index < node.cases.size(); ++index) {
      std::string values;
      for (const std::uint64_t value : node.cases[index])
        values += text("{}u,", shader::word(value));
      if (!values.empty())
        print_under("case " + (wide ? text("{}u", index) : values), node.arms[index]);
    }
    print_under("default", node.arms.back());
    code_.line("}}");
  }

  void print_call(Id id) {
    const Instruction& call = form_[id];
    std::string arguments;
    for (std::size_t at = 1; at < call.operands.size(); ++at) {
      arguments += code_.value(call[at]) + ",";
    }
    const std::string expression = text("function{}({})", form_.literal_at(call[0]), arguments);
    if (call.type != nullptr) code_.define(id, expression);
  }

  // WGSL has no barrier for memory alone, so each also waits for the group.
  void print_barrier(const Instruction& barrier) {
    using Mask = spv::MemorySemanticsMask;
    if (form_.signature.stage != Stage::compute) lacks("barriers outside compute kernels");
    if (form_.constant_at(barrier[0]) == shader::word(spv::Scope::Subgroup)) {
      lacks("barrier for one wave that orders memory; use one for the group");
    }
    const auto orders = [&](Mask memory) {
      return (form_.constant_at(barrier.operands.back()).value_or(~0U) & shader::word(memory)) != 0;
    };
    if (orders(Mask::UniformMemory)) code_.line("storageBarrier();");
    if (orders(Mask::ImageMemory)) code_.line("textureBarrier();");
    if (orders(Mask::WorkgroupMemory) || !orders(Mask::UniformMemory | Mask::ImageMemory)) {
      code_.line("workgroupBarrier();");
    }
  }

  void print_instruction(Id id) {
    const Instruction& instruction = form_[id];
    if (const std::string expression = arithmetic(code_, instruction); !expression.empty()) {
      return code_.define(id, expression);
    }
    if (buffers_.print(id) || variables_.print(id) || print_image_operation(code_, id) ||
        print_subgroup_operation(code_, entry_, id) || entry_.print(id)) {
      return;
    }
    switch (instruction.op) {
      case Op::OpFunctionCall:
        return print_call(id);
      case Op::OpControlBarrier:
      case Op::OpMemoryBarrier:
        return print_barrier(instruction);
      case Op::OpKill:
      case Op::OpTerminateInvocation:
      case Op::OpDemoteToHelperInvocation:
        return code_.line("discard;");
      default:
        lacks(name_of(instruction));
    }
  }

  Code& code_;
  const Form& form_;
  Buffers buffers_;
  Variables variables_;
  Entry entry_;
  std::set<const Node*> agreed_;
  std::size_t wide_choices_ = 0;
};

}  // namespace

std::string print(const Form& form, bool flat) {
  Code code(form);
  declare_objects(code);
  Printer printer(code, flat);
  for (std::size_t index = form.functions.size(); index-- > 0;) printer.print_function(index);
  return code.module();
}

}  // namespace plait::compiler::wgsl_text
