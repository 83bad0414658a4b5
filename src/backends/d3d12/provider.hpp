#pragma once

#include <memory>

#include <plait/hal/device.hpp>

namespace plait::d3d12 {

/// Loads nothing until it is asked for its devices.
std::shared_ptr<hal::Provider> make_provider();

}  // namespace plait::d3d12
