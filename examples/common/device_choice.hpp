#pragma once

#include <cstdlib>
#include <stdexcept>
#include <string>

#include <plait/plait.hpp>

/// The best device for compute may not draw or trace rays, so "auto" moves on to one that does.
/// A device that the user named is never replaced.
inline plait::Device open_device_with(plait::Feature feature, const std::string& id) {
  auto first = plait::Device::open(id);
  if (first.supports(feature)) return first;
  const std::string name(to_string(feature));
  const char* const preset = std::getenv("PLAIT_DEVICE");
  if (id != "auto" || (preset != nullptr && *preset != '\0')) {
    throw std::runtime_error("device " + first.info().id + " lacks the feature " + name +
                             "; `plait devices` lists the others");
  }
  for (const plait::DeviceInfo& info : plait::devices()) {
    if (info.id == first.info().id) continue;
    auto other = plait::Device::open(info.id);
    if (other.supports(feature)) return other;
  }
  throw std::runtime_error("no device has the feature " + name + ", which takes a Vulkan driver");
}
