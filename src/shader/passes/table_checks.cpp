// The checks of the indices by which a ray stage chooses another shader. A ray or a call whose
// index is outside is not made, so its payload stays as it was.
#include "shader/passes/checks.hpp"

namespace plait::shader {
namespace {

using enum spv::Op;

Id check_table(Builder& b, Id index, std::size_t size_at, const char* name) {
  const Id size = b.argument(b.form.types.u32, kHeader, word(kTableSizesAt + size_at));
  return build_check(b, {.index = index,
                         .limit = size,
                         .kind = Site::Kind::named,
                         .subject = b.form.literal_at(b.form.string(name)),
                         .detail = size});
}

// Every pipeline takes the index 0 for a miss and for a hit.
Id check_ray(Builder& b, const Instruction& trace) {
  const auto check = [&](Id index, std::size_t size_at, const char* name) {
    return b.form.constant_at(index) == 0 ? b.form.boolean(true)
                                          : check_table(b, index, size_at, name);
  };
  const Id hit = check(trace[3], offsetof(TableSizes, hit_groups), "the table of hit groups");
  const Id miss = check(trace[5], offsetof(TableSizes, miss), "the table of miss shaders");
  return b.binary(OpLogicalAnd, hit, miss);
}

}  // namespace

void check_table_indices(Form& form) {
  if (form.signature.stage < Stage::ray_generation) return;
  rewrite(form, form.entry(), [&](Builder& b, Id id, const Instruction& one) {
    if (one.op != OpTraceRayKHR && one.op != OpExecuteCallableKHR) return id;
    const Id inside =
        one.op == OpTraceRayKHR
            ? check_ray(b, one)
            : check_table(b, one[0], offsetof(TableSizes, callables), "the table of callables");
    return inside == form.boolean(true) ? id : build_guarded(b, id, inside);
  });
}

}  // namespace plait::shader
