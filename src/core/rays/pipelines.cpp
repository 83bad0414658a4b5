// Ray pipelines, which are kernels, and what a dispatch of one must keep beyond the usual rules.
#include <algorithm>

#include <plait/device.hpp>

#include "base/error.hpp"
#include "compiler/link.hpp"
#include "core/common/internal.hpp"
#include "core/state/device_state.hpp"
#include "core/state/kernel_state.hpp"
#include "core/state/structure_state.hpp"

namespace plait {

using namespace detail;

namespace {

constexpr std::uint32_t kNone = hal::RayPipelineInfo::kNone;

class Assembly {
 public:
  Assembly(const DeviceState& device, const RayPipelineDesc& desc) : device_(device) {
    info_.recursion = desc.recursion;
    add(desc.ray_generation, Stage::ray_generation, "ray_generation");
    for (const Shader& shader : desc.miss) {
      info_.miss.push_back(add(shader, Stage::miss, text("miss[{}]", info_.miss.size())));
    }
    for (const HitGroup& group : desc.hit_groups) {
      const auto part = [&](const Shader& shader, Stage stage) {
        if (!shader) return kNone;
        return add(shader, stage,
                   text("hit_groups[{}].{}", info_.hit_groups.size(), to_string(stage)));
      };
      info_.hit_groups.push_back({part(group.closest_hit, Stage::closest_hit),
                                  part(group.any_hit, Stage::any_hit),
                                  part(group.intersection, Stage::intersection)});
    }
    for (const Shader& shader : desc.callables) {
      info_.callables.push_back(
          add(shader, Stage::callable, text("callables[{}]", info_.callables.size())));
    }
  }

  hal::RayPipelineInfo link() && {
    info_.shaders = compiler::link(info_.shaders);
    return std::move(info_);
  }

 private:
  std::uint32_t add(const Shader& shader, Stage stage, const std::string& place) {
    if (!shader) fail(Errc::invalid_argument, "ray_pipeline: {} is an empty handle", place);
    const ShaderState& state = *Internal::state(shader, "shader");
    if (state.device.get() != &device_) {
      fail(Errc::wrong_device,
           "ray_pipeline: {}, '{}', is of another device ({}) than this one ({})", place,
           shader.name(), state.device->traits.info.id, device_.traits.info.id);
    }
    if (shader.stage() != stage) {
      fail(Errc::invalid_argument,
           "ray_pipeline: {} takes a shader of the stage {}, but '{}' has {}", place,
           to_string(stage), shader.name(), to_string(shader.stage()));
    }
    check_recursion(*state.artifact);
    auto& shaders = info_.shaders;
    const auto index = std::find(shaders.begin(), shaders.end(), state.artifact) - shaders.begin();
    if (index == std::ssize(shaders)) shaders.push_back(state.artifact);
    return static_cast<std::uint32_t>(index);
  }

  // Without ray queries, the only use for a structure is TraceRay.
  void check_recursion(const hal::Artifact& shader) const {
    const hal::Signature& signature = shader.signature;
    if (signature.features.has(Feature::ray_query)) return;
    const std::uint32_t depth = signature.stage == Stage::ray_generation ? 1 : 2;
    for (const Parameter& parameter : signature.parameters) {
      if (parameter.object != ObjectKind::structure || depth <= info_.recursion) continue;
      fail(Errc::invalid_argument,
           "ray_pipeline: '{}' traces rays through '{}', so recursion must be at least {}, not {}",
           shader.name, parameter.name, depth, info_.recursion);
    }
  }

  const DeviceState& device_;
  hal::RayPipelineInfo info_;
};

}  // namespace

Kernel Device::ray_pipeline(const RayPipelineDesc& desc) const {
  const auto& device = Internal::state(*this, "device");
  if (!supports(Feature::ray_tracing)) device->refuse_feature("ray_pipeline", Feature::ray_tracing);
  hal::Rays& rays = require_rays(*device, "ray_pipeline");
  if (desc.recursion > rays.limits().recursion) {
    fail(Errc::unsupported, "ray_pipeline: a recursion of {} is past the limit of {} on device {}",
         desc.recursion, rays.limits().recursion, device->traits.info.id);
  }
  const auto create = [&] { return rays.create_pipeline(Assembly(*device, desc).link()); };
  return Internal::make<Kernel>(std::make_shared<KernelState>(device, device->noting(create)));
}

}  // namespace plait
