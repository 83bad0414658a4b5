#include "core/record/ray_checks.hpp"

#include "base/error.hpp"
#include "base/math.hpp"
#include "core/state/kernel_state.hpp"
#include "core/state/structure_state.hpp"
#include "shader/checked.hpp"

namespace plait::detail {
namespace {

void check_grid(const DeviceState& device, const Draft& draft) {
  const hal::RayLimits& limits = require_rays(device, "a trace").limits();
  const auto& [x, y, z] = draft.groups;
  if (x > limits.extent[0] || y > limits.extent[1] || z > limits.extent[2] ||
      saturating_multiply(std::uint64_t{x} * y, z) > limits.threads) {
    fail(Errc::unsupported,
         "{}: {} x {} x {} threads are past what device {} traces at once: {} x {} x {}, and {} in "
         "all",
         draft.name(), x, y, z, device.traits.info.id, limits.extent[0], limits.extent[1],
         limits.extent[2], limits.threads);
  }
  if (!limits.indirect && draft.load<hal::GridHeader>(0).indirect != 0) {
    fail(Errc::unsupported, "{}: device {} cannot trace an indirect grid", draft.name(),
         device.traits.info.id);
  }
}

// The offsets that TraceRay adds are known only on the device.
void check_hit_groups(const Draft& draft, std::size_t operand) {
  const auto& groups = static_cast<const hal::RayPipeline&>(*draft.variant).info.hit_groups;
  if (groups.empty()) return;
  const StructureState& top = StructureState::of(*draft.operands[operand].allocation);
  for (const auto& [group, boxes, instance] : top.hit_groups) {
    if (group >= groups.size()) {
      fail(Errc::invalid_argument,
           "{}: instance {} of {} has hit group {}, but the pipeline has {}", draft.name(operand),
           instance, top.name(), group, groups.size());
    }
    if (boxes != (groups[group].intersection != hal::RayPipelineInfo::kNone)) {
      fail(Errc::invalid_argument,
           "{}: instance {} of {} is of {}, but its hit group, {}, has {} intersection shader",
           draft.name(operand), instance, top.name(), boxes ? "boxes" : "triangles", group,
           boxes ? "no" : "an");
    }
  }
}

// Without miss shaders or hit groups, any index chooses nothing.
shader::TableSizes table_sizes(const hal::RayPipelineInfo& info) {
  const auto size_of = [](const auto& table) {
    return table.empty() ? UINT32_MAX : static_cast<std::uint32_t>(table.size());
  };
  return {size_of(info.miss), size_of(info.hit_groups),
          static_cast<std::uint32_t>(info.callables.size())};
}

}  // namespace

void check_trace(Draft& draft) {
  draft.store(shader::kTableSizesAt,
              table_sizes(static_cast<const hal::RayPipeline&>(*draft.variant).info));
  check_grid((*draft.kernel)->device(), draft);
  for (std::size_t operand = 0; operand < draft.operands.size(); ++operand) {
    if (draft.operands[operand].allocation->is_structure) check_hit_groups(draft, operand);
  }
}

// A replacement has the type and strides of what it replaces, but boxes need 8-byte alignment.
void check_build(const Draft& draft) {
  const hal::StructureInfo& info = StructureState::of(*draft.operands[0].allocation).info();
  const std::uint64_t alignment = info.primitive == hal::Primitive::box ? 8 : 4;
  for (const auto& input : reinterpret_cast<const hal::Build*>(draft.data.data())->inputs(info)) {
    if (input.primitives % alignment == 0) continue;
    fail(Errc::invalid_argument, "{}: its geometry must start at a multiple of {} bytes",
         draft.name(), alignment);
  }
}

}  // namespace plait::detail
