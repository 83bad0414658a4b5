#include "compiler/cpu/translate.hpp"

#include "compiler/cpu/tree.hpp"
#include "embedded/host_atomics.hpp"
#include "embedded/host_grid.hpp"
#include "embedded/host_math.hpp"
#include "embedded/host_subgroups.hpp"
#include "embedded/host_types.hpp"

namespace plait::compiler::host {

std::string translate(std::string_view source, const KernelShape& shape) {
  const Unit unit = parse(source);
  Program program = expand(unit);
  find_variables(program, shape);
  plan(program, shape);

  std::string code;
  for (const auto part : {embedded::host_types(), embedded::host_math(), embedded::host_atomics(),
                          embedded::host_subgroups(), embedded::host_grid()}) {
    code += part;
  }
  return code + emit(unit, program, shape);
}

}  // namespace plait::compiler::host
