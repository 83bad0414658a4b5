// What the shared library exports. Everything that is not marked stays hidden.
#pragma once

#include <string_view>

// No variable is exported, so a program on Windows needs no dllimport.
#if !defined(_WIN32)
#define PLAIT_API __attribute__((visibility("default")))
#elif defined(PLAIT_BUILDING_LIBRARY)
#define PLAIT_API __declspec(dllexport)
#else
#define PLAIT_API
#endif

#if defined(_WIN32) && (defined(min) || defined(max))
#error \
    "min and max are macros here, which breaks Plait's headers; define NOMINMAX before <windows.h>"
#endif

namespace plait {

/// The library's version, as "MAJOR.MINOR.PATCH".
PLAIT_API std::string_view version();

}  // namespace plait
