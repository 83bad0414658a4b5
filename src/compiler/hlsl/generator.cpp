#include "compiler/hlsl/generator.hpp"

#include <algorithm>

#include "compiler/hlsl/compile.hpp"
#include "compiler/hlsl/printer.hpp"
#include "compiler/hlsl/workarounds.hpp"
#include "shader/passes/lane_exchanges.hpp"
#include "shader/passes/passes.hpp"
#include "shader/printing.hpp"

namespace plait::compiler {
namespace {

using hlsl::Bytecode;

void refuse_what_dxbc_lacks(const hal::Signature& signature) {
  for (const Feature feature : {Feature::float64, Feature::int64, Feature::subgroups}) {
    if (!signature.features.has(feature)) continue;
    fail(Errc::unsupported, "it needs the feature {}, which Direct3D has only with shader model 6",
         to_string(feature));
  }
}

void generate_direct3d(const Job& job, hal::Artifact& artifact) {
  shader::Form& form = job.form;
  if (job.target.arch == hlsl::kDxbc) refuse_what_dxbc_lacks(form.signature);
  shader::write_prints(form, job.variant.silent);
  artifact.signature = form.signature;
  const bool flat = form.signature.features.has(Feature::subgroups);
  if (form.signature.stage == Stage::compute) {
    shader::guard_grid(form, {.indirect = false, .flat = flat});
  }
  shader::define_lane_exchanges(form, hlsl::lacks_wave_function);
  shader::define_functions(form);
  if (!form.fast_math) hlsl::hide_zeros_in_quotients(form);
  shader::widen_narrow_integers(form);
  // The printer rounds halves by their bits, which no driver sees through.
  if (!form.fast_math && form.signature.features.has(Feature::float64)) {
    shader::keep_roundings(form, false);
  }
  shader::limit_exits_to_one_level(form);

  hlsl::Program program = hlsl::Printer(form, flat).print();
  job.dump("hlsl", program.source);
  require_local_memory(artifact.name, program.local_bytes, false);
  if (!job.target.arch.empty()) {
    program.kind = job.target.arch == hlsl::kDxbc ? Bytecode::dxbc : Bytecode::dxil;
    program.bytecode = hlsl::compile(program, program.kind);
    const auto& slots = program.slots;
    if (program.stage != Stage::vertex &&
        std::ranges::count(slots, hlsl::Slot::Kind::loaded_float_texture, &hlsl::Slot::kind) == 0) {
      program.source.clear();
    }
  }
  artifact.code = hlsl::code_of(program);
  artifact.entry = hlsl::kEntryName;
}

}  // namespace

Generator hlsl_generator() {
  return {.identity =
              [](const hal::Target& target) {
                return target.arch.empty() ? std::string() : hlsl::compilers_identity();
              },
          .profile = [](const hal::Target&) { return shader::Profile{.has_wide_integers = false}; },
          .generate = generate_direct3d};
}

}  // namespace plait::compiler
