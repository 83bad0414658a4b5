#pragma once

#include <memory>

#include <plait/hal/device.hpp>

namespace plait::cpu {

std::shared_ptr<hal::Provider> make_provider();

}  // namespace plait::cpu
