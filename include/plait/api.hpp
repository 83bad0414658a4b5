// What the shared library exports. Everything that is not marked stays hidden.
#pragma once

#include <string_view>

#define PLAIT_API __attribute__((visibility("default")))

namespace plait {

/// The library's version, as "MAJOR.MINOR.PATCH".
PLAIT_API std::string_view version();

}  // namespace plait
