// What the fuzz targets share. A file here becomes one program, and PLAIT_FUZZ_TARGET picks one of
// its targets. scripts/fuzz builds and runs them.
//
// A parser may refuse its input with the error that it documents. Any other exception is a finding,
// as is a broken promise, a sanitizer's report, a slow input or a large allocation.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

namespace fuzz {

using Targets = std::map<std::string_view, void (*)(std::string_view input)>;
/// Each program defines this.
Targets targets();

inline void require(bool promise) {
  if (!promise) std::abort();
}

/// False if `action` refused its input.
template <class Refusal = std::runtime_error, class Action>
bool accepts(const Action& action) {
  try {
    action();
    return true;
  } catch (const Refusal&) {
    return false;
  }
}

/// Writes a file in the current folder, which is the target's own, and returns its name.
inline std::string file(const std::string& name, std::string_view bytes) {
  std::remove(name.c_str());  // Truncating it would make ext4 wait for the disk.
  std::ofstream(name, std::ios::binary) << bytes;
  return name;
}

}  // namespace fuzz
