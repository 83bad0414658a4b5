// The process's environment and its exit.
#pragma once

#include <cstdlib>
#include <string>

namespace plait {

#if defined(_WIN32)

/// In UTF-8, and empty if it is not set. For a value that may be more than ASCII, such as a path.
std::string environment_variable(const char* name);
/// As std::atexit, but that would call a DLL's function only once Windows has ended all other
/// threads. False if there is no memory.
bool at_exit(void (*function)());

#else

inline std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}
inline bool at_exit(void (*function)()) { return std::atexit(function) == 0; }

#endif

}  // namespace plait
