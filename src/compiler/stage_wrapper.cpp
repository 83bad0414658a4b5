// The Slang that targets put around a user's function of any stage but compute.
//
// Inputs and outputs are taken apart into scalars and vectors with names and locations of Plait's
// choosing. Slang numbers them differently on each target, and WGSL takes no matrix there.
#include <set>

#include "base/error.hpp"
#include "compiler/target.hpp"

namespace plait::compiler {
namespace {

std::string type_of(DType dtype, std::uint32_t lanes) {
  return lanes == 1 ? slang_name(dtype) : text("{}{}", slang_name(dtype), lanes);
}

std::string place_of(const Port& port) {
  return (port.argument == Port::kResult ? "plait_result" : argument_name(port.argument)) +
         port.path;
}

// The fields of a struct of inputs or outputs, and the statements that copy them.
struct Interface {
  std::string fields, copies;
  std::set<std::string> names;

  std::string declare(const Port& port, std::string_view prefix) {
    const hal::Varying& varying = port.varying;
    const std::string name =
        port.is_system() ? "plait_" + varying.semantic : text("{}{}x", prefix, varying.location);
    if (!names.insert(name).second) return name;
    if (port.is_system()) {
      fields +=
          text("{} {} : {};\n", type_of(varying.dtype, port.system_lanes), name, varying.semantic);
    } else {
      fields += text("[[vk::location({0})]] {1} {2} {3} : PLAIT{0};\n", varying.location,
                     port.interpolation, type_of(varying.dtype, varying.lanes), name);
    }
    return name;
  }

  void read(const Port& port) {
    const std::string name = declare(port, kInputPrefix);
    copies += text("{} = {}(plait_input.{}{});\n", place_of(port), port.type, name,
                   port.varying.lanes < port.system_lanes
                       ? std::string_view(".xyz").substr(0, 1 + port.varying.lanes)
                       : "");
  }

  void write(const Port& port) {
    copies += text("plait_output.{} = {}({});\n", declare(port, kOutputPrefix),
                   type_of(port.varying.dtype, port.varying.lanes), place_of(port));
  }

  // WebGPU refuses an output with fewer lanes than its target, and Vulkan leaves those undefined.
  void write_color(const Port& port) {
    const hal::Varying& color = port.varying;
    const std::string type = type_of(color.dtype, 4);
    fields += text("{0} plait_color{1} : SV_Target{1};\n", type, color.location);
    copies += text("plait_output.plait_color{} = {}({}({}){});\n", color.location, type,
                   type_of(color.dtype, color.lanes), place_of(port),
                   std::string_view(", 0, 0, 1").substr(3 * std::size_t{color.lanes - 1}));
  }
};

std::string ray_source(const KernelInfo& kernel, const BlockReader& reader) {
  std::string parameters;
  for (std::size_t i = 0; i < kernel.arguments.size(); ++i) {
    const Argument& argument = kernel.arguments[i];
    if (argument.in_block()) continue;
    parameters += text("{}{} {} {}", parameters.empty() ? "" : ", ",
                       argument.kind == Argument::Kind::payload ? "inout" : "in",
                       argument.type.name, argument_name(i));
  }
  return text("void {}({}) {{\n{}}}\n", kWrapperName, parameters, call_source(kernel, reader));
}

}  // namespace

std::string stage_source(const KernelInfo& kernel, const BlockReader& reader, bool point_size) {
  const Stage stage = kernel.signature.stage;
  const std::string attributes =
      text("[shader(\"{}\")] {}\n", kSlangStages.at(static_cast<std::size_t>(stage)),
           kernel.early_tests ? "[earlydepthstencil]" : "");
  if (traces(stage)) return attributes + ray_source(kernel, reader);

  Interface in, out;
  bool returns = false;
  for (const Port& port : kernel.inputs) in.read(port);
  for (const Port& port : kernel.outputs) {
    stage == Stage::fragment && !port.is_system() ? out.write_color(port) : out.write(port);
    returns = returns || port.argument == Port::kResult;
  }
  if (point_size && stage == Stage::vertex && !out.names.contains("plait_SV_PointSize")) {
    out.fields += "float plait_point_size : SV_PointSize;\n";
    out.copies += "plait_output.plait_point_size = 1;\n";
  }
  std::string body = text("{}{}{}{};\n", arguments_source(kernel, reader), in.copies,
                          returns ? "let plait_result = " : "", call_expression(kernel));
  if (!out.fields.empty()) {
    body += text("PlaitOutput plait_output;\n{}return plait_output;\n", out.copies);
  }
  return text("struct PlaitInput {{\n{}}}\nstruct PlaitOutput {{\n{}}}\n{}{} {}({}) {{\n{}}}\n",
              in.fields, out.fields, attributes, out.fields.empty() ? "void" : "PlaitOutput",
              kWrapperName, in.fields.empty() ? "" : "PlaitInput plait_input", body);
}

}  // namespace plait::compiler
