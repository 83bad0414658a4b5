// What NVIDIA's GPUs need of a generated kernel, whether CUDA or HIP runs it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "embedded/cuda_nvidia.hpp"

namespace plait::compiler {

inline std::string_view nvidia_prelude() { return embedded::cuda_nvidia(); }

inline std::vector<std::string> nvrtc_options(bool fast_math) {
  return {"--std=c++17", "--device-as-default-execution-space",
          fast_math ? "--use_fast_math" : "--fmad=false"};
}

}  // namespace plait::compiler
