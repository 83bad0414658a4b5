#include "backends/vulkan/spirv/modes.hpp"

#include <algorithm>

namespace plait::vulkan::spirv {
namespace {

using Mode = spv::ExecutionMode;
using Widths = OfferedModes::Widths;

void set_mode(Module& module, Mode mode, spv::Capability capability, const Widths& widths) {
  for (Word index = 0; index < widths.size(); ++index) {
    if (!widths[index]) continue;
    module.execution_modes.push_back(
        {Op::OpExecutionMode, {module.entry_points.at(0)[1], word(mode), 16U << index}});
  }
  if (widths != Widths()) module.capabilities.push_back(capability);
}

/// Those of `wanted` that are offered, and with them the widths that may not differ from those.
Widths agreeing(Widths wanted, const Widths& offered, OfferedModes::Independence independence) {
  using enum OfferedModes::Independence;
  if (independence != all && wanted != Widths()) {
    wanted = {true, independence == none, true};
    for (std::size_t index = 0; index < wanted.size(); ++index) {
      if (wanted[index] && !offered[index]) return {};
    }
  }
  for (std::size_t index = 0; index < wanted.size(); ++index) wanted[index] &= offered[index];
  return wanted;
}

}  // namespace

const Widths* OfferedModes::widths_with(Mode mode) const {
  switch (mode) {
    case Mode::SignedZeroInfNanPreserve:
      return &keeps_specials;
    case Mode::DenormPreserve:
      return &keeps_subnormals;
    case Mode::DenormFlushToZero:
      return &flushes_subnormals;
    case Mode::RoundingModeRTE:
      return &rounds_to_even;
    case Mode::RoundingModeRTZ:
      return &rounds_to_zero;
    default:
      return nullptr;
  }
}

void choose_modes(Module& module, const OfferedModes& offered) {
  using enum spv::Capability;
  Instructions& modes = module.execution_modes;
  if (!offered.reconverges) {
    std::erase_if(modes, [](const Instruction& mode) {
      return mode[1] == word(Mode::MaximallyReconvergesKHR);
    });
    std::erase(module.extensions, "SPV_KHR_maximal_reconvergence");
  }
  const auto is_for_floats = [&](const Instruction& mode) {
    return offered.widths_with(static_cast<Mode>(mode[1])) != nullptr;
  };
  if (std::any_of(modes.begin(), modes.end(), is_for_floats)) return;

  Widths used = {};
  for (const Instruction& global : module.globals) {
    if (global.op == Op::OpTypeFloat && global.operands.size() == 2) used.at(global[1] / 32) = true;
  }
  set_mode(module, Mode::SignedZeroInfNanPreserve, SignedZeroInfNanPreserve,
           agreeing(used, offered.keeps_specials, OfferedModes::Independence::all));
  // Keeping the subnormal numbers of f32 slows common arithmetic on some GPUs.
  set_mode(module, Mode::DenormPreserve, DenormPreserve,
           agreeing({used[0], false, used[2]}, offered.keeps_subnormals, offered.subnormals));
  set_mode(module, Mode::RoundingModeRTE, RoundingModeRTE,
           agreeing({used[0], false, false}, offered.rounds_to_even, offered.rounding));
}

}  // namespace plait::vulkan::spirv
