// Making samplers.
#include <algorithm>

#include <plait/device.hpp>

#include "base/error.hpp"
#include "core/common/internal.hpp"
#include "core/state/texture_state.hpp"

namespace plait {

using namespace detail;

namespace {

// With every option set.
SamplerDesc checked(SamplerDesc desc) {
  desc.min_filter = desc.min_filter.value_or(desc.filter);
  desc.mip_filter = desc.mip_filter.value_or(desc.filter);
  desc.wrap_v = desc.wrap_v.value_or(desc.wrap);
  desc.wrap_w = desc.wrap_w.value_or(desc.wrap);
  if (desc.anisotropy < 1 || desc.anisotropy > 16) {
    fail(Errc::invalid_argument, "sampler: an anisotropy of {} is not from 1 to 16",
         desc.anisotropy);
  }
  for (const Filter filter : {desc.filter, *desc.min_filter, *desc.mip_filter}) {
    check_enum("sampler: a filter", filter, Filter::linear);
    if (desc.anisotropy == 1 || filter == Filter::linear) continue;
    fail(Errc::invalid_argument, "sampler: an anisotropy of {} needs all three filters linear",
         desc.anisotropy);
  }
  for (const Wrap wrap : {desc.wrap, *desc.wrap_v, *desc.wrap_w}) {
    check_enum("sampler: a wrap", wrap, Wrap::clamp);
  }
  if (desc.compare) check_enum("sampler: the comparison", *desc.compare, Compare::always);
  const bool ordered = desc.min_lod >= 0 && desc.min_lod <= desc.max_lod;  // False for a NaN.
  if (!ordered) {
    fail(Errc::invalid_argument, "sampler: min_lod is {} and max_lod {}, but 0 <= min <= max",
         desc.min_lod, desc.max_lod);
  }
  desc.min_lod = std::min(desc.min_lod, 32.0F);
  desc.max_lod = std::min(desc.max_lod, 32.0F);
  return desc;
}

}  // namespace

Sampler Device::sampler(const SamplerDesc& desc) const {
  hal::Raster& raster = require_raster(*Internal::state(*this, "device"), "a sampler");
  auto made = state_->noting([&] { return raster.create_sampler(checked(desc)); });
  auto* state = new SamplerState(desc.compare.has_value());
  AllocationHandle handle = state->begin(state_, 0);
  state->adopt(std::move(made));
  return Internal::object<Sampler>(std::move(handle));
}

BindlessHandle Sampler::handle() const {
  if (!*this) refuse_empty("sampler");
  auto& state = static_cast<Resource&>(*Internal::allocation(*this));
  require_bindless(state);
  state.device->handles.add(state, {});
  return {static_cast<std::uint32_t>(state.object().handle)};
}

}  // namespace plait
