// The targets that this build has.
#include "base/error.hpp"
#include "compiler/target.hpp"

#ifdef PLAIT_TARGET_CPU
#include "compiler/cpu/generator.hpp"
#endif
#ifdef PLAIT_TARGET_CUDA
#include "compiler/cuda/generator.hpp"
#endif
#ifdef PLAIT_TARGET_SPIRV
#include "compiler/spirv/generator.hpp"
#endif
#ifdef PLAIT_TARGET_WGSL
#include "compiler/wgsl/generator.hpp"
#endif

namespace plait::compiler {

Generator generator_for(hal::Format format) {
#ifdef PLAIT_TARGET_CPU
  if (format == hal::Format::host) return host_generator();
#endif
#ifdef PLAIT_TARGET_CUDA
  if (format == hal::Format::cuda) return cuda_generator();
#endif
#ifdef PLAIT_TARGET_SPIRV
  if (format == hal::Format::spirv) return spirv_generator();
#endif
#ifdef PLAIT_TARGET_WGSL
  if (format == hal::Format::wgsl) return wgsl_generator();
#endif
  constexpr std::array kNames = {"the CPU", "CUDA", "SPIR-V", "WGSL", "Direct3D", "HIP"};
  fail(Errc::backend_not_compiled, "this build of Plait cannot compile for {}",
       kNames.at(static_cast<std::size_t>(format)));
}

#ifndef PLAIT_TARGET_CUDA
CudaCode compile_cuda(const std::string& /*source*/, const std::string& /*entry*/,
                      const hal::Target& /*target*/) {
  fail(Errc::backend_not_compiled, "this build of Plait cannot compile CUDA C++");
}
#endif

}  // namespace plait::compiler
