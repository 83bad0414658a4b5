// Finding NVRTC and its headers. It runs in a worker, since it too can hang on valid input.
#pragma once

#include <string>
#include <vector>

#include "compiler/module.hpp"

namespace plait::compiler {

/// The folders where a CUDA toolkit may be, the most wanted first.
std::vector<std::string> cuda_toolkits();

/// Changes with the NVRTC that would be loaded.
std::string nvrtc_identity();

/// Not cached. `entry` is a name expression such as "scale<float>". Throws compile_failed with
/// NVRTC's log, missing_kernel, unsupported for an unknown `arch`, or backend_unavailable.
CudaCode run_nvrtc(const std::string& source, const std::string& entry, const std::string& arch,
                   std::vector<std::string> options = {});

}  // namespace plait::compiler
