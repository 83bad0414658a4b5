#include "compiler/cuda/generator.hpp"

#include "base/cuda_target.hpp"
#include "compiler/cuda/matrices.hpp"
#include "compiler/cuda/nvrtc.hpp"
#include "compiler/cuda/rehearsal.hpp"
#include "compiler/cuda_like/kernel.hpp"
#include "compiler/cuda_like/nvidia.hpp"
#include "embedded/cuda_matrices.hpp"

namespace plait::compiler {
namespace {

shader::Profile cuda_profile(const hal::Target& /*target*/) {
  return {.natives = {"plait_erf", "plait_quick_exp", "plait_tell_conditional_node"},
          .saturates = true,
          .forwards_reports = true};
}

void generate_cuda(const Job& job, hal::Artifact& artifact) {
  shader::Form& form = job.form;
  const int generation = cuda_generation(job.target.arch);
  Dialect dialect = {.name = "CUDA",
                     .masks = LaneMasks::of_32,
                     .most_shared_bytes = 48 << 10,
                     .table_bytes = kCudaTableBytes,
                     .before = "",
                     .after = std::string(nvidia_prelude()),
                     .expression = matrix_expression};
  if (generation >= kCudaFirstWithEntryWait) dialect.rehearse = rehearse_loads;
  if (form.signature.features.has(Feature::cooperative_matrices)) {
    dialect.last = embedded::cuda_matrices();
  }
  spread_matrices(form, cuda_profile(job.target), generation);
  const std::string source = print_with_twins(form, dialect, artifact);
  job.dump("cu", source);
  artifact.code =
      run_nvrtc(source, artifact.entry, job.target.arch, nvrtc_options(form.fast_math)).code;
}

}  // namespace

Generator cuda_generator() {
  // No pointer is restricted or read through the non-coherent cache, so buffers may always overlap.
  return {.identity = [](const hal::Target&) { return nvrtc_identity(); },
          .profile = cuda_profile,
          .generate = generate_cuda};
}

}  // namespace plait::compiler
