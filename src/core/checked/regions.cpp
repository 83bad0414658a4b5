#include "core/checked/regions.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/math.hpp"
#include "core/checked/checked_batch.hpp"
#include "core/common/settings.hpp"

namespace plait::detail {
namespace {

constexpr std::uint64_t kAlignment = 256;  // A copy is aligned as its original is.
constexpr std::uint64_t kMostCopiedBytes = std::uint64_t{256} << 20;  // For one dispatch.

// Memory that was imported twice is two objects with the same addresses.
bool shares_addresses(const hal::Binding& a, const hal::Binding& b) {
  return a.memory != b.memory &&
         std::max(address(a), address(b)) < std::min(address(a) + a.bytes, address(b) + b.bytes);
}

}  // namespace

bool can_guard(const Parameter& parameter) {
  return parameter.access && parameter.object == ObjectKind::none && parameter.rank == 0 &&
         !parameter.any_view;
}

bool overlap(const hal::Binding& a, const hal::Binding& b) {
  return a.memory == b.memory &&
         std::max(a.offset, b.offset) < std::min(a.offset + a.bytes, b.offset + b.bytes);
}

std::vector<Region> regions_of(const hal::Batch& batch, const hal::Command& command,
                               hal::Device& device) {
  const std::vector<Parameter>& parameters = command.kernel->signature().parameters;
  const auto bindings = batch.bindings(command);
  std::vector<Region::View> views;
  for (std::uint32_t index = 0, binding = 0; index < parameters.size(); ++index) {
    if (!parameters[index].access) continue;
    if (parameters[index].object == ObjectKind::none) views.push_back({index, binding});
    ++binding;
  }
  std::stable_sort(views.begin(), views.end(), [&](const auto& a, const auto& b) {
    return bindings[a.binding].offset < bindings[b.binding].offset;
  });

  std::vector<Region> regions;
  for (const Region::View& view : views) {
    const hal::Binding& own = bindings[view.binding];
    const auto found = std::find_if(regions.begin(), regions.end(),
                                    [&](const Region& each) { return overlap(each.bytes, own); });
    Region& region = found != regions.end() ? *found : regions.emplace_back(Region{own, {}, view});
    region.views.push_back(view);
    if (own.offset + own.bytes <= region.bytes.offset + region.bytes.bytes) continue;
    region.bytes.bytes = own.offset + own.bytes - region.bytes.offset;
    region.last = view;
  }

  const bool imports = device.family(hal::Interop::kName) != nullptr;
  const auto stays = [&](const Region::View& view) {
    const hal::Binding& own = bindings[view.binding];
    return !can_guard(parameters[view.parameter]) || own.access == Access::accumulate ||
           (imports && std::any_of(views.begin(), views.end(), [&](const Region::View& other) {
              return shares_addresses(own, bindings[other.binding]);
            }));
  };
  const DeviceInfo& info = device.traits().info;
  const auto most =
      std::min<std::uint64_t>({kMostCopiedBytes, info.max_buffer_bytes, info.max_binding_bytes});
  std::vector<Region> copied;
  for (Region& region : regions) {
    region.begin = copied.empty() ? 0 : copied.back().end;
    region.copy = region.begin + kGuardBytes + address(region.bytes) % kAlignment;
    region.end = round_up(region.copy + region.bytes.bytes + kGuardBytes, kAlignment);
    if (std::any_of(region.views.begin(), region.views.end(), stays)) continue;
    if (region.end <= most) {
      copied.push_back(std::move(region));
    } else if (!static_cast<const WatchedKernel*>(command.kernel)->warned.exchange(true)) {
      warn(
          text("dispatch '{}': parameter '{}' is not checked, since guard zones take a copy of its "
               "{} bytes, and a dispatch's copies may have {} MiB in all",
               command.kernel->artifact().name, parameters[region.views[0].parameter].name,
               region.bytes.bytes, most >> 20));
    }
  }
  return copied;
}

}  // namespace plait::detail
