#include "compiler/cpu/translate.hpp"

#include "base/error.hpp"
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
  for_each_node(program.body, [&](const Node& node) {
    if (node.kind != Node::Kind::barrier || shape.whole_groups) return;
    fail(Errc::unsupported, "on the CPU, only Slang's own barriers and subgroup operations work");
  });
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
