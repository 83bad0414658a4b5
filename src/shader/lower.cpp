#include "shader/lower.hpp"

#include "shader/checked.hpp"
#include "shader/passes/passes.hpp"
#include "shader/spirv/read.hpp"

namespace plait::shader {

Form lower(std::span<const Word> spirv, const Interface& interface, const Profile& profile,
           const Options& options) {
  return lower(read_spirv(spirv, interface.constants), interface, profile, options);
}

Form lower(Form form, const Interface& interface, const Profile& profile, const Options& options) {
  form.signature.stage = interface.stage;
  form.fast_math = options.fast_math;
  compute_exp2_in_doubles(form);
  inline_calls(form, profile.natives);
  keep_large_values_in_memory(form);
  form.signature.guarded = options.bounds != Bounds::unchecked;
  if (form.signature.guarded) check_array_indices(form);
  bind_arguments(form, interface);
  bind_varyings(form, interface);
  scalarize(form);
  simplify(form);
  resolve_chosen_resources(form);
  lower_typed_resources(form);
  define_arithmetic(form, profile);
  move_small_floats_as_bytes(form);
  simplify(form);
  find_requirements(form);
  if (profile.has_fma && !options.precise) contract(form);
  if (form.signature.guarded) check_indices(form, profile, options);
  rewrite(form,
          [](Builder&, Id id, Instruction& one) { return one.is(Intrinsic::axis) ? one[0] : id; });
  if (options.bounds == Bounds::ignore) drop_reports(form);
  simplify(form);
  if (!options.keeps_reports && !profile.takes_reports)
    write_reports(form, profile.forwards_reports);
  return form;
}

}  // namespace plait::shader
