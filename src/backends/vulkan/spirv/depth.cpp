// Generated code has the blocks of each construct together, with the merge block last.
#include "backends/vulkan/spirv/depth.hpp"

#include <unordered_map>

#include "shader/driver_limits.hpp"

namespace plait::vulkan::spirv {
namespace {

using Gauge = NestingGauge<Id>;

void measure_nesting(const Module& module, const Instructions& function, Gauge& gauge) {
  enum class Role : std::uint8_t { none, arm, ends_branch, ends_breakable, next_turn };
  std::unordered_map<Id, Role> roles;
  const auto go_to = [&](Id label) {
    if (roles[label] == Role::ends_breakable) gauge.leave();
    if (roles[label] == Role::next_turn) gauge.start_next_turn();
  };
  gauge.start_function(function.at(0)[1]);
  for (std::size_t at = 0; at < function.size(); ++at) {
    const Instruction& one = function[at];
    if (one.op == Op::OpLoopMerge) {
      gauge.open(Gauge::Construct::loop);
      roles[one[0]] = Role::ends_breakable;
      roles[one[1]] = Role::next_turn;
    } else if (one.op == Op::OpSelectionMerge) {
      const Instruction& branch = function.at(++at);
      const bool chooses = branch.op == Op::OpSwitch;
      gauge.open(chooses ? Gauge::Construct::choice : Gauge::Construct::branch);
      roles[one[0]] = chooses ? Role::ends_breakable : Role::ends_branch;
      const bool wide = chooses && module.at(module.type_of(branch[0]))[1] == 64;
      for (std::size_t arm = 1; arm < branch.operands.size(); arm += wide ? 3 : chooses ? 2 : 1) {
        if (roles[branch[arm]] == Role::none) roles[branch[arm]] = Role::arm;
      }
    } else if (one.op == Op::OpLabel) {
      const Role role = roles[one[0]];
      if (role == Role::arm) gauge.start_arm();
      if (role == Role::ends_branch || role == Role::ends_breakable) gauge.close();
    } else if (one.op == Op::OpBranch) {
      go_to(one[0]);
    } else if (one.op == Op::OpReturn || one.op == Op::OpReturnValue) {
      gauge.leave_function();
    } else if (one.op == Op::OpFunctionCall) {
      gauge.call(one[2]);
    }
  }
}

}  // namespace

void require_shallow(const Module& module, std::string_view kernel) {
  Gauge gauge;
  for (const Instructions& function : module.functions) measure_nesting(module, function, gauge);
  plait::require_shallow(kernel, gauge.depth());
}

}  // namespace plait::vulkan::spirv
