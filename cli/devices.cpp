#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include <plait/device_info.hpp>

#include "commands.hpp"

namespace plait::cli {
namespace {

constexpr std::array kRuntimes = {std::pair(GpuVendor::nvidia, "cuda"),
                                  std::pair(GpuVendor::amd, "rocm"),
                                  std::pair(GpuVendor::apple, "metal")};

void print_json() {
  using Json = nlohmann::ordered_json;
  Json result = {{"devices", Json::array()}, {"absent", Json::array()}};
  for (const DeviceInfo& device : devices()) {
    result["devices"].push_back({{"id", device.id},
                                 {"backend", device.backend},
                                 {"adapter", device.adapter},
                                 {"software", device.software},
                                 {"memory", device.memory},
                                 {"max_buffer_bytes", device.max_buffer_bytes},
                                 {"max_binding_bytes", device.max_binding_bytes},
                                 {"max_group_threads", device.max_group_threads},
                                 {"subgroup_size", device.subgroup_size},
                                 {"capabilities",
                                  {{"detected", to_string(device.capabilities.detected)},
                                   {"compiled", to_string(device.capabilities.compiled)},
                                   {"enabled", to_string(device.capabilities.enabled)}}}});
  }
  for (const BackendInfo& backend : backends()) {
    if (backend.available) continue;
    result["absent"].push_back({{"backend", backend.name},
                                {"error", to_string(backend.code)},
                                {"reason", backend.reason}});
  }
  for (const auto& [vendor, runtime] : kRuntimes) result["gpu_counts"][runtime] = gpu_count(vendor);
  fmt::print("{}\n", result.dump(2, ' ', false, Json::error_handler_t::replace));
}

void print_table() {
  constexpr double kGibibyte = 1 << 30;
  const std::vector<DeviceInfo> found = devices();
  fmt::print("Devices, best first:\n");
  for (const DeviceInfo& device : found) {
    fmt::print("  {:<9} {}", device.id, device.adapter);
    if (device.memory != 0)
      fmt::print(", {:.1f} GiB", static_cast<double>(device.memory) / kGibibyte);
    fmt::print("{}\n", device.software ? ", software" : "");
    const CapabilitySets& sets = device.capabilities;
    fmt::print("    detected  {}\n    compiled  {}\n    enabled   {}\n", to_string(sets.detected),
               to_string(sets.compiled), to_string(sets.enabled));
  }
  const char* separator = "GPUs by runtime: ";
  for (const auto& [vendor, runtime] : kRuntimes) {
    fmt::print("{}{} {}", std::exchange(separator, ", "), runtime, gpu_count(vendor));
  }
  fmt::print("\n");
  const char* heading = "Absent:\n";
  for (const BackendInfo& backend : backends()) {
    if (backend.available) continue;
    fmt::print("{}  {:<9} {}\n", std::exchange(heading, ""), backend.name, backend.reason);
  }
}

}  // namespace

void list_devices(bool json) { json ? print_json() : print_table(); }

}  // namespace plait::cli
