#pragma once

#include <memory>

#include <plait/hal/device.hpp>

namespace plait::vulkan {

std::shared_ptr<hal::Provider> make_provider();

}  // namespace plait::vulkan
