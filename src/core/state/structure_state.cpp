#include "core/state/structure_state.hpp"

#include "base/error.hpp"
#include "core/common/internal.hpp"

namespace plait::detail {

hal::Rays& require_rays(const DeviceState& device, const char* what) {
  device.check();
  const hal::Features& features = device.traits.features;
  void* family = device.backend->family(hal::Rays::kName);
  if (family == nullptr ||
      !(features.has(Feature::ray_tracing) || features.has(Feature::ray_query))) {
    fail(Errc::unsupported, "{} needs the feature ray_tracing or ray_query, which device {} lacks",
         what, device.traits.info.id);
  }
  return *static_cast<hal::Rays*>(family);
}

StructureState& StructureState::of(const Structure& structure) {
  if (!structure) refuse_empty("structure");
  return of(*Internal::allocation(structure));
}

bool is_refit(const std::byte* data) {
  return reinterpret_cast<const hal::Build*>(data)->refit != 0;
}

std::string build_name(const Allocation& structure, const std::byte* data) {
  return text("{} of {}", is_refit(data) ? "refit" : "build", structure.name());
}

}  // namespace plait::detail
