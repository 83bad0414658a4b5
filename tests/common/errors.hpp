#pragma once

#include <gmock/gmock.h>

#include <string>

#include <plait/error.hpp>

namespace plait::test {

/// Matches a callable that throws `code` with `part` in its message.
inline auto FailsWith(Errc code, const std::string& part) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::code, code),
                     testing::Property(&Error::what, testing::HasSubstr(part))));
}

}  // namespace plait::test
