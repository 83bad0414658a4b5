#include "c/boundary.hpp"

using namespace plait;
using namespace plait::c;

namespace {

plait_device_info device_info_of(const DeviceInfo& info) {
  return {.software = info.software,
          .id = info.id.c_str(),
          .backend = info.backend.c_str(),
          .adapter = info.adapter.c_str(),
          .memory = info.memory,
          .max_buffer_bytes = info.max_buffer_bytes,
          .max_binding_bytes = info.max_binding_bytes,
          .max_group_threads = info.max_group_threads,
          .subgroup_size = info.subgroup_size};
}

Feature feature_named(std::string_view name) {
  std::string known;
  for (int index = 0; index < kFeatureCount; ++index) {
    const auto feature = static_cast<Feature>(index);
    if (to_string(feature) == name) return feature;
    known.append(index == 0 ? "" : ", ").append(to_string(feature));
  }
  refuse("there is no feature '{}'; there are: {}", name, known);
}

}  // namespace

plait_status plait_devices(uint64_t* count, plait_device_list** list) {
  return giving(__func__, list, [&] {
    required(count, "count");
    auto* made = new plait_device_list(devices());
    *count = made->value.size();
    return made;
  });
}

plait_status plait_device_list_get(const plait_device_list* list, uint64_t index,
                                   plait_device_info* info) {
  return guarded(__func__, [&] {
    const auto& all = held(list, "list");
    if (index >= all.size()) refuse("`index` is {}, but there are {} devices", index, all.size());
    write_struct(device_info_of(all[index]), info, "info");
  });
}

plait_status plait_device_open(const char* id, const plait_device_options* options,
                               plait_device** device) {
  return giving(__func__, device, [&] {
    const auto given = read_struct(options, "options");
    DeviceOptions chosen = {.checked = flag_of(given.checked, "options->checked")};
    if (given.capabilities != nullptr)
      chosen.capabilities = Capabilities::parse(given.capabilities);
    return new plait_device(Device::open(required(id, "id"), chosen));
  });
}

plait_status plait_device_get_info(const plait_device* device, plait_device_info* info) {
  return guarded(
      __func__, [&] { write_struct(device_info_of(held(device, "device").info()), info, "info"); });
}

plait_status plait_device_supports(const plait_device* device, const char* feature,
                                   uint32_t* supported) {
  return guarded(__func__, [&] {
    *required(supported, "supported") =
        held(device, "device").supports(feature_named(required(feature, "feature")));
  });
}

plait_status plait_device_synchronize(const plait_device* device) {
  return guarded(__func__, [&] { held(device, "device").synchronize(); });
}

plait_status plait_device_memory(const plait_device* device, plait_memory_stats* stats) {
  return guarded(__func__, [&] {
    const MemoryStats own = held(device, "device").memory();
    write_struct({.active = own.active,
                  .peak = own.peak,
                  .cached = own.cached,
                  .mapped = own.mapped,
                  .limit = own.limit,
                  .cache_limit = own.cache_limit,
                  .system_allocations = own.system_allocations},
                 stats, "stats");
  });
}

plait_status plait_device_set_memory_limit(const plait_device* device, uint64_t bytes) {
  return guarded(__func__, [&] { held(device, "device").set_memory_limit(to_size(bytes)); });
}

plait_status plait_device_set_cache_limit(const plait_device* device, uint64_t bytes) {
  return guarded(__func__, [&] { held(device, "device").set_cache_limit(to_size(bytes)); });
}

plait_status plait_device_trim(const plait_device* device) {
  return guarded(__func__, [&] { held(device, "device").trim(); });
}
