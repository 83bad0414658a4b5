// NumPy's .npy files.
#pragma once

#include <string>

#include "array.hpp"

namespace plait::cli {

/// Takes every header version, either order and either endianness. Records become an opaque array.
Array read_npy(const std::string& path);

/// What goes before `array.data` in a file. NumPy has no bf16.
std::string npy_header(const Array& array);

}  // namespace plait::cli
