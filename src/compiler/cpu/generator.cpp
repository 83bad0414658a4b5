#include "compiler/cpu/generator.hpp"

#include "base/error.hpp"
#include "compiler/c/printer.hpp"
#include "compiler/cpu/instruction_sets.hpp"
#include "compiler/cpu/program.hpp"
#include "compiler/cpu/toolchain.hpp"
#include "embedded/host_grid.hpp"
#include "embedded/host_math.hpp"
#include "embedded/host_memory.hpp"
#include "embedded/host_subgroups.hpp"
#include "embedded/host_system.hpp"

namespace plait::compiler {
namespace {

constexpr const char* kHostDefinitions =
    "#define PLAIT_FUNCTION inline __attribute__((always_inline))\n"
    "#define PLAIT_HALVES_IN_F32\n";

void generate_for_host(const Job& job, hal::Artifact& artifact) {
  const host::Toolchain toolchain(job.target.arch);
  const std::string source = host::translate(job.form, job.variant.in_place);
  job.dump("cpp", source);
  // The built-in operations' raw buffers never vectorise, and trying takes most of the time.
  const bool raw = std::ranges::any_of(job.form.signature.parameters, &Parameter::any_view);
  artifact.signature = job.form.signature;
  artifact.entry = hal::kCpuEntryName;
  artifact.code = toolchain.build(source, {.vectorise = !raw, .contract = job.form.fast_math});
}

}  // namespace

std::string host::translate(shader::Form& form, bool in_place) {
  return text("{}{}{}{}{}{}{}{}", kHostDefinitions, c::prelude(), embedded::host_system(),
              embedded::host_math(), embedded::host_memory(), embedded::host_subgroups(),
              embedded::host_grid(), write_entry(form, in_place));
}

Generator host_generator() {
  return {
      .identity = [](const hal::Target& target) { return host::Toolchain(target.arch).identity(); },
      .profile =
          [](const hal::Target& target) {
            return shader::Profile{.has_fma = has_fma(target.arch),
                                   .takes_reports = true,
                                   .tests_groups_at_once = true};
          },
      .generate = generate_for_host,
      .heeds_in_place = true};
}

}  // namespace plait::compiler
