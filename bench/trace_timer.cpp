// Prints two times in milliseconds for each frame of the path tracer: the host's, from recording to
// completion, and the device's for that frame's vkCmdTraceRaysKHR alone.
//
// The baseline is to hold nothing of Plait's. So this program links the library statically, and has
// its Vulkan back end load a vkCmdTraceRaysKHR that writes a timestamp on either side of the
// driver's.
#include <fmt/base.h>

#include <array>
#include <chrono>
#include <cmath>
#include <stdexcept>
#include <string_view>

#include "backends/vulkan/adapter.hpp"
#include "tracer.hpp"

namespace {

using plait::vulkan::check;

struct Driver {
  PFN_vkGetDeviceProcAddr look_up = nullptr;
  VkDevice device = VK_NULL_HANDLE;
  VolkDeviceTable vk = {};
  VkQueryPool stamps = VK_NULL_HANDLE;
} driver;

VKAPI_ATTR void VKAPI_CALL timed_trace(VkCommandBuffer commands,
                                       const VkStridedDeviceAddressRegionKHR* generation,
                                       const VkStridedDeviceAddressRegionKHR* miss,
                                       const VkStridedDeviceAddressRegionKHR* hit,
                                       const VkStridedDeviceAddressRegionKHR* callable,
                                       std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  // Each stamp waits for all before it, so nothing else of the frame falls between the two.
  driver.vk.vkCmdResetQueryPool(commands, driver.stamps, 0, 2);
  driver.vk.vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, driver.stamps, 0);
  driver.vk.vkCmdTraceRaysKHR(commands, generation, miss, hit, callable, x, y, z);
  driver.vk.vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, driver.stamps, 1);
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL look_up(VkDevice device, const char* name) {
  driver.device = device;
  return std::string_view(name) == "vkCmdTraceRaysKHR"
             ? reinterpret_cast<PFN_vkVoidFunction>(timed_trace)
             : driver.look_up(device, name);
}

plait::Device open_timed_device() {
  plait::vulkan::instance();
  driver.look_up = std::exchange(vkGetDeviceProcAddr, look_up);
  auto device = plait::Device::open("vulkan:0");
  vkGetDeviceProcAddr = driver.look_up;
  volkLoadDeviceTable(&driver.vk, driver.device);
  const VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                      .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                      .queryCount = 2};
  check(driver.vk.vkCreateQueryPool(driver.device, &info, nullptr, &driver.stamps),
        "vkCreateQueryPool");
  return device;
}

double last_trace_milliseconds() {
  std::array<std::uint64_t, 2> ticks = {};
  check(driver.vk.vkGetQueryPoolResults(driver.device, driver.stamps, 0, 2, sizeof ticks,
                                        ticks.data(), sizeof ticks[0],
                                        VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "vkGetQueryPoolResults");
  const double period = plait::vulkan::adapters()[0].properties.limits.timestampPeriod;
  return static_cast<double>(ticks[1] - ticks[0]) * period / 1e6;
}

Picture render(const plait::Device& device, std::uint32_t width, std::uint32_t height, bool print) {
  const int frames = device.info().software ? 3 : 111;
  const int warm_ups = device.info().software ? 2 : 10;
  auto list = device.commands();
  pathtrace::Tracer tracer(list, pathtrace::built_in_scene(), width, height);
  list.submit().wait();
  for (int frame = 0; frame < frames; ++frame) {
    const auto start = std::chrono::steady_clock::now();
    tracer.record_frame(list);
    list.submit().wait();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    if (print && frame >= warm_ups) fmt::print("{} {}\n", time.count(), last_trace_milliseconds());
  }
  return tracer.picture();
}

// A picture of a tenth the size shows the same, and that is not one flat colour.
void check_picture(const Picture& large, const Picture& small) {
  const auto green = [](const Picture& picture, int x, int y) {
    return static_cast<double>(picture.pixels[y * picture.width + x] >> 8 & 255);
  };
  double difference = 0;
  double contrast = 0;
  for (int y = 0; y < small.height; ++y) {
    for (int x = 0; x < small.width; ++x) {
      difference += std::abs(green(small, x, y) - green(large, 10 * x + 5, 10 * y + 5));
      contrast += std::abs(green(small, x, y) - green(small, x, small.height - 1 - y));
    }
  }
  if (!(2 * difference < contrast)) throw std::runtime_error("the picture is wrong");
}

}  // namespace

int main() try {
  const plait::Device device = open_timed_device();
  const Picture large = render(device, 1920, 1080, true);
  const Picture small = render(device, 192, 108, false);
  driver.vk.vkDestroyQueryPool(driver.device, driver.stamps, nullptr);
  check_picture(large, small);
} catch (const std::exception& error) {
  fmt::print(stderr, "plait_trace_timer: {}\n", error.what());
  return 1;
}
