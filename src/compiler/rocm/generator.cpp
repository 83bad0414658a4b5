#include "compiler/rocm/generator.hpp"

#include "base/error.hpp"
#include "base/hip_target.hpp"
#include "compiler/cuda_like/kernel.hpp"
#include "compiler/cuda_like/nvidia.hpp"
#include "compiler/rocm/hiprtc.hpp"
#include "compiler/serial.hpp"
#include "embedded/hip_amd.hpp"
#include "embedded/hip_keywords.hpp"

namespace plait::compiler {
namespace {

// LLVM takes a conversion that is out of range for undefined, so those keep their guards.
shader::Profile hip_profile(const hal::Target& /*target*/) {
  return {.natives = {"plait_erf", "plait_quick_exp"}, .forwards_reports = true};
}

void generate_hip(const Job& job, hal::Artifact& artifact) {
  const Dialect dialect = {
      .name = "HIP",
      .masks = LaneMasks::any_size,
      .most_shared_bytes = 64 << 10,
      .most_local_bytes = 120 << 10,  // A stack on gfx9 has just under 128 KiB, with the spills.
      .table_bytes = kHipTableBytes,
      .before = text("{}{}", job.form.fast_math ? kHipFastMathLine : "", embedded::hip_keywords()),
      .after =
          text("#ifdef __AMDGCN__\n{}#else\n{}#endif\n", embedded::hip_amd(), nvidia_prelude())};
  const std::string source = print_with_twins(job.form, dialect, artifact);
  job.dump("hip", source);
  artifact.code = job.target.arch.empty() ? to_bytes(source) : run_hiprtc(source, job.target.arch);
}

}  // namespace

Generator hip_generator() {
  // No pointer is restricted, so buffers may always overlap.
  return {.identity =
              [](const hal::Target& target) {
                return target.arch.empty() ? std::string() : hiprtc_identity();
              },
          .profile = hip_profile,
          .generate = generate_hip};
}

}  // namespace plait::compiler
