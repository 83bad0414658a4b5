#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <plait/plait.hpp>

namespace plait::test {

/// One for all tests, since opening it and compiling its built-in kernels is slow.
inline const Device& shared_device() {
  static const auto* const device = new Device(Device::open("webgpu"));
  return *device;
}

/// Matches a function that throws this Error.
inline auto Fails(Errc code, const std::string& part) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::code, code),
                     testing::Property(&Error::what, testing::HasSubstr(part))));
}

}  // namespace plait::test
