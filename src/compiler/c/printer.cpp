// Statements, variables and functions.
#include "compiler/c/printer.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"

namespace plait::compiler::c {
namespace {

using shader::Id;
using shader::Node;

// Deeper code is not indented further, so that the text grows no faster than the form.
constexpr std::size_t kDeepestIndent = 24;

// What follows a variable's declaration. A scalar is never left without a value.
std::string initializer_of(Printer& printer, Id variable) {
  const shader::Instruction& declared = printer.form[variable];
  const bool array = declared.type->element->kind == shader::Type::Kind::array;
  if (declared.operands.empty()) return array ? "" : " = {}";
  if (!array) return " = " + printer.name(declared[0]);
  return text(" = {{{}}}", printer.names(printer.form[declared[0]].operands));
}

}  // namespace

void Printer::line(std::string_view code) {
  out.append(2 * std::min(depth_, kDeepestIndent), ' ').append(code) += '\n';
}

void Printer::open(std::string_view head) {
  line(head.empty() ? "{" : text("{} {{", head));
  ++depth_;
}

void Printer::close() {
  --depth_;
  line("}");
}

void Printer::print_instruction(Id id) {
  const shader::Instruction& instruction = form[id];
  if (instruction.op == shader::Op::OpAccessChain) return;
  const std::string code = expression(id);
  line(instruction.type == nullptr
           ? code + ";"
           : text("const {} {} = {};", type_name(instruction.type), name(id), code));
}

void Printer::print_choice(const Node& node) {
  open(text("switch ({})", name(node.value)));
  for (std::size_t arm = 0; arm < node.arms.size(); ++arm) {
    std::string head = arm == node.cases.size() ? "default:" : "";
    if (head.empty()) {
      if (node.cases[arm].empty()) continue;
      for (const std::uint64_t bits : node.cases[arm]) head += text("case {}u:", bits);
    }
    open(head);
    print_nodes(node.arms[arm]);
    line("break;");
    close();
  }
  close();
}

void Printer::print_node(const Node& node) {
  const auto print_arm = [&](std::string_view head, const shader::Nodes& arm) {
    open(head);
    print_nodes(arm);
    close();
  };
  switch (node.kind) {
    case Node::Kind::instruction:
      return print_instruction(node.value);
    case Node::Kind::choice:
      return print_choice(node);
    case Node::Kind::loop:
      return print_arm("for (;;)", node.arms[0]);
    case Node::Kind::exit:
      return line(text("goto end{};", labels_.at(node.label)));
    case Node::Kind::branch:
      print_arm(text("if ({})", name(node.value)), node.arms[0]);
      if (node.arms.size() > 1 && !node.arms[1].empty()) print_arm("else", node.arms[1]);
      return;
    case Node::Kind::block: {
      const std::size_t label = labels_[node.label] = ++label_count_;
      print_arm("", node.arms[0]);
      return line(text("end{}:;", label));
    }
  }
}

void Printer::print_nodes(const shader::Nodes& nodes) {
  for (const Node& node : nodes) print_node(node);
}

std::string Printer::declaration(Id variable, std::string_view name) const {
  const shader::Type* type = form.type_of(variable)->element;
  if (type->kind != shader::Type::Kind::array) return text("{} {}", type_name(type), name);
  return text("{} {}[{}]", type_name(type->element), name, std::max(type->count, 1U));
}

void Printer::print_variables(const shader::Nodes& nodes) {
  for (const Id variable : variables_in(form, nodes)) {
    if (form.type_of(variable)->storage != shader::StorageClass::Function) continue;
    line(text("{}{};", declaration(variable, name(variable)), initializer_of(*this, variable)));
  }
}

void Printer::print_tables_and_functions(std::string_view table_prefix,
                                         std::string_view function_prefix) {
  std::set<Id> tables;
  for (const shader::Function& function : form.functions) {
    for (const Id variable : variables_in(form, function.body)) {
      if (form.type_of(variable)->storage == shader::StorageClass::Private) tables.insert(variable);
    }
  }
  for (const Id table : tables) {
    line(text("{} {}{};", table_prefix, declaration(table, name(table)),
              initializer_of(*this, table)));
  }
  const auto head = [&](std::size_t index) {
    const shader::Function& function = form.functions[index];
    std::string parameters;
    for (const Id parameter : function.parameters) {
      parameters += text("{}{} {}", parameters.empty() ? "" : ", ",
                         type_name(form.type_of(parameter)), name(parameter));
    }
    return text("{} {} f{}({})", function_prefix,
                type_name(function.result != 0 ? form.type_of(function.result) : nullptr), index,
                parameters);
  };
  for (std::size_t index = 1; index < form.functions.size(); ++index) line(head(index) + ";");
  for (std::size_t index = 1; index < form.functions.size(); ++index) {
    const shader::Function& function = form.functions[index];
    open(head(index));
    print_variables(function.body);
    print_nodes(function.body);
    if (function.result != 0) line(text("return {};", name(function.result)));
    close();
  }
}

}  // namespace plait::compiler::c
