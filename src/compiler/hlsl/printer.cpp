// Functions and control flow.
#include "compiler/hlsl/printer.hpp"

#include <algorithm>

#include "embedded/hlsl_agreed.hpp"
#include "embedded/hlsl_common.hpp"
#include "embedded/hlsl_waves.hpp"
#include "embedded/hlsl_wide.hpp"
#include "shader/barrier_conditions.hpp"

namespace plait::compiler::hlsl {
namespace {

using shader::Node;
using Construct = NestingGauge<std::size_t>::Construct;

constexpr std::uint64_t kMostSharedBytes = 32 << 10;

// What decides the attribute of a node.
struct Contents {
  Contents(const Form& form, const Node& node) {
    for (const shader::Nodes& arm : node.arms) {
      for_each_instruction(form, arm, [&](Id, const Instruction& one) {
        barrier |= one.op == Op::OpControlBarrier || one.op == Op::OpMemoryBarrier;
        access |= is_device_access(form, one) || one.op == Op::OpAccessChain;
        gradient |= one.op == Op::OpImageSampleImplicitLod ||
                    one.op == Op::OpImageSampleDrefImplicitLod ||
                    (one.op >= Op::OpDPdx && one.op <= Op::OpFwidthCoarse);
      });
    }
  }

  /// FXC would run both sides of a short branch, and nothing bounds a load through a root
  /// descriptor. But it takes a gradient only if it may do so.
  bool must_branch() const { return access && !gradient; }

