#include "compiler/wgsl/generator.hpp"

#include <span>

#include "compiler/wgsl/entry.hpp"
#include "compiler/wgsl/printer.hpp"
#include "compiler/wgsl/reassociation.hpp"
#include "shader/passes/lane_exchanges.hpp"
#include "shader/passes/passes.hpp"
#include "shader/printing.hpp"

namespace plait::compiler {
namespace {

void refuse_missing_features(const hal::Signature& signature) {
  for (const Feature feature : {Feature::bindless, Feature::ray_tracing, Feature::ray_query,
                                Feature::cooperative_vectors, Feature::cooperative_matrices}) {
    if (!signature.features.has(feature)) continue;
    fail(Errc::unsupported, "it needs the feature {}, which WGSL lacks", to_string(feature));
  }
}

void generate_wgsl(const Job& job, hal::Artifact& artifact) {
  shader::Form& form = job.form;
  refuse_missing_features(form.signature);
  shader::write_prints(form, job.variant.silent);
  artifact.signature = form.signature;
  // wgpu tells a thread its lane only in a group of one dimension.
  const bool flat = form.signature.features.has(Feature::subgroups);
  if (form.signature.stage == Stage::compute) {
    shader::guard_grid(form, {.indirect = false, .flat = flat});
  }
  shader::define_lane_exchanges(form);
  shader::define_functions(form);
  shader::widen_narrow_integers(form);
  if (!form.fast_math) {
    wgsl_text::keep_order_of_arithmetic(form);
    shader::keep_roundings(form, true);
  }
  shader::limit_exits_to_one_level(form);
  const std::string code = wgsl_text::print(form, flat);
  job.dump("wgsl", code);
  const auto bytes = std::as_bytes(std::span(code));
  artifact.code.assign(bytes.begin(), bytes.end());
  artifact.entry = wgsl_text::kEntryName;
}

}  // namespace

Generator wgsl_generator() {
  return {.profile = [](const hal::Target&) { return shader::Profile{.has_wide_integers = false}; },
          .generate = generate_wgsl};
}

}  // namespace plait::compiler
