#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "common/errors.hpp"

namespace plait::test {

/// One for all tests, since opening it and compiling its built-in kernels is slow.
inline const Device& shared_device() {
  static const auto* const device = new Device(Device::open("webgpu"));
  return *device;
}

}  // namespace plait::test
