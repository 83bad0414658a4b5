#pragma once

#include <memory>

#include <plait/hal/device.hpp>

namespace plait::cuda {

std::shared_ptr<hal::Provider> make_provider();

}  // namespace plait::cuda
