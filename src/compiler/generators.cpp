// The targets that this build has.
#include "base/error.hpp"
#include "compiler/cache.hpp"
#include "compiler/hlsl/generator.hpp"
#include "compiler/protocol.hpp"
#include "compiler/target.hpp"

#ifdef PLAIT_TARGET_CPU
#include "compiler/cpu/generator.hpp"
#endif
#ifdef PLAIT_TARGET_CUDA
#include "compiler/cuda/generator.hpp"
#include "compiler/cuda/nvrtc.hpp"
#endif
#ifdef PLAIT_TARGET_ROCM
#include "compiler/rocm/generator.hpp"
#include "compiler/rocm/hiprtc.hpp"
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
#ifdef PLAIT_TARGET_ROCM
  if (format == hal::Format::hip) return hip_generator();
#endif
#ifdef PLAIT_TARGET_SPIRV
  if (format == hal::Format::spirv) return spirv_generator();
#endif
#ifdef PLAIT_TARGET_WGSL
  if (format == hal::Format::wgsl) return wgsl_generator();
#endif
  if (format == hal::Format::direct3d) return hlsl_generator();
  constexpr std::array kNames = {"the CPU", "CUDA", "SPIR-V", "WGSL", "Direct3D", "HIP"};
  fail(Errc::backend_not_compiled, "this build of Plait cannot compile for {}",
       kNames.at(static_cast<std::size_t>(format)));
}

CudaCode compile_cuda(const std::string& source, const std::string& entry,
                      const hal::Target& target) {
  const auto compile = [&]() -> CudaCode {
#ifdef PLAIT_TARGET_CUDA
    if (target.format == hal::Format::cuda)
      return run_nvrtc(source, entry, target.arch, {"--std=c++20"});
#endif
#ifdef PLAIT_TARGET_ROCM
    if (target.format == hal::Format::hip) return run_hiprtc_on_foreign(source, entry, target.arch);
#endif
    fail(Errc::backend_not_compiled, "this build of Plait cannot compile CUDA C++");
  };
  // Only an absolute path reaches a header outside the toolkit, and the key would not cover it.
  if (source.find("include \"/") != std::string::npos ||
      source.find("include </") != std::string::npos) {
    return compile();
  }
  static Memo<CudaCode>& memo = *new Memo<CudaCode>;
  const auto identity = generator_for(target.format).identity;
  const Digest key = cache_key(encode(identity != nullptr ? identity(target) : std::string(),
                                      target.format, target.arch, entry, source));
  return *memo.get(
      key, [&] { return decode<CudaCode>(through_cache(key, [&] { return encode(compile()); })); });
}

}  // namespace plait::compiler