  bool barrier = false, access = false, gradient = false;
};

}  // namespace

Printer::Printer(const Form& form, bool flat)
    : form_(form), signature_(form.signature), sources_(form), flat_(flat) {
  for (const shader::Function& function : form.functions) count_uses(function.body, uses_);
  if (signature_.stage == Stage::compute) deciders_ = find_barrier_deciders(form);
}

void Printer::add_line(std::string_view code) {
  constexpr std::size_t kDeepestIndent = 16;
  if (code.starts_with('}')) --indent_;
  body_.append(2 * std::min(indent_, kDeepestIndent), ' ').append(code) += '\n';
  if (code.ends_with('{')) ++indent_;
}

// Nothing is declared const: FXC folds constants, and gets an overflow wrong.
void Printer::define(Id id, const std::string& expression) {
  if (declared_.contains(id)) return line("v{} = {};", id, expression);
  line("{} v{} = {};", held_type(id), id, expression);
}

void Printer::declare(Id id) {
  if (declared_.insert(id).second) line("{0} v{1} = ({0})0;", held_type(id), id);
}

void Printer::for_each_source(Id chooser, Id result, const std::function<void(Word)>& print) {
  const std::set<Word>& candidates = sources_.of(chooser);
  if (candidates.size() == 1) return print(*candidates.begin());
  if (form_.type_of(result) != nullptr) declare(result);
  const bool is_address = form_.type_of(chooser) == form_.types.address;
  for (const Word parameter : candidates) {
    line("{}if ({}{} == {}u) {{", is_address ? "[branch] " : "", value(chooser),
         is_address ? ".x" : "", parameter);
    print(parameter);
    line("}}");
  }
}

std::string Printer::condition(const Node& node) {
  if (!deciders_.contains(&node)) return value(node.value);
  return text("plait_agreed({}, {})", value(node.value),
              system_value(spv::BuiltIn::LocalInvocationId));
}

void Printer::print_under(const std::string& head, const shader::Nodes& nodes) {
  line("{}{{", head);
  gauge_.start_arm();
  for (const Node& node : nodes) print_node(node);
}

// HLSL switches only on 32 bits, so a wider selector is first turned into the number of its arm.
void Printer::print_choice(const Node& node) {
  const bool wide = form_.type_of(node.value)->bits == 64;
  std::string selector = wide ? "" : condition(node);
  std::vector<std::string> heads(node.cases.size());
  for (std::size_t arm = 0; arm < heads.size(); ++arm) {
    for (const std::uint64_t bits : node.cases[arm]) {
      if (wide) selector += text("{} == {}ull ? {}u : ", value(node.value), bits, arm);
      heads[arm] =
          wide ? text("case {}u: ", arm) : text("{}case {}u: ", heads[arm], shader::word(bits));
    }
  }
  if (std::ranges::all_of(heads, &std::string::empty)) {  // FXC skips a default that is alone.
    return print_loop({.arms = {node.arms.back()}}, "do", "} while (false);");
  }
  heads.emplace_back("default: ");
  gauge_.open(Construct::choice);
  line("{}switch ({}{}) {{", Contents(form_, node).must_branch() ? "[forcecase] " : "", selector,
       wide ? "0xffffffffu" : "");
  for (std::size_t arm = 0; arm < heads.size(); ++arm) {
    if (heads[arm].empty()) continue;
    print_under(heads[arm], node.arms[arm]);
    line("}} break;");
  }
  line("}}");
  gauge_.close();
}

void Printer::print_loop(const Node& node, const char* head, const char* tail) {
  const Contents contents(form_, node);
  const char* attributes = contents.gradient  ? ""
                           : contents.barrier ? "PLAIT_LOOP_WITH_BARRIER "
                                              : "PLAIT_LOOP ";
  gauge_.open(node.kind == Node::Kind::loop ? Construct::loop : Construct::choice);
  line("{}{} {{", attributes, head);
  if (is_too_deep(node)) {
    print_flat_body(node.arms[0]);
  } else {
    for (const Node& inner : node.arms[0]) print_node(inner);
  }
  add_line(tail);
  gauge_.close();
}

void Printer::print_node(const Node& node) {
  switch (node.kind) {
    case Node::Kind::instruction:
      return print_instruction(node.value);
    case Node::Kind::branch:
      if (is_too_deep(node)) return print_flat_branch(node, "true", {});
      gauge_.open(Construct::branch);
      print_under(text("{}if ({}) ", Contents(form_, node).must_branch() ? "[branch] " : "",
                       condition(node)),
                  node.arms[0]);
      if (!node.arms[1].empty()) print_under("} else ", node.arms[1]);
      line("}}");
      return gauge_.close();
    case Node::Kind::choice:
      return print_choice(node);
    case Node::Kind::block: {
      const shader::Nodes& body = node.arms[0];
      const bool can_be_left = body.size() == 1 && (body[0].kind == Node::Kind::loop ||
                                                    body[0].kind == Node::Kind::choice);
      return can_be_left ? print_node(body[0]) : print_loop(node, "do", "} while (false);");
    }
    case Node::Kind::loop:
      return print_loop(node, "for (;;)", "}");
    case Node::Kind::exit:
      gauge_.leave();
      return line("break;");
  }
}

void Printer::print_barrier(const Instruction& barrier) {
  using Mask = spv::MemorySemanticsMask;
  const auto orders = [&](Mask memory) {
    return (form_.constant_at(barrier.operands.back()).value_or(~0U) & shader::word(memory)) != 0;
  };
  const bool device = orders(Mask::UniformMemory | Mask::ImageMemory);
  if (signature_.stage != Stage::compute) {
    if (barrier.op == Op::OpControlBarrier) lacks("barriers outside compute kernels");
    if (device) line("DeviceMemoryBarrier();");
    return;
  }
  // The lanes of a wave run together, so they need only their accesses ordered.
  const bool waits = barrier.op == Op::OpControlBarrier &&
                     form_.constant_at(barrier[0]) != shader::word(spv::Scope::Subgroup);
  line("{}MemoryBarrier{}();",
       !device                         ? "Group"
       : orders(Mask::WorkgroupMemory) ? "All"
                                       : "Device",
       waits ? "WithGroupSync" : "");
}

void Printer::print_instruction(Id id) {
  const Instruction& instruction = form_[id];
  if (const std::string expression = arithmetic(instruction); !expression.empty()) {
    return define(id, expression);
  }
  if (shader::is_subgroup_operation(instruction.op)) return define(id, wave_operation(instruction));
  if (print_buffer_operation(id) || print_variable_operation(id) || print_image_operation(id) ||
      print_stage_operation(id)) {
    return;
  }
  switch (instruction.op) {
    case Op::OpFunctionCall:  // It has no result, and so no effect.
      return;
    case Op::OpControlBarrier:
    case Op::OpMemoryBarrier:
      return print_barrier(instruction);
    case Op::OpKill:
    case Op::OpTerminateInvocation:
    case Op::OpDemoteToHelperInvocation:
      return line("discard;");
    default:
      lacks(name_of(instruction));
  }
}

void Printer::print_function(std::size_t index) {
  const shader::Function& function = form_.functions[index];
  if (index != 0 && function.result == 0) return;
  body_.clear();
  gauge_.start_function(index);
  declare_variables(function);
  for (const Node& node : function.body) print_node(node);
  if (index == 0) return finish_entry();
  std::vector<std::string> parameters;
  for (const Id id : function.parameters) {
    parameters.push_back(text("{} {}", type(form_.type_of(id)), value(id)));
  }
  const std::string head = text("{} function{}({})", type(form_.type_of(function.result)), index,
                                comma_separated(parameters));
  line("return {};", value(function.result));
  globals_ += head + ";\n";
  functions_ += text("\n{} {{\n{}}}\n", head, body_);
}

Program Printer::print() && {
  declare_buffers();
  declare_objects();
  for (std::size_t index = form_.functions.size(); index-- > 0;) print_function(index);
  if (shared_bytes_ > kMostSharedBytes) {
    fail(Errc::unsupported,
         "it has {} bytes of groupshared memory, where each number takes 4 or 8, and Direct3D's "
         "limit is {}",
         shared_bytes_, kMostSharedBytes);
  }
  const bool has_waves = signature_.features.has(Feature::subgroups);
  std::string& source = program_.source;
  if (signature_.stage == Stage::vertex) {
    std::vector<std::uint32_t> names;
    names.reserve(signature_.outputs.size());
    for (const hal::Varying& output : signature_.outputs) names.push_back(output.location);
    source = outputs_line(signature_.outputs, names);
  }
  source += embedded::hlsl_common();
  if (!deciders_.empty()) source += embedded::hlsl_agreed();
  if (has_wide_numbers_) source += embedded::hlsl_wide();
  if (has_waves) source += embedded::hlsl_waves();
  source += '\n' + globals_ + functions_;

  program_.stage = signature_.stage;
  program_.needs_dxil = has_waves || has_wide_numbers_;
  program_.fast_math = form_.fast_math;
  program_.block_bytes = signature_.block_bytes;
  program_.moves = {{0, 0, signature_.block_bytes}};
  program_.depth = shader::word(gauge_.depth());
  return std::move(program_);
}

}  // namespace plait::compiler::hlsl
