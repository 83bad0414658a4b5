#include "shader/foreign/foreign.hpp"

#include "shader/foreign/steps.hpp"
#include "shader/limits.hpp"
#include "shader/passes/passes.hpp"

namespace plait::shader {

Foreign read_foreign(std::span<const Word> code, const std::string& entry,
                     const hal::Signature& declared) {
  using namespace foreign;
  if (const std::string fault = find_fault(code); !fault.empty()) {
    fail(Errc::compile_failed, "its SPIR-V is damaged: {}", fault);
  }
  Code parsed = parse_spirv(code);
  const bool had_others = keep_entry_point(parsed, entry);
  normalise_code(parsed);
  Reading reading = read_with_group_size(parsed, declared.group_size);
  Form& form = reading.form;
  const auto &size = form.signature.group_size, &wanted = declared.group_size;
  if (!declared.parameters.empty() && size != wanted) {
    refuse("has a group size of {} x {} x {}, but {} x {} x {} is declared", size[0], size[1],
           size[2], wanted[0], wanted[1], wanted[2]);
  }
  check_limits(form.signature);
  // The passes know some of Slang's functions by name.
  for (Function& function : form.functions) function.name.clear();
  inline_calls(form, {});
  normalise_form(form);

  std::vector<Resource> resources = find_resources(parsed, reading);
  if (had_others) std::erase_if(resources, [](const Resource& one) { return !one.used; });
  hal::Signature signature = declared;
  if (declared.parameters.empty()) {
    signature.parameters = parameters_of(resources, declared.guards_edge);
    check_argument_limits(signature, "its SPIR-V");
  }
  hal::lay_out(signature);
  Interface interface = match(form, resources, signature);
  // No thread is kept from running, whether or not the code has a barrier.
  form.signature.whole_groups = true;
  form.signature.guards_edge = declared.guards_edge;
  return {std::move(form), std::move(interface)};
}

}  // namespace plait::shader
