// Slang 2026.14.1 computes exp2 of a scalar double in f32.
#include "shader/builder.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {

void compute_exp2_in_doubles(Form& form) {
  for (Function& function : form.functions) {
    if (function.name != "exp2" || function.parameters.size() != 1) continue;
    const Id x = function.parameters[0];
    if (form.type_of(x) != form.types.floating(64)) continue;
    rewrite(form, function, [&](Builder& builder, Id id, const Instruction& instruction) {
      if (instruction.op != Op::OpFConvert || instruction.type != form.type_of(x)) return id;
      const Instruction& power = form[instruction[0]];
      const bool of_rounded_x =
          power.is(GLSLstd450Exp2) && form[power[0]].op == Op::OpFConvert && form[power[0]][0] == x;
      return of_rounded_x ? builder.math(GLSLstd450Exp2, {x}) : id;
    });
  }
}

}  // namespace plait::shader
