// Where ROCm's libraries are.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace plait {

/// For SharedLibrary, the most wanted first. `name` is "amdhip64" or "hiprtc".
///
/// A process must not have two HIP runtimes, and PyTorch brings its own. So the folder of one that
/// is loaded comes first, then ROCM_PATH and HIP_PATH, the loader's search, and /opt/rocm.
std::vector<std::string> rocm_library_paths(std::string_view name);

}  // namespace plait
